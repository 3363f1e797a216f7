"""NumPy's functions as ops. Importing this registers their rules."""

from autodiff.tracing.numpy import (  # noqa: F401
    arithmetic,
    counting,
    creation,
    fourier,
    indexing,
    joining,
    linear_algebra,
    looping,
    methods,
    ordering,
    products,
    reductions,
    reshaping,
    ufunc_methods,
    ufuncs,
)
