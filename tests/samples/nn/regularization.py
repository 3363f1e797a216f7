import numpy as np

from tests.samples import Sample, numbers

SAMPLES = [
    Sample("l2_loss", lambda tf, x: tf.nn.l2_loss(x), lambda x: np.sum(x * x) / 2, numbers(2, 3)),
    Sample("l2_loss-scalar", lambda tf, x: tf.nn.l2_loss(x), lambda x: x * x / 2, 0.0),
    Sample("l2_loss-empty", lambda tf, x: tf.nn.l2_loss(x), np.sum, numbers(0)),
    Sample(
        "dropout-of-nothing",
        lambda tf, x, keep: tf.nn.dropout(x, tf.cast(keep, x.dtype)),
        lambda x, keep: x,
        numbers(2, 3),
        1,
    ),
]
