"""A module of rules for each family of `ops`. Reductions and decompositions have their own."""
