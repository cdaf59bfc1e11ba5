"""Fine-tuning SCRFD."""
