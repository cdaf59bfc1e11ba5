"""Adapting MTCNN to a camera: cache the frames, then in rounds mine windows, augment them and train."""
