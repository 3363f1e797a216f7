import numpy as np
from scipy import special

from tests.samples import Sample, numbers, positive
from tests.samples.base.elementwise import ODD, WITH_ZERO, binary


def quotient(x, y):
    return np.where(y == 0, 0, x / y)


SAMPLES = [
    binary("div_no_nan", quotient, WITH_ZERO, positive(2, 1)),
    binary("div_no_nan", quotient, [3, 3], [2, 0]),
    binary("div_no_nan", quotient, ODD[:, None], [0.0, 2.0, np.nan, np.inf], order=0),
    Sample(
        "div_no_nan-by-zero",
        lambda tf, x: tf.div_no_nan(x, x * WITH_ZERO) * x,
        lambda x: quotient(x, WITH_ZERO),
        numbers(2, 1),
    ),
    Sample(
        "xlogy",
        lambda tf, x, y: tf.math.xlogy(x, y),
        special.xlogy,
        WITH_ZERO,
        positive(2, 1),
    ),
    Sample(
        "xlogy-odd",
        lambda tf, x, y: tf.math.xlogy(x, y),
        lambda x, y: np.where(x == 0, 0, x * np.log(y)),
        ODD[:, None],
        ODD,
        order=0,
    ),
]
SAMPLES += [
    Sample(
        "multiply_no_nan",
        lambda tf, x, y: tf.math.multiply_no_nan(x, y),
        np.multiply,
        numbers(2, 1),
        WITH_ZERO,
    ),
    Sample(
        "multiply_no_nan-odd",
        lambda tf, x, y: tf.math.multiply_no_nan(x, y),
        lambda x, y: np.where(y == 0, 0, x * y),
        ODD[:, None],
        ODD,
        order=0,
    ),
]
