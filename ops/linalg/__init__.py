"""Ops for products, norms, linear systems and decompositions."""
