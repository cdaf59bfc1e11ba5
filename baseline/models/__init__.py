"""Finding a model by name, fetching its weights, and telling one model from another."""
