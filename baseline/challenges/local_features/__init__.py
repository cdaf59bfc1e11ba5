"""The Surrey benchmark: local features, rated by a fixed image classifier on PASCAL VOC 2007."""
