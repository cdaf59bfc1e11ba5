"""`baseline benchmark`: our speed beside the peer's in one run, and what the fast paths change."""
