import numpy as np

from tests.samples import Sample, numbers

SAMPLES = [
    Sample(
        "bincount",
        lambda tf, i: [tf.bincount(i), tf.bincount(i, minlength=6), tf.bincount(i, maxlength=2)],
        lambda i: [np.int32(counts) for counts in ([1, 2, 0, 1], [1, 2, 0, 1, 0, 0], [1, 2])],
        [[1, 3], [0, 1]],
    ),
    Sample(
        "bincount-weights",
        lambda tf, i, w: tf.bincount(i, w, minlength=3, maxlength=3),
        lambda i, w: w @ (i[:, None] == np.arange(3)),
        [1, 3, 1, 0],
        numbers(4),
    ),
]
