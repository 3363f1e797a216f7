import numpy as np
from scipy import special

from tests.samples import Sample, positive
from tests.samples.base.elementwise import ODD, WITH_ZERO, unary

ORDERS = np.array([[0.0], [1.0], [2.0]])
BOTH_SIDES = np.array([-2.5, -0.4, 0.6, 1.0, 2.0, 12.0, 30.0])


def log_beta(x):
    return special.gammaln(x).sum(-1) - special.gammaln(x.sum(-1))


SAMPLES = [
    *(unary(name, getattr(special, name), WITH_ZERO) for name in ["erf", "erfc"]),
    unary("erf", special.erf, ODD, order=0, tensorflow="Its float64 erf of an infinity is NaN."),
    unary("erfc", special.erfc, ODD, order=0),
    unary("lgamma", special.gammaln, BOTH_SIDES),
    unary("lgamma", lambda x: np.array([np.nan, np.inf, np.inf, np.inf, 0, np.inf]), ODD, order=0),
    unary("digamma", special.digamma, BOTH_SIDES),
    unary("digamma", special.digamma, ODD, order=0),
    Sample(
        "polygamma",
        lambda tf, x: tf.polygamma(tf.constant(ORDERS, x.dtype), x),
        lambda x: special.polygamma(ORDERS, x),
        np.array([-1.5, 0.9, 2.0, 13.0, 14.0]),
    ),
    unary("lbeta", log_beta, positive(2, 3)),
    unary("lbeta", lambda x: special.betaln(*x), positive(2)),
    unary("lbeta", log_beta, np.array([[32.0, 1.5], [2.0, 50.0], [40.0, 41.0]])),
    unary("lbeta", log_beta, np.ones((2, 0)), order=0),
]
