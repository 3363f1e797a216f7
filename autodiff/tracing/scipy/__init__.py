"""SciPy's functions as ops. A module's rules load at the first call to one of its functions."""

import functools
import importlib

from autodiff.tracing.dispatch import LOADERS

_HOMES = {
    "special": "special",
    "linalg": "linear_algebra",
    "fft": "signals",
    "signal": "signals",
    "spatial": "distances",
    "sparse": "sparse",
    "stats": "distributions",
    "optimize": "roots",
    "integrate": "integrals",
}
for _module, _home in _HOMES.items():
    LOADERS[f"scipy.{_module}"] = functools.partial(importlib.import_module, f"{__name__}.{_home}")
