import numpy as np

from tests.samples import Sample, numbers
from tests.samples.linalg.matrices import well_conditioned


def inverse(shape, adjoint=False):
    return Sample(
        f"inverse-{shape}-{adjoint}",
        lambda tf, x: tf.matrix_inverse(x, adjoint),
        lambda x: np.linalg.inv(x.mT.conj() if adjoint else x),
        well_conditioned(*shape),
    )


def solve(left, right, adjoint=False, **how):
    return Sample(
        f"solve-{left}-{right}-{adjoint}",
        lambda tf, a, b: tf.matrix_solve(a, b, adjoint),
        lambda a, b: np.linalg.inv(a.mT.conj() if adjoint else a) @ b,
        well_conditioned(*left),
        numbers(*right),
        **how,
    )


def triangular(left, right, lower=True, adjoint=False):
    def reference(a, b):
        inverse = np.linalg.inv(np.tril(a) if lower else np.triu(a))
        return (inverse.mT.conj() if adjoint else inverse) @ b

    return Sample(
        f"triangular-{left}-{right}-{lower}-{adjoint}",
        lambda tf, a, b: tf.matrix_triangular_solve(a, b, lower, adjoint),
        reference,
        well_conditioned(*left),
        numbers(*right),
    )


def least_squares(left, right, fast):
    return Sample(
        f"lstsq-{left}-{right}-{fast}",
        lambda tf, a, b: tf.matrix_solve_ls(a, b, fast=fast),
        lambda a, b: np.linalg.pinv(a) @ b,
        well_conditioned(*left),
        numbers(*right),
        native=0 not in left,
    )


def ridge(left, right, fast, turn=1, **how):
    def reference(a, b, penalty):
        return np.linalg.solve(a.mT.conj() @ a + penalty * np.eye(left[-1]), a.mT.conj() @ b)

    return Sample(
        f"ridge-{left}-{right}-{fast}-{turn}",
        lambda tf, a, b, penalty: tf.linalg.lstsq(a, b, penalty, fast),
        reference,
        well_conditioned(*left) * turn ** np.arange(left[-1]),
        numbers(*right) * turn ** np.arange(right[0])[:, None],
        0.7,
        **how,
    )


SAMPLES = [
    inverse((3, 3)),
    inverse((2, 2, 2), adjoint=True),
    inverse((0, 0)),
    solve((3, 3), (3, 2)),
    solve((2, 2, 2), (2, 2, 1), adjoint=True),
    solve((2, 1, 2, 2), (2, 2, 1), tensorflow="it does not broadcast the batches"),
    solve((2, 2), (2, 0)),
    triangular((3, 3), (3, 2)),
    triangular((3, 3), (3, 1), lower=False),
    triangular((2, 2), (2, 2, 1), adjoint=True),
    triangular((2, 2, 2), (2, 1), lower=False, adjoint=True),
    triangular((0, 0), (0, 2)),
    Sample(
        "cholesky_solve",
        lambda tf, a, b: tf.cholesky_solve(a, b),
        lambda a, b: np.linalg.solve(np.tril(a) @ np.tril(a).T.conj(), b),
        well_conditioned(3, 3),
        numbers(3, 2),
    ),
    least_squares((3, 2), (2, 3, 1), fast=True),
    least_squares((2, 3), (2, 2), fast=True),
    least_squares((2, 3, 2), (2, 3, 1), fast=False),
    least_squares((2, 3), (2, 1), fast=False),
    least_squares((0, 2), (0, 1), fast=True),
    least_squares((2, 0), (2, 1), fast=False),
    ridge((3, 2), (3, 1), fast=True),
    ridge((2, 3), (2, 1), fast=True),
    ridge((2, 3), (2, 2), fast=False, tensorflow="it ignores l2_regularizer unless fast"),
    ridge((3, 2), (3, 1), fast=True, turn=0.6 + 0.8j, tensorflow="it refuses complex128"),
    ridge((2, 3), (2, 1), fast=False, turn=0.6 + 0.8j, tensorflow="it refuses complex128"),
]
