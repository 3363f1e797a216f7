import numpy as np

from tests.samples import Sample, numbers

SAMPLES = [
    Sample("bias_add", lambda tf, x, b: tf.nn.bias_add(x, b), np.add, numbers(2, 2, 3), numbers(3)),
    Sample(
        "bias_add-NCHW",
        lambda tf, x, b: tf.nn.bias_add(x, b, "NCHW"),
        lambda x, b: x + b[:, None, None],
        numbers(2, 3, 1, 3),
        numbers(3),
    ),
    Sample(
        "bias_add-no-rows", lambda tf, x, b: tf.nn.bias_add(x, b), np.add, numbers(0, 3), numbers(3)
    ),
    Sample(
        "bias_add_v1",
        lambda tf, x, b: tf.nn.bias_add_v1(x, b),
        np.add,
        numbers(2, 2, 3),
        numbers(3),
        tensorflow="It is private there.",
    ),
    Sample(
        "xw_plus_b",
        lambda tf, x, w, b: tf.nn.xw_plus_b(x, w, b),
        lambda x, w, b: x @ w + b,
        numbers(2, 3),
        numbers(3, 2),
        numbers(2),
    ),
]
