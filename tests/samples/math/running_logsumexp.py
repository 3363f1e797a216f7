import itertools

import numpy as np
from scipy import special

from tests.samples import Sample, numbers


def reference(x, axis, exclusive=False, reverse=False):
    """Each element from its own slice, by the definition."""
    lanes = np.moveaxis(x, axis, 0)
    result = np.full_like(lanes, -np.inf)
    for k in range(len(lanes)):
        if len(part := lanes[k + exclusive :] if reverse else lanes[: k + 1 - exclusive]):
            result[k] = special.logsumexp(part, 0)
    return np.moveaxis(result, 0, axis)


def running(label, x, *arguments, kept=..., **how):
    return Sample(
        "-".join(map(str, ["cumulative_logsumexp", label, *arguments])),
        lambda tf, x: tf.math.cumulative_logsumexp(x, *arguments)[kept],
        lambda x: reference(x, *arguments)[kept],
        x,
        **how,
    )


SAMPLES = [
    # An exclusive result starts with -inf, which has no differences.
    *(
        running("rows", numbers(2, 4), -1, *mode, kept=np.s_[:, 1:3])
        for mode in itertools.product([False, True], repeat=2)
    ),
    running("middle", numbers(2, 3, 2), 1),
    running("ties", np.array([0.5, 0.5, 0.5]), 0),
    running("masked", np.array([-np.inf, -np.inf, 2, -np.inf, 900]), 0, True, order=0),
    running("empty", numbers(0, 2), 0),
]
