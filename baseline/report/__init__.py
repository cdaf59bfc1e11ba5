"""One HTML page of curves and errors, which opens offline. Nothing here imports torch."""
