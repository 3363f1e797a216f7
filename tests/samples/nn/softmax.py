import numpy as np
from scipy import special

from tests.samples import Sample, numbers

LOGITS, TIED = numbers(2, 3), np.zeros((2, 2))


def rows(name):
    def row(label, axis, x):
        return Sample(
            f"{name}{label}",
            lambda tf, x: getattr(tf.nn, name)(x, dim=axis),
            lambda x: getattr(special, name)(x, -1 if axis is None else axis),
            x,
        )

    return [row("", None, LOGITS), row("-ties", 0, TIED), row("-no-rows", -1, numbers(0, 2))]


SAMPLES = [
    *rows("softmax"),
    *rows("log_softmax"),
    Sample("softmax-no-classes", lambda tf, x: tf.nn.softmax(x), lambda x: x, numbers(2, 0)),
    Sample(
        "softmax-fed-axis",
        lambda tf, x, axis: tf.nn.softmax(x, axis),
        lambda x, axis: special.softmax(x, int(axis)),
        LOGITS,
        0,
        native=False,
    ),
]
