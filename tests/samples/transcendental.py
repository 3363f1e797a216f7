import numpy as np
from scipy import special

from tests.samples import positive
from tests.samples.elementwise import ODD, WITH_ZERO, unary

SMOOTH = {"exp": np.exp, "sin": np.sin, "cos": np.cos, "tanh": np.tanh, "sigmoid": special.expit}
ON_POSITIVES = {"sqrt": np.sqrt, "log": np.log}

SAMPLES = [
    *(unary(name, reference, WITH_ZERO) for name, reference in SMOOTH.items()),
    *(unary(name, reference, positive(3)) for name, reference in ON_POSITIVES.items()),
    *(unary(name, f, ODD, order=0) for name, f in (SMOOTH | ON_POSITIVES).items()),
]
