import numpy as np

from tests.samples import Sample, numbers

X = numbers(2, 3, 2)
MASK = np.array([[True, False, True], [False, False, True]])


def repeat(x, repeats, axis):
    return Sample(
        f"repeat-{x.shape}-{repeats}-{axis}",
        lambda tf, x: tf.repeat(x, repeats, axis),
        lambda x: np.repeat(x, repeats, axis),
        x,
    )


def masking(name, build, reference, mask):
    return Sample(name, build, reference, X, mask)


SAMPLES = [
    Sample(
        "boolean_mask-constant",
        lambda tf, x: tf.boolean_mask(x, [True, False, True]),
        lambda x: x[::2],
        numbers(3, 2),
    ),
    masking("mask", lambda tf, x, m: tf.boolean_mask(x, m), lambda x, m: x[m], MASK),
    masking("mask-none", lambda tf, x, m: tf.boolean_mask(x, m), lambda x, m: x[m], [False] * 2),
    masking(
        "mask-axis", lambda tf, x, m: tf.boolean_mask(x, m, axis=1), lambda x, m: x[:, m], MASK.T
    ),
    masking("mask-subscript", lambda tf, x, m: x[m], lambda x, m: x[m], X > 0),
    repeat(X, 2, None),
    repeat(X, [3], -1),
    repeat(X, 2, 1),
    repeat(X, 0, -3),
    repeat(X, [2, 0, 1], 1),
    repeat(numbers(), 3, None),
    Sample(
        "repeat-fed",
        lambda tf, x, n: tf.repeat(x, n, 0),
        lambda x, n: np.repeat(x, n, 0),
        X,
        np.array([1, 3]),
    ),
    Sample(
        "unique",
        lambda tf, x: tf.unique(x),
        lambda x: [x, np.arange(4, dtype=np.int32)],
        numbers(4),
        native=False,
    ),
    Sample(
        "unique_with_counts",
        lambda tf, x: tf.unique_with_counts(x, tf.int64),
        lambda x: [["c", "a", "b"], np.array([0, 1, 0, 2, 0, 1]), np.array([3, 2, 1])],
        ["c", "a", "c", "b", "c", "a"],
        native=False,
    ),
    Sample(
        "unique-empty", lambda tf, x: tf.unique(x), lambda x: [x, x], np.int32([]), native=False
    ),
]
