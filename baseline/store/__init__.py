"""What we keep on disk: shards, result folders, the list of outputs and the list of the forgotten."""
