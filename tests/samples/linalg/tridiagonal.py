import numpy as np

from tests.samples import Sample, numbers
from tests.samples.linalg.matrices import well_conditioned


def dense(above, diagonal, below):
    k = np.arange(size := diagonal.shape[-1])
    matrix = diagonal[..., None] * np.eye(size)
    matrix[..., k[:-1], k[1:]] = above[..., : size - 1]
    matrix[..., k[1:], k[:-1]] = below[..., below.shape[-1] - size + 1 :]
    return matrix


def compact(name, diagonals, rhs, **how):
    def reference(diagonals, rhs):
        matrix = dense(*np.moveaxis(diagonals, -2, 0))
        if rhs.ndim < diagonals.ndim:
            return np.linalg.solve(matrix, rhs[..., None])[..., 0]
        return np.linalg.solve(matrix, rhs)

    return Sample(
        f"compact-{name}",
        lambda tf, diagonals, rhs: tf.linalg.tridiagonal_solve(diagonals, rhs),
        reference,
        diagonals,
        rhs,
        **how,
    )


def dominant(*shape):
    return numbers(*shape, low=-1, high=1) + np.array([[0], [3], [0]])


SAMPLES = [
    compact("columns", dominant(3, 4), numbers(4, 2)),
    compact("vectors", dominant(2, 3, 2), numbers(2, 2), needs="rank"),
    compact("one-row", dominant(3, 1), numbers(1, 2)),
    compact("pivoting", np.array([[2.0, -1, 9], [0, 0.2, 3], [9, 1.5, 2]]), numbers(3, 1)),
    compact(
        "broadcast",
        dominant(1, 3, 2),
        numbers(2, 2, 1),
        tensorflow="it does not broadcast the batches",
    ),
    Sample(
        "matrix",
        lambda tf, a, b: tf.linalg.tridiagonal_solve(a, b, "matrix", True, True),
        lambda a, b: np.linalg.solve(np.triu(np.tril(a, 1), -1), b.T.conj()),
        well_conditioned(3, 3),
        numbers(2, 3),
    ),
    *(
        Sample(
            f"sequence-{lengths}",
            lambda tf, *given: tf.linalg.tridiagonal_solve(
                given[:3], given[3], "sequence", partial_pivoting=False
            ),
            lambda *given: np.linalg.solve(dense(*given[:3]), given[3]),
            numbers(lengths[0], low=-1, high=1),
            numbers(3, low=3, high=4),
            numbers(lengths[1], low=-1, high=1, seed=1),
            numbers(3, 1),
            tensorflow="a short diagonal needs a known size" * (2 in lengths),
        )
        for lengths in [(3, 3), (2, 2)]
    ),
]
