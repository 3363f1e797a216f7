import numpy as np

from tests.samples import Sample, numbers


def top(name, x, k, **options):
    def reference(x):
        places = np.argsort(-x, kind="stable")[..., :k]
        return np.take_along_axis(x, places, -1), places.astype(np.int32)

    return Sample(f"top_k-{name}", lambda tf, x: tuple(tf.nn.top_k(x, k)), reference, x, **options)


SAMPLES = [
    top("vector", numbers(5), 2),
    top("batch", numbers(2, 2, 4), 4),
    top("few-of-many", numbers(1, 20), 2),
    top("one-element", numbers(1), 1),
    top("none", numbers(2, 3), 0),
    top("no-rows", numbers(0, 3), 2),
    top("no-columns", numbers(2, 0), 0),
    top("tied-integers", [[1, 3, 2, 3, 2], [0, 0, 0, 0, 0]], 3),
    Sample(
        "top_k-fed-k",
        lambda tf, x, k: tf.nn.top_k(x, k).values,
        lambda x, k: -np.sort(-x)[:, :k],
        numbers(2, 4),
        3,
    ),
    Sample(
        "in_top_k",
        lambda tf, x, targets: tf.nn.in_top_k(x, targets, 2),
        lambda x, targets: np.array([True, False, True, False, False, False]),
        np.float32([[1, 2, 3], [1, 2, 3], [2, 2, 2], [1, 2, 3], [1, 2, 3], [3, np.nan, 1]]),
        [1, 0, 2, 3, -1, 0],
    ),
]
