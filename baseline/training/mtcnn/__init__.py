"""Adapting the three networks of MTCNN to a camera."""
