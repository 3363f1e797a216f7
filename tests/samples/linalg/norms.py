import numpy as np

from tests.samples import Sample, numbers
from tests.samples.math.reductions import X


def norm(label, x, ord, axis=None, keepdims=False, **how):
    def reference(x):
        if axis is None:
            length = np.linalg.norm(x.ravel(), 2 if ord == "euclidean" else ord)
            length = length.reshape((1,) * x.ndim * keepdims)
        else:
            length = np.linalg.norm(x, None if ord == "euclidean" else ord, axis, keepdims)
        is_euclidean = ord in ("euclidean", "fro") or (ord == 2 and not isinstance(axis, tuple))
        return length.astype(x.dtype if is_euclidean else x.real.dtype)

    return Sample(
        f"norm-{label}-{ord}-{axis}-{keepdims}",
        lambda tf, x: tf.norm(x, ord, axis, keepdims),
        reference,
        x,
        **how,
    )


def spread(name, reference, x, axis=None, keepdims=False):
    return Sample(
        f"{name}-{np.shape(x)}-{axis}-{keepdims}",
        lambda tf, x: getattr(tf.math, name)(x, axis, keepdims),
        lambda x: reference(x, axis, keepdims=keepdims),
        x,
    )


# No two elements have nearly the same size, and none is near 0.
SIGNED = numbers(2, 3, 2, low=0.5, high=3) * np.sign(X)
WITH_ZERO = [[0.0, 1.5, -2.0], [0.0, 0.0, 1.0]]

SAMPLES = [
    *(norm("vectors", SIGNED, ord, 1) for ord in ["euclidean", 0.5, 1, 3, np.inf]),
    *(norm("all", SIGNED[0], ord, None, True) for ord in [1.5]),
    *(norm("zero_elements", WITH_ZERO, ord, -1, True) for ord in [2, 4]),
    *(norm("complex_zeros", [0, 1.5j, 2 - 1j], ord) for ord in [2, 4]),
    norm("complex", [0.5, 1.5j, 2 - 1j], 2.5),
    norm("origin", [[0.0, 0.0], [3.0, 4.0]], 2, 1, order=0),
    norm("origin", [0.0, 0.0], 3, order=0),
    norm("not_finite", [[np.inf, 1.0], [np.nan, 1.0]], 3, 1, order=0),
    norm("scalar", -1.5, "euclidean"),
    norm("empty", numbers(0, 2), 2, 0),
    norm("integers", [3, -4], 1),
    norm("matrices", SIGNED, "fro", (0, 2)),
    norm("matrices", SIGNED, 1, (-1, 1), True),
    norm("matrices", SIGNED, np.inf, (1, 2)),
    norm("matrices", SIGNED, 2, (1, 0), native=False),
    norm("matrices", SIGNED, 2, (-1, -3), True, native=False),
    Sample(
        "global_norm",
        lambda tf, a, b, c: tf.global_norm([a, None, b, c]),
        lambda a, b, c: np.sqrt(np.sum(abs(a) ** 2) + np.sum(abs(b) ** 2) + abs(c) ** 2),
        numbers(2, 2),
        np.zeros(2),
        0.5,
    ),
    *(
        spread(name, reference, X, *how)
        for name, reference in [("reduce_variance", np.var), ("reduce_std", np.std)]
        for how in [(None, False), ((0, -1), True)]
    ),
    spread("reduce_variance", np.var, [1.5, 1.5]),
]
