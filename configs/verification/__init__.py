"""The verification experiments, installed as `baseline.configs.verification`."""
