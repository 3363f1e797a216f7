import numpy as np

from tests.samples import Sample, numbers
from tests.samples.linalg.matrices import well_conditioned


def det(name, x, **how):
    return Sample(f"det-{name}", lambda tf, x: tf.matrix_determinant(x), np.linalg.det, x, **how)


def slogdet(x):
    return [part.astype(x.dtype) for part in np.linalg.slogdet(x)]


SAMPLES = [
    Sample(
        "det-first-order", lambda tf, x: tf.linalg.det(x), np.linalg.det, numbers(2, 2), order=1
    ),
    det("batch", numbers(2, 3, 3)),
    det("rank-2-of-3", np.array([[1.0, 2, 4], [2, 4, 8], [1, -1, 3]])),
    det("rank-1-of-3", np.outer([1.0, 2, 4], [1, -1, 2])),
    det("complex-rank-1-of-3", np.outer([1j, 2, 4 - 1j], [1, -1j, 2])),
    det("zero", np.zeros((2, 2))),
    det("one-by-one-zero", np.zeros((1, 1))),
    det("empty", np.zeros((2, 0, 0)), native=False),
    Sample(
        "slogdet",
        lambda tf, x: tf.linalg.slogdet(x),
        slogdet,
        well_conditioned(2, 3, 3) * [[[1]], [[-1]]],
    ),
    Sample(
        "logdet",
        lambda tf, x: tf.linalg.logdet(x),
        lambda x: np.log(abs(np.linalg.det(x))).astype(x.dtype),
        well_conditioned(2, 2),
    ),
]
