import numpy as np
from scipy import special

from tests.samples import numbers, positive
from tests.samples.base.elementwise import ODD, WITH_ZERO, binary, unary

SMOOTH = {
    **{name: getattr(np, name) for name in ["exp", "expm1", "sin", "cos", "sinh", "cosh", "tanh"]},
    "atan": np.arctan,
    "asinh": np.arcsinh,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "log_sigmoid": special.log_expit,
}
ON_POSITIVES = {"sqrt": np.sqrt, "rsqrt": lambda x: 1 / np.sqrt(x), "log": np.log}
NEAR_ZERO = {
    "log1p": np.log1p,
    "tan": np.tan,
    "asin": np.arcsin,
    "acos": np.arccos,
    "atanh": np.arctanh,
}
EVERY = SMOOTH | ON_POSITIVES | NEAR_ZERO | {"acosh": np.arccosh}

SAMPLES = [
    *(unary(name, reference, WITH_ZERO) for name, reference in SMOOTH.items()),
    *(unary(name, reference, positive(3)) for name, reference in ON_POSITIVES.items()),
    *(unary(name, reference, [-0.6, 0.0, 0.4]) for name, reference in NEAR_ZERO.items()),
    unary("acosh", np.arccosh, 1 + positive(3)),
    *(unary(name, reference, ODD, order=0) for name, reference in EVERY.items()),
    binary("atan2", np.arctan2, numbers(2, 1), WITH_ZERO),
    binary("atan2", np.arctan2, 0.0, positive(2)),
    binary("atan2", np.arctan2, ODD[:, None], ODD, order=0),
]
