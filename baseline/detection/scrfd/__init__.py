"""InsightFace's SCRFD detectors, as PyTorch networks read from their ONNX files."""
