import numpy as np

from tests.samples import Sample, numbers

X = numbers(2, 6)

SAMPLES = [
    Sample("even", lambda tf, x: tf.split(x, 3, -1), lambda x: np.split(x, 3, -1), X),
    Sample("one-used", lambda tf, x: tf.split(x, 2)[1], lambda x: x[1:], X),
    Sample("no-rows", lambda tf, x: tf.split(x, 2), lambda x: [x, x], numbers(0, 2)),
    Sample(
        "sizes", lambda tf, x: tf.split(x, [1, -1, 0, 2], 1), lambda x: np.split(x, [1, 4, 4], 1), X
    ),
    Sample(
        "fed-axis",
        lambda tf, x, k: tf.split(x, 2, k),
        lambda x, k: np.split(x, 2, k),
        X,
        -1,
        native=False,
    ),
    Sample(
        "fed-sizes",
        lambda tf, x, sizes: tf.split(x, sizes, 1, num=2),
        lambda x, sizes: np.split(x, [2], 1),
        X,
        np.array([-1, 4]),
        native=False,
    ),
]
