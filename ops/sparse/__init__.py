"""Ops for sparse tensors."""
