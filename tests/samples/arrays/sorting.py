import numpy as np

from tests.samples import Sample, numbers

X = numbers(3, 5)
TIES = np.array([3, 1, 3, -2, 1, 3, 0, 1, 1, 7, 3])


def searched(lines, values, side):
    return np.int32([np.searchsorted(*pair, side) for pair in zip(lines, values, strict=True)])


def bucketize(tf):
    """TensorFlow has only the raw op."""
    if tf.__name__ == "autodiff":
        return tf.math.bucketize
    return lambda x, boundaries: tf.raw_ops.Bucketize(input=x, boundaries=boundaries)


SAMPLES = [
    Sample("sort", lambda tf, x: tf.sort(x), np.sort, X),
    Sample("sort-down", lambda tf, x: tf.sort(x, 0, "DESCENDING"), lambda x: -np.sort(-x, 0), X),
    Sample("sort-empty", lambda tf, x: tf.sort(x), np.sort, numbers(2, 0)),
    Sample(
        "argsort-ties",
        lambda tf, x: [tf.argsort(x, stable=True), tf.argsort(x, -1, "DESCENDING", stable=True)],
        lambda x: [np.int32(np.argsort(keys, kind="stable")) for keys in (x, -x)],
        TIES,
    ),
    Sample(
        "searchsorted-batch",
        lambda tf, s, v: [tf.searchsorted(s, v), tf.searchsorted(s, v, "right")],
        lambda s, v: [searched(s, v, "left"), searched(s, v, "right")],
        [[1, 3, 3, 5, 8], [0, 0, 2, 2, 2]],
        [[3, 9, 0, 5, 8, 1], [2, 0, 1, -1, 3, 2]],
    ),
    Sample(
        "searchsorted",
        lambda tf, s, v: tf.searchsorted(s, v, out_type=tf.int64),
        np.searchsorted,
        np.sort(numbers(6)),
        numbers(4),
    ),
    Sample(
        "bucketize",
        lambda tf, x: bucketize(tf)(x, [-1, 0.5, 0.5, 2]),
        lambda x: np.int32(np.digitize(x, [-1, 0.5, 0.5, 2])),
        [[-3.0, -1.0, 0.25], [0.5, 2.0, np.inf]],
    ),
]
