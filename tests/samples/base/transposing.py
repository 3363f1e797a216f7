import numpy as np

from tests.samples import Sample, numbers

X = numbers(2, 1, 3)

SAMPLES = [
    Sample("transpose", lambda tf, x: tf.transpose(x), np.transpose, X),
    Sample(
        "transpose-cycle",
        lambda tf, x: tf.transpose(x, [1, 2, 0]),
        lambda x: x.transpose(1, 2, 0),
        numbers(2, 3, 2),
    ),
    Sample(
        "transpose-fed",
        lambda tf, x, p: tf.transpose(x, p),
        np.transpose,
        X,
        [2, 0, 1],
        native=False,
    ),
    Sample(
        "transpose-then-reshape",
        lambda tf, x: tf.reshape(tf.transpose(x * x), [-1]),
        lambda x: (x * x).T.ravel(),
        X,
    ),
]
