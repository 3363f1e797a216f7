import numpy as np

from tests.samples import Sample, numbers

INDICES = [[2, -1], [0, 3]]


def hot(indices, axis=-1):
    return np.moveaxis(indices[..., None] == np.arange(3), -1, axis)


SAMPLES = [
    Sample("eye", lambda tf, x: x * tf.eye(2, 3, dtype=x.dtype), lambda x: x * np.eye(2, 3), 1.5),
    Sample(
        "eye-batch-like",
        lambda tf, x: x * tf.eye(tf.shape(x)[-1], batch_shape=tf.shape(x)[:-2], dtype=x.dtype),
        lambda x: x * np.eye(9),
        numbers(1, 1, 9),
    ),
    Sample(
        "eye-fed",
        lambda tf, n, batch: tf.eye(n, batch_shape=batch, dtype=tf.bool),
        lambda n, batch: np.broadcast_to(np.eye(n, dtype=bool), (*batch, n, n)),
        2,
        [3, 1],
        native=False,
    ),
    Sample("one_hot", lambda tf, i: tf.one_hot(i, 3), lambda i: np.float32(hot(i)), INDICES),
    Sample(
        "one_hot-values-and-axis",
        lambda tf, i, on, off: tf.one_hot(i, 3, on, off, axis=1),
        lambda i, on, off: np.where(hot(i, 1), on, off),
        np.array(INDICES),
        0.9,
        -0.3,
    ),
    Sample(
        "one_hot-negative-axis",
        lambda tf, i: tf.one_hot(i, 3, axis=-3, dtype=tf.bool),
        lambda i: hot(i, -3),
        INDICES,
        tensorflow="It takes no axis below -1, and has no default values for bool.",
    ),
    Sample(
        "one_hot-fed-depth",
        lambda tf, i, depth: tf.one_hot(i, depth, "yes", "no"),
        lambda i, depth: np.where(hot(i), "yes", "no"),
        np.uint8(1),
        3,
        native=False,
    ),
    Sample(
        "sequence_mask",
        lambda tf, n: tf.sequence_mask(n, 3, tf.float32),
        lambda n: np.float32(np.arange(3) < n[..., None]),
        np.array([[1, 5], [0, -1]]),
    ),
    Sample(
        "sequence_mask-longest",
        lambda tf, n: tf.sequence_mask(n),
        lambda n: np.arange(4) < n[:, None],
        [1, 4, 0],
        native=False,
    ),
    Sample(
        "sequence_mask-of-none",
        lambda tf, n: tf.sequence_mask(n),
        lambda n: np.zeros((0, 0), bool),
        np.zeros(0, np.int32),
        native=False,
    ),
    Sample(
        "linspace",
        lambda tf, a, b: [tf.linspace(a, b, n) for n in (4, 1, 0)],
        lambda a, b: [np.linspace(a, b, n) for n in (4, 1, 0)],
        0.3,
        -1.1,
    ),
    Sample(
        "linspace-axis",
        lambda tf, a, b: tf.linspace(a, b, 3, axis=-2),
        lambda a, b: np.linspace(a, b, 3, axis=-2),
        numbers(2, 1),
        numbers(2),
    ),
    Sample("linspace-fed", lambda tf, *xs: tf.linspace(*xs), np.linspace, 1, 2, 3, native=False),
    Sample(
        "meshgrid",
        lambda tf, *xs: tf.meshgrid(*xs),
        np.meshgrid,
        numbers(2),
        numbers(3),
        numbers(1),
    ),
    Sample(
        "meshgrid-ij",
        lambda tf, *xs: tf.meshgrid(*xs, indexing="ij"),
        lambda *xs: np.meshgrid(*xs, indexing="ij"),
        numbers(2),
        numbers(3),
    ),
]
