import numpy as np

from tests.samples import Sample, numbers


def reduction(name, reference, x, axis=None, keepdims=False, **how):
    return Sample(
        f"{name}-{np.shape(x)}-{axis}-{keepdims}-{np.asarray(x).dtype}",
        lambda tf, x: getattr(tf, name)(x, axis, keepdims),
        lambda x: reference(
            x, tuple(axis) if isinstance(axis, list) else axis, keepdims=keepdims
        ).astype(x.dtype),
        x,
        **how,
    )


X = numbers(2, 3, 2)
TRUTH = np.array([[True, False], [True, True]])
AXES = [(None, False), (0, False), (-1, True), ([0, 2], False), ([], False)]
REFERENCES = {
    "reduce_sum": np.sum,
    "reduce_mean": np.mean,
    "reduce_max": np.max,
    "reduce_min": np.min,
}

SAMPLES = [
    *(
        reduction(name, reference, X, *how)
        for name, reference in REFERENCES.items()
        for how in AXES
    ),
    *(reduction(name, reference, 1.5) for name, reference in REFERENCES.items()),
    *(reduction(name, reference, [[-1, -2], [4, 3]], 1) for name, reference in REFERENCES.items()),
    *(
        reduction(name, reference, [1.0, np.nan, 2.0], order=0)
        for name, reference in REFERENCES.items()
    ),
    reduction("reduce_sum", np.sum, numbers(0, 2), 0),
    reduction("reduce_mean", np.mean, numbers(0, 2), 1),
    reduction("reduce_all", np.all, TRUTH, 1),
    reduction("reduce_any", np.any, ~TRUTH, 0),
    Sample(
        "reduce_max-empty", lambda tf, x: tf.reduce_max(x), lambda x: -np.inf, numbers(0), order=0
    ),
    Sample(
        "reduce_sum-fed-axis", lambda tf, x, k: tf.reduce_sum(x, k), np.sum, X, -2, native=False
    ),
]
