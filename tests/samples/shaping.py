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
    Sample("identity", lambda tf, x: tf.identity(x), lambda x: x, X),
    Sample("stop_gradient", lambda tf, x: tf.stop_gradient(x), lambda x: x, X, order=0),
    Sample("ensure_shape", lambda tf, x: tf.ensure_shape(x, [2, None, 3]), lambda x: x, X),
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
    Sample(
        "broadcast_to",
        lambda tf, x: tf.broadcast_to(x, [2, 2, 2, 3]),
        lambda x: np.broadcast_to(x, (2, 2, 2, 3)),
        X,
    ),
]
