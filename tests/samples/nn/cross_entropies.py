import numpy as np
from scipy import special

from tests.samples import Sample, numbers, positive

LOGITS = numbers(2, 3)
BINARY_LOGITS = np.array([0.0, 0.0, 0.0, -1.5, 2.0, 30.0])
BINARY_LABELS = np.array([0.0, 1.0, 0.3, 1.0, 0.6, 1.0])


def dense(label, labels, logits, axis=-1):
    return Sample(
        f"softmax_cross_entropy_with_logits_v2{label}",
        lambda tf, p, x: tf.nn.softmax_cross_entropy_with_logits_v2(p, x, axis),
        lambda p, x: -np.sum(p * special.log_softmax(x, axis), axis),
        labels,
        logits,
    )


def sparse(label, labels, logits):
    def reference(labels, x):
        return -np.take_along_axis(special.log_softmax(x, -1), labels[..., None], -1)[..., 0]

    return Sample(
        f"sparse_softmax_cross_entropy_with_logits{label}",
        lambda tf, y, x: tf.nn.sparse_softmax_cross_entropy_with_logits(labels=y, logits=x),
        reference,
        labels,
        logits,
    )


def logistic_loss(labels, x, weight=1):
    return -weight * labels * special.log_expit(x) - (1 - labels) * special.log_expit(-x)


SAMPLES = [
    dense("", special.softmax(positive(2, 3), -1), LOGITS),
    dense("-one-hot-and-tied", np.array([0.0, 1.0]), np.zeros(2)),
    dense("-unnormalized-axis-0", positive(2, 3), LOGITS, 0),
    dense("-shared-labels", positive(1, 3), LOGITS),
    Sample(
        "softmax_cross_entropy_with_logits",
        lambda tf, y, x: tf.nn.softmax_cross_entropy_with_logits(
            labels=tf.cast(y, x.dtype), logits=x
        ),
        lambda y, x: -np.sum(y * special.log_softmax(x, -1), -1),
        [[0, 1, 0], [1, 0, 0]],
        LOGITS,
    ),
    sparse("", np.array([[2], [0]]), numbers(2, 1, 3)),
    sparse("-scalar", 1, np.zeros(2)),
    sparse("-no-rows", np.zeros(0, np.int32), numbers(0, 3)),
    Sample(
        "sigmoid_cross_entropy_with_logits",
        lambda tf, p, x: tf.nn.sigmoid_cross_entropy_with_logits(labels=p, logits=x),
        logistic_loss,
        BINARY_LABELS,
        BINARY_LOGITS,
    ),
    Sample(
        "weighted_cross_entropy_with_logits",
        lambda tf, p, x, w: tf.nn.weighted_cross_entropy_with_logits(
            targets=p, logits=x, pos_weight=w
        ),
        logistic_loss,
        BINARY_LABELS.reshape(3, 2),
        BINARY_LOGITS.reshape(3, 2),
        np.array([0.0, 2.5]),
    ),
]
