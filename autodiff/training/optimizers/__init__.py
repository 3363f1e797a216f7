"""What moves the weights: optimizers, learning rates and moving averages."""
