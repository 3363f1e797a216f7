from operator import attrgetter

import numpy as np

from tests.samples import Sample, numbers


def reduction(name, reference, x, axis=None, keepdims=False, **how):
    return Sample(
        f"{name}-{np.shape(x)}-{axis}-{keepdims}-{np.asarray(x).dtype}",
        lambda tf, x: attrgetter(name)(tf)(x, axis, keepdims),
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
    "reduce_prod": np.prod,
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
    reduction("reduce_prod", np.prod, numbers(0, 2), 0),
    reduction("reduce_prod", np.prod, [[2.0, 0.0, 3.0], [0.0, 0.5, 0.0], [0.0, 0.0, 0.0]], 1),
    reduction("reduce_prod", np.prod, numbers(2, 9, low=0.5, high=1.5), 0),
    *(
        Sample(
            f"count_nonzero-{name}",
            lambda tf, x: tf.count_nonzero(x, -1),
            lambda x: np.sum(x.astype(bool), -1, np.int64),
            x,
            native=name != "string",
        )
        for name, x in {
            "float": [[0.0, -0.0, np.nan], [1.0, 0.0, -2.0]],
            "bool": TRUTH,
            "string": ["a", "", "0"],
        }.items()
    ),
    Sample(
        "reduce_prod-fed-axes",
        lambda tf, x, k: tf.reduce_prod(x, k),
        lambda x, k: np.prod(x, tuple(k)),
        X,
        [2, 0],
        native=False,
    ),
    reduction("reduce_all", np.all, TRUTH, 1),
    reduction("reduce_any", np.any, ~TRUTH, 0),
    Sample(
        "reduce_max-empty", lambda tf, x: tf.reduce_max(x), lambda x: -np.inf, numbers(0), order=0
    ),
    Sample(
        "reduce_sum-fed-axis", lambda tf, x, k: tf.reduce_sum(x, k), np.sum, X, -2, native=False
    ),
]
