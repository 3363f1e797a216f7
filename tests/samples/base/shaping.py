import numpy as np

from tests.samples import Sample, numbers

X = numbers(2, 1, 3)

SAMPLES = [
    Sample(
        "shape-size-rank",
        lambda tf, x: [tf.shape(x), tf.size(x), tf.rank(x)],
        lambda x: [x.shape, x.size, x.ndim],
        X,
    ),
    Sample("reshape", lambda tf, x: tf.reshape(x, [3, -1]), lambda x: x.reshape(3, 2), X),
    Sample("reshape-to-scalar", lambda tf, x: tf.reshape(x, []), lambda x: x[0], numbers(1)),
    Sample(
        "reshape-empty",
        lambda tf, x: tf.reshape(x, [-1, 2]),
        lambda x: x.reshape(0, 2),
        numbers(0, 4),
    ),
    Sample("reshape-fed", lambda tf, x, s: tf.reshape(x, s), np.reshape, X, [6], native=False),
    Sample("reshape-mixed", lambda tf, x: tf.reshape(x, [tf.shape(x)[0], 3]), lambda x: x[:, 0], X),
    Sample("expand_dims", lambda tf, x: tf.expand_dims(x, -2), lambda x: x[:, :, None], X),
    Sample("squeeze", lambda tf, x: tf.squeeze(x), np.squeeze, X),
    Sample("squeeze-axis", lambda tf, x: tf.squeeze(x, [-2]), np.squeeze, X),
]
