"""What a model is judged by: losses, penalties on its weights, and metrics."""
