"""Settings, losses, the training loop and checkpoints."""
