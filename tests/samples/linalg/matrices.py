import numpy as np

from tests.samples import Sample, numbers


def well_conditioned(*shape):
    """Matrices, square or not, whose singular values lie well apart from 0."""
    return numbers(*shape, low=-1, high=1) + 3 * np.eye(*shape[-2:])


SAMPLES = [
    Sample("transpose", lambda tf, x: tf.matrix_transpose(x), lambda x: x.mT, numbers(2, 3)),
    Sample("adjoint", lambda tf, x: tf.linalg.adjoint(x), lambda x: x.mT.conj(), numbers(2, 1, 3)),
]
