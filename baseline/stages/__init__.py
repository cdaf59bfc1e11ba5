"""The four stages, `run`, and what they share: the system, its shards and its results."""
