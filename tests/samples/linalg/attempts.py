import numpy as np

from tests.samples import Sample, numbers

OURS = "has no such op"
SQUARES = numbers(2, 3, 3) + 5 * np.eye(3)
DEFINITE = SQUARES @ SQUARES.mT
FEW, LINE, ARROW = 3, 40, 410


def links(count, is_arrow):
    """A matrix with three diagonals, and as an arrow with a full first row and column too."""
    matrix = np.eye(count, k=1) - 0.5 * np.eye(count, k=-1)
    if is_arrow:
        matrix[0, 1:] = matrix[1:, 0] = 1 / count
    return matrix


def sparse_root(count, is_arrow):
    """Only a solver reaches the inverse that may be NaN, and the sparse factorisations."""
    matrix, rhs = links(count, is_arrow), np.cos(np.arange(count))

    def build(tf, x):
        def residual(z):
            return x * z + tf.linalg.matvec(tf.constant(matrix, x.dtype), z) - rhs

        return tf.find_root(residual, tf.zeros([count], x.dtype))

    return Sample(
        f"find_root-{'arrow' if is_arrow else 'band'}-{count}",
        build,
        lambda x: np.linalg.solve(x * np.eye(count) + matrix, rhs),
        0.9,
        order=0,
        native=not is_arrow,
        needs="shape",
        tensorflow=OURS,
    )


SAMPLES = [
    Sample(
        "try_cholesky",
        lambda tf, x: tf.linalg.try_cholesky(x),
        lambda x: [np.linalg.cholesky(x), np.ones(2, bool)],
        DEFINITE,
        tensorflow=OURS,
    ),
    Sample(
        "try_solve",
        lambda tf, a, b: tf.linalg.try_solve(a, b, adjoint=True),
        lambda a, b: [np.linalg.solve(a.mT.conj(), b), np.ones(2, bool)],
        SQUARES,
        numbers(3, 2),
        tensorflow=OURS,
    ),
    Sample(
        "find_root",
        lambda tf, x: tf.find_root(lambda z: tf.exp(z) - x, 0 * x),
        np.log,
        numbers(2, low=0.5),
        order=0,
        needs="shape",
        tensorflow=OURS,
    ),
    sparse_root(FEW, False),
    sparse_root(LINE, False),
    sparse_root(ARROW, True),
]
