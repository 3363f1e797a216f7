import numpy as np

from tests.samples import Sample, numbers


def matmul(left, right, flip_a=False, flip_b=False, **how):
    return Sample(
        f"matmul-{left}-{right}-{flip_a}-{flip_b}",
        lambda tf, a, b: tf.matmul(a, b, flip_a, flip_b),
        lambda a, b: (a.mT if flip_a else a) @ (b.mT if flip_b else b),
        numbers(*left),
        numbers(*right, seed=1),
        **how,
    )


def tensordot(left, right, axes):
    return Sample(
        f"tensordot-{left}-{right}-{axes}",
        lambda tf, a, b: tf.tensordot(a, b, axes),
        lambda a, b: np.tensordot(a, b, axes),
        numbers(*left),
        numbers(*right, seed=1),
    )


SAMPLES = [
    matmul((2, 3), (3, 4)),
    matmul((3, 2), (3, 4), flip_a=True),
    matmul((2, 3), (4, 3), flip_b=True),
    matmul((3, 2), (4, 3), True, True),
    matmul((1, 3), (3, 1)),
    matmul((2, 0), (0, 3)),
    matmul((2, 1, 2, 3), (2, 3, 1)),
    matmul((2, 2, 3), (2, 3), flip_b=True),
    Sample("matmul-integers", lambda tf, a: a @ a, lambda a: a @ a, [[1, 2], [3, -4]]),
    Sample(
        "matvec",
        lambda tf, a, b: tf.linalg.matvec(a, b, transpose_a=True),
        lambda a, b: b @ a,
        numbers(3, 2),
        numbers(2, 3),
    ),
    tensordot((2, 1, 3), (3, 2), 1),
    tensordot((2,), (3,), 0),
    tensordot((2, 3), (2, 3), 2),
    tensordot((2, 3, 2), (2, 1, 3), [[1, 0], [-1, 0]]),
    tensordot((0, 2), (3, 0), [0, 1]),
    Sample(
        "tensordot-fed-axes",
        lambda tf, a, b, axes: tf.tensordot(a, b, axes),
        lambda a, b, axes: np.tensordot(a, b, axes),
        numbers(3, 2),
        numbers(2, 3),
        [[0], [1]],
        native=False,
    ),
    Sample(
        "cross", lambda tf, a, b: tf.cross(a, b), np.cross, numbers(2, 3), numbers(2, 3, seed=1)
    ),
]
