"""Work on a data folder as a whole."""
