import numpy as np

from tests.samples import Sample, numbers, positive


def tile(x, multiples):
    return Sample(
        f"tile-{x.shape}-{multiples}",
        lambda tf, x: tf.tile(x, multiples),
        lambda x: np.tile(x, multiples),
        x,
    )


SAMPLES = [
    Sample(
        "concat",
        lambda tf, x, y: tf.concat([x, y, x], -1),
        lambda x, y: np.hstack([x, y, x]),
        numbers(2, 1),
        numbers(2, 3),
    ),
    Sample(
        "concat-empty",
        lambda tf, *xs: tf.concat(xs, 0),
        lambda *xs: np.vstack(xs),
        numbers(0, 2),
        numbers(1, 2),
    ),
    Sample(
        "concat-fed-axis",
        lambda tf, x, k: tf.concat([x, 2 * x], k),
        lambda x, k: np.concatenate([x, 2 * x], k),
        numbers(2, 2),
        1,
        native=False,
    ),
    Sample(
        "stack",
        lambda tf, *xs: tf.stack(xs, -1),
        lambda *xs: np.stack(xs, -1),
        numbers(3),
        positive(3),
    ),
    Sample("stack-scalars", lambda tf, x: tf.stack([x, 1, x]), lambda x: np.array([x, 1, x]), 0.5),
    tile(numbers(2, 3), [3, 2]),
    tile(numbers(1, 2, 1), [2, 1, 3]),
    tile(numbers(2, 2), [0, 2]),
    tile(numbers(), []),
    Sample(
        "tile-fed",
        lambda tf, x, m: tf.tile(x, m),
        np.tile,
        numbers(2, 1),
        np.array([2, 3]),
        native=False,
    ),
]
