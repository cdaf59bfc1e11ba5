"""Finding faces: the MTCNN cascade, and the interface that other detectors share with it."""
