import numpy as np
from scipy.special import logsumexp

from tests.samples import Sample, numbers
from tests.samples.math.reductions import AXES, X, reduction

MASK = np.array([[0.0, -np.inf, 0.0], [-np.inf] * 3, [0.0, 0.0, -np.inf]])


def row(label, x, reference=logsumexp, **how):
    return Sample(
        f"reduce_logsumexp-{label}",
        lambda tf, x: tf.reduce_logsumexp(x, -1),
        lambda x: reference(x, -1),
        x,
        **how,
    )


SAMPLES = [
    *(reduction("reduce_logsumexp", logsumexp, X, *how) for how in AXES[2:]),
    Sample("reduce_logsumexp-scalar", lambda tf, x: tf.reduce_logsumexp(x), lambda x: x, 1.5),
    row("ties", [[0.0, 0.0, 0.0], [1.0, -1.0, 1.0]]),
    row("large", [[1000.0, 999.0], [-1000.0, -1001.0]], order=0),
    row("not_finite", [[np.inf, 1.0], [-np.inf, -np.inf], [np.nan, 1.0]], order=0),
    row("empty", numbers(2, 0), lambda x, axis: np.full(2, -np.inf), order=0),
    Sample(
        "reduce_logsumexp-masked_row",
        lambda tf, x: tf.reduce_logsumexp(tf.reduce_logsumexp(x + MASK, 1)),
        lambda x: logsumexp(x + MASK),
        numbers(3),
    ),
]
