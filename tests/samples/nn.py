import numpy as np
from scipy import special

from tests.samples import Sample, numbers, positive

LOGITS = numbers(2, 3)

SAMPLES = [
    Sample("relu", lambda tf, x: tf.nn.relu(x), lambda x: np.maximum(x, 0), numbers(4)),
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
    Sample("softmax", lambda tf, x: tf.nn.softmax(x), lambda x: special.softmax(x, -1), LOGITS),
    Sample(
        "softmax-ties",
        lambda tf, x: tf.nn.softmax(x, 0),
        lambda x: special.softmax(x, 0),
        np.zeros((2, 2)),
    ),
    Sample(
        "log_softmax",
        lambda tf, x: tf.nn.log_softmax(x),
        lambda x: special.log_softmax(x, -1),
        LOGITS,
    ),
    Sample(
        "softmax_cross_entropy_with_logits_v2",
        lambda tf, p, x: tf.nn.softmax_cross_entropy_with_logits_v2(labels=p, logits=x),
        lambda p, x: -np.sum(p * special.log_softmax(x, -1), -1),
        special.softmax(positive(2, 3), -1),
        LOGITS,
    ),
]
