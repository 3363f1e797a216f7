import numpy as np

from tests.samples import Sample, numbers

X = numbers(2, 3)


def pad(x, widths, mode):
    return Sample(
        f"{mode}-{x.shape}-{widths}",
        lambda tf, x: tf.pad(x, widths, mode),
        lambda x: np.pad(x, widths, mode),
        x,
    )


def fed(mode):
    return Sample(
        f"{mode}-fed",
        lambda tf, x, widths: tf.pad(x, widths, mode.upper()),
        lambda x, widths: np.pad(x, widths, mode),
        X,
        np.array([[1, 0], [2, 1]]),
    )


SAMPLES = [
    pad(X, [[1, 0], [2, 3]], "constant"),
    pad(numbers(0, 2), [[1, 0], [0, 0]], "constant"),
    pad(X, [[1, 1], [2, 2]], "reflect"),
    pad(X, [[0, 0], [3, 1]], "symmetric"),
    pad(numbers(1), [[1, 1]], "symmetric"),
    fed("constant"),
    fed("reflect"),
    Sample(
        "value",
        lambda tf, x, value: tf.pad(x, [[0, 1], [1, 0]], constant_values=value),
        lambda x, value: np.pad(x, [[0, 1], [1, 0]], constant_values=value),
        X,
        0.7,
    ),
    Sample("scalar", lambda tf, x: tf.pad(x, np.zeros((0, 2), np.int32)), lambda x: x, 0.5),
    Sample(
        "text",
        lambda tf, x: tf.pad(x, [[1, 0]]),
        lambda x: np.array([b"", *x], object),
        ["a"],
        native=False,
    ),
]
