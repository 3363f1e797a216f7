import numpy as np

from tests.samples import Sample, numbers

SAMPLES = [
    Sample("scalar_mul", lambda tf, a, x: tf.scalar_mul(a, x), np.multiply, 1.5, numbers(2, 3)),
    Sample("scalar_mul-number", lambda tf, x: tf.scalar_mul(3, x), lambda x: 3 * x, numbers(2)),
]
