import numpy as np

from tests.samples import Sample, numbers

SAMPLES = [
    Sample(
        "Print",
        lambda tf, x: tf.Print(x * x, [x]),
        np.square,
        numbers(2, 3),
        native=False,
    ),
]
