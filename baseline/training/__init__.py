"""One training loop, and the models that it adapts to the user's data."""
