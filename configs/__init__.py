"""The named configs, installed as `baseline.configs`."""
