"""What is on disk: protocols, score files, stores and weights."""
