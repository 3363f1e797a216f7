import numpy as np

from tests.samples import numbers
from tests.samples.matrices import lapack, well_conditioned


def det(name, x):
    return lapack(f"det-{name}", lambda tf, x: tf.matrix_determinant(x), np.linalg.det, x)


SAMPLES = [
    det("batch", numbers(2, 3, 3)),
    det("rank-2-of-3", np.array([[1.0, 2, 4], [2, 4, 8], [1, -1, 3]])),
    det("rank-1-of-3", np.outer([1.0, 2, 4], [1, -1, 2])),
    det("zero", np.zeros((2, 2))),
    det("one-by-one-zero", np.zeros((1, 1))),
    det("empty", np.zeros((2, 0, 0))),
    lapack(
        "slogdet",
        lambda tf, x: tf.linalg.slogdet(x),
        np.linalg.slogdet,
        well_conditioned(2, 3, 3) * [[[1]], [[-1]]],
    ),
    lapack(
        "logdet",
        lambda tf, x: tf.linalg.logdet(x),
        lambda x: np.log(np.linalg.det(x)),
        well_conditioned(2, 2),
    ),
]
