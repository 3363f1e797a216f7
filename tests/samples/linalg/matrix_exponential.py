import math

import numpy as np

from tests.samples import Sample, numbers


def series(x):
    return sum(np.linalg.matrix_power(x, k) / float(math.factorial(k)) for k in range(25))


def expm(name, x):
    return Sample(f"expm-{name}", lambda tf, x: tf.linalg.expm(x), series, x)


SAMPLES = [
    expm("batch", numbers(2, 2, 2, low=-1, high=1)),
    expm("zero", np.zeros((2, 2))),
    expm("defective", np.array([[0.5, 1], [0, 0.5]])),
    expm("empty", np.zeros((0, 0))),
]
