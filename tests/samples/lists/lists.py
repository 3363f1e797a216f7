import numpy as np

from tests.samples import Sample, numbers


def array_of(tf, x, size=3):
    return tf.TensorArray(x.dtype, size, clear_after_read=False).unstack(x)


def nested_products(tf, x):
    """A stack of stacks, whose derivatives need lists of lists as cotangents."""

    def outer(i, y):
        return i + 1, tf.while_loop(
            lambda j, _: j <= i, lambda j, z: (j + 1, tf.sin(z * x)), [0, y]
        )[1]

    return tf.while_loop(lambda i, _: i < 2, outer, [0, x])[1]


def used_by_two_writes(tf, x):
    array = tf.TensorArray(x.dtype, 2).write(0, x)
    return array.write(1, x * x).stack() * array.write(1, -x).stack()


def times_reads(tf, x, count):
    """The reads of each row, counted by a float32 gradient that the loop sums in float64."""
    narrow = tf.cast(x, tf.float32)
    rows = array_of(tf, narrow)
    step = lambda i, total: (i + 1, total + tf.reduce_sum(rows.read(i // 2)))  # noqa: E731
    total = tf.while_loop(lambda i, _: i < count, step, [0, 0.0])[1]
    return x * tf.cast(tf.gradients(total, narrow)[0], x.dtype)


X = numbers(3, 2)

SAMPLES = [
    Sample("read-often", times_reads, lambda x, count: x * [[2], [1], [0]], X, 3),
    Sample(
        "read-twice",
        lambda tf, x, i: array_of(tf, x).read(i) * array_of(tf, x).read(2),
        lambda x, i: x[i] * x[2],
        X,
        2,
    ),
    Sample("gather", lambda tf, x, i: array_of(tf, x).gather(i), lambda x, i: x[i], X, [2, 0, 2]),
    Sample(
        "stack-with-a-gap",
        lambda tf, x: array_of(tf, x, 4).stack(),
        lambda x: np.vstack([x, [0, 0]]),
        X,
    ),
    Sample(
        "scatter",
        lambda tf, x, i: tf.TensorArray(x.dtype, 3).scatter(i, x).stack(),
        lambda x, i: x[np.argsort(i)],
        X,
        [1, 2, 0],
    ),
    Sample(
        "size",
        lambda tf, i: tf.TensorArray(tf.int32, 0, dynamic_size=True).write(i, i).size(),
        lambda i: int(i) + 1,
        4,
    ),
    Sample(
        "overwrite",
        lambda tf, x: array_of(tf, x).write(1, x[0] * x[2]).stack(),
        lambda x: np.stack([x[0], x[0] * x[2], x[2]]),
        X,
        tensorflow="refuses a second write",
    ),
    Sample(
        "two-futures",
        used_by_two_writes,
        lambda x: np.stack([x * x, -(x**3)]),
        numbers(2),
        tensorflow="refuses a second write",
    ),
    Sample(
        "nested-loops", nested_products, lambda x: np.sin(np.sin(np.sin(x * x) * x) * x), numbers(2)
    ),
]
