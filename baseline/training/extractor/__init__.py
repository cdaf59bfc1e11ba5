"""Adapting a face network to a camera."""
