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
SAMPLES += [
    Sample(
        "max_pool-by-pool-dilated",
        lambda tf, x: tf.nn.pool(x, [2], "MAX", "VALID", dilation_rate=[3]),
        lambda x: np.maximum(x[:, :-3], x[:, 3:]),
        numbers(2, 5, 2),
        tensorflow="It has no second derivative, and needs a known rank.",
    ),
    Sample(
        "pool-volumes",
        lambda tf, x: tf.nn.pool(x, [2, 1, 2], "AVG", "SAME", strides=[2, 1, 2]),
        lambda x: np.stack([x[:, :, :, :2].mean((1, 3)), x[:, :, :, 2].mean(1)], 2)[:, None],
        numbers(1, 2, 2, 3, 1),
        tensorflow="Its kernel takes no float64.",
    ),
    Sample(
        "max_pool-by-pool-channels-first",
        lambda tf, x: tf.nn.pool(x, [2], "MAX", "VALID", strides=[2], data_format="NCW"),
        lambda x: np.maximum(x[..., ::2], x[..., 1::2]),
        numbers(1, 2, 4),
        tensorflow="Its CPU kernel lacks this case.",
    ),
]
