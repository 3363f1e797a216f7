import numpy as np
from scipy import special

from autodiff.ops.random.gamma import GAMMA_QUANTILE
from tests.samples import Sample, positive


def times_its_rate(tf, alpha, beta):
    """For a large shape, every draw is within a tenth of the mean."""
    draws = tf.random_gamma([4], 1e4 * alpha, beta, alpha.dtype)
    return abs(draws * beta / (1e4 * alpha) - 1) < 0.1


# A row can only hold what is true of every draw. `test_gamma.py` tests distributions and slopes.
SAMPLES = [
    Sample(
        "gamma-quantile",
        lambda tf, alpha, mass: GAMMA_QUANTILE(alpha, mass),
        special.gammaincinv,
        positive(2),
        np.array([0.3, 0.7]),
        tensorflow="lacks it",
    ),
    Sample(
        "gamma",
        times_its_rate,
        lambda alpha, beta: np.ones((4, 2, 3), bool),
        positive(2, 1),
        positive(3),
    ),
]
