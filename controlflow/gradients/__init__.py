"""The gradients of loops and branches."""
