import numpy as np

from tests.samples import Sample, numbers

MASK = np.array([1.0, 0.0, 2.0])

SAMPLES = [
    Sample(
        "zero-factor",
        lambda tf, x: tf.sqrt(x) * tf.constant(MASK, x.dtype),
        lambda x: np.sqrt(x) * MASK,
        numbers(2, 3, low=0.5),
    )
]
