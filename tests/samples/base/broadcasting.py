import numpy as np

from tests.samples import Sample, numbers

X = numbers(2, 1, 3)

SAMPLES = [
    Sample(
        "broadcast_to",
        lambda tf, x: tf.broadcast_to(x, [2, 2, 2, 3]),
        lambda x: np.broadcast_to(x, (2, 2, 2, 3)),
        X,
    ),
]
