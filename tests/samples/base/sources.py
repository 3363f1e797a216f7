import numpy as np

from tests.samples import Sample, numbers, positive

SAMPLES = [
    Sample("fill", lambda tf, x: tf.fill([2, 3], x), lambda x: np.full((2, 3), x), 1.5),
    Sample("fill-fed", lambda tf, s, x: tf.fill(s, x), np.full, [2, 0], 1.5, native=False),
    Sample(
        "zeros_like-ones_like",
        lambda tf, x: [tf.zeros_like(x), tf.ones_like(x)],
        lambda x: [0 * x, 0 * x + 1],
        positive(2, 3),
    ),
    Sample(
        "with_default",
        lambda tf, x: tf.placeholder_with_default(x, [None]),
        lambda x: x,
        numbers(2),
    ),
    Sample(
        "range",
        lambda tf, x: x * tf.range(200, 0, -2),
        lambda x: x * np.arange(200, 0, -2, np.int32),
        3,
    ),
    Sample(
        "range-fed", lambda tf, *bounds: tf.range(*bounds), np.arange, 0.3, 2.0, 0.5, native=False
    ),
    Sample(
        "short-casts",
        lambda tf, x: [tf.to_float(x), tf.to_int64(x), tf.to_int32(tf.to_double(x) / 2)],
        lambda x: [np.float32(x), np.int64(x), np.int32(x / 2)],
        [3, -5],
    ),
]
