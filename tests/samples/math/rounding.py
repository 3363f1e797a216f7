import numpy as np

from tests.samples import Sample
from tests.samples.base.elementwise import ODD, unary

ROUNDINGS = {"floor": np.floor, "ceil": np.ceil, "rint": np.rint, "round": np.rint}
WITH_TIES = np.concatenate([ODD, [-2.5, -1.5, -0.5, 0.5, 1.5, 2.5, 0.7, -1.2, 1e20]])

SAMPLES = [
    *(unary(name, reference, WITH_TIES, order=0) for name, reference in ROUNDINGS.items()),
    unary("round", lambda x: x, [3, -1]),
    Sample("fraction", lambda tf, x: x - tf.floor(x), lambda x: x % 1, [-1.3, 0.4]),
]
