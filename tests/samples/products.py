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
]
