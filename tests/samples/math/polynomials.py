import numpy as np

from tests.samples import Sample, numbers

SAMPLES = [
    Sample(
        "polyval",
        lambda tf, a, b, x: tf.math.polyval([a, b, a], x),
        lambda a, b, x: (a * x + b) * x + a,
        1.5,
        numbers(2, 1),
        numbers(3),
    ),
    Sample(
        "polyval-constant",
        lambda tf, a, x: tf.math.polyval([a], x),
        lambda a, x: np.polyval([a], x),
        1.5,
        numbers(3),
    ),
    Sample("polyval-empty", lambda tf, x: tf.math.polyval([], x), np.zeros_like, numbers(3)),
]
