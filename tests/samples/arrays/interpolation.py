import numpy as np

from tests.samples import Sample, numbers

KNOTS, VALUES = np.array([-1.0, -0.2, 0.9, 1.5]), numbers(4)
QUERIES = np.array([[-1.7, -0.6, 0.3], [1.2, 0.5, 2.4]])


def interp(label, *arrays, **how):
    return Sample(
        f"interp-{label}",
        lambda tf, *tensors: tf.interp(*tensors),
        np.interp,
        *arrays,
        tensorflow="lacks it",
        **how,
    )


SAMPLES = [
    interp("matrix", QUERIES, KNOTS, VALUES),
    interp("ends", QUERIES[:, ::2], KNOTS, VALUES, 3.0, -4.0),
    interp("one-knot", QUERIES[0], [0.0], [2.5]),
    interp("at-knots", KNOTS, KNOTS, VALUES, order=0),
    interp("no-queries", numbers(0), KNOTS, VALUES),
]
