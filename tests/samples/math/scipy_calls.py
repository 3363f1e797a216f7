import numpy as np
from scipy import special

from tests.samples import Sample

OURS = "lacks it"
SIGNED = np.array([-2.5, -0.4, 0.7, 3.0])
WITH_ZERO = np.array([-2.5, 0.0, 0.7])
POSITIVE = np.array([0.6, 1.4, 3.0])


def row(path, reference, *arrays, **how):
    def build(tf, *tensors):
        *namespaces, name = path.split(".")
        return getattr(tf.math.special if namespaces else tf.math, name)(*tensors)

    return Sample(f"{path.split('.')[-1]}-{np.shape(arrays[0])}", build, reference, *arrays, **how)


def bessel(name, x):
    return row(f"special.bessel_{name}", getattr(special, name), x)


SAMPLES = [
    *(bessel(name, WITH_ZERO) for name in ["i0", "i1", "j0", "j1"]),
    *(bessel(name, SIGNED) for name in ["i0e", "i1e"]),
    *(bessel(name, POSITIVE) for name in ["k0", "k1", "k0e", "k1e", "y0", "y1"]),
    row("erfcx", special.erfcx, np.array([-0.8, 0.0, 2.5]), tensorflow=OURS),
    *(row(name, getattr(special, name), SIGNED, tensorflow=OURS) for name in ["ndtr", "log_ndtr"]),
    row("ndtri", special.ndtri, np.array([0.2, 0.5, 0.7])),
    row("erfinv", special.erfinv, np.array([-0.6, 0.0, 0.3])),
    row("special.dawsn", special.dawsn, np.array([-9.0, 0.0, 1.5])),
    row("special.expint", special.expi, POSITIVE),
    row("special.expint", special.expi, -1.5, tensorflow="It gives NaN below 0."),
    row("zeta", special.zeta, np.array([[2.0], [3.5]]), np.array([0.9, 1.5, 4.0])),
    row("zeta", special.zeta, np.array([2.0, 3, 1, 0.5]), np.array([-1.5, -0.3, 2, 2]), order=0),
    row("igamma", special.gammainc, np.array([[0.7], [9.0]]), np.array([0.6, 2.5, 11.0])),
    row("igammac", special.gammaincc, 1.5, np.array([0.6, 4.0])),
    row("betainc", special.betainc, POSITIVE, np.array([0.8, 9.0, 2.0]), np.array([0.2, 0.4, 0.8])),
    row("xlog1py", special.xlog1py, np.array([[0.0], [1.5]]), np.array([-0.5, 0.0, 2.0])),
    row("xlog1py", special.xlog1py, np.array([0.0, 1]), -1.0, order=0),
    row("xdivy", np.divide, np.array([[0.0], [1.5]]), np.array([-0.7, 2.0])),
    row("xdivy", lambda x, y: np.zeros_like(x), np.zeros(2), np.array([0, np.nan]), order=0),
]
