"""From faces to features: crops, the extractor interface and the built-in extractors."""
