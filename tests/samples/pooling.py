import numpy as np

from tests.samples import Sample, numbers
from tests.sliding import pool

REDUCTIONS = {"max_pool": np.max, "avg_pool": np.mean}


def row(name, label, x, ksize, strides, padding, data_format="NHWC", **options):
    return Sample(
        f"{name}-{label}",
        lambda tf, x: getattr(tf.nn, name)(x, ksize, strides, padding, data_format),
        lambda x: pool(REDUCTIONS[name], x, ksize, strides, padding),
        x,
        **options,
    )


IMAGES = numbers(2, 3, 3, 2)
EXPLICIT = [[0, 0], [1, 0], [1, 1], [0, 0]]

SAMPLES = [
    row("max_pool", "SAME-overlapping", IMAGES, [1, 2, 3, 1], [1, 1, 2, 1], "SAME"),
    row("max_pool", "explicit", numbers(1, 2, 3, 1), [1, 2, 2, 1], [1, 2, 2, 1], EXPLICIT),
    row("max_pool", "channels", numbers(1, 1, 2, 4), [1, 1, 1, 2], [1, 1, 1, 2], "VALID"),
    row("max_pool", "no-images", numbers(0, 2, 2, 1), [1, 2, 2, 1], [1, 2, 2, 1], "VALID"),
    row("max_pool", "integers", [[[[-3], [-1], [-2]]]], [1, 2, 2, 1], [1, 1, 2, 1], "SAME"),
    row("avg_pool", "SAME-overlapping", IMAGES, [1, 2, 3, 1], [1, 1, 2, 1], "SAME"),
    row("avg_pool", "VALID", numbers(1, 3, 3, 1), [1, 3, 2, 1], [1, 1, 1, 1], "VALID"),
    row(
        "avg_pool",
        "NCHW",
        numbers(1, 2, 2, 3),
        [1, 1, 2, 2],
        [1, 1, 2, 2],
        "SAME",
        "NCHW",
        tensorflow="Its CPU kernel lacks this case.",
    ),
]
