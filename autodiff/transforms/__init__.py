"""Derivatives beyond the gradient: forward mode, Jacobians and their sparsity."""
