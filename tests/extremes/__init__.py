"""A sweep of values, gradients and Hessians at extreme arguments, against mpmath."""
