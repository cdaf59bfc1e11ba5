"""From labelled faces to templates, and from probe faces to scores."""
