import numpy as np

from tests.samples import Sample, numbers

X = numbers(3, 4, 2)
KEYS = [
    np.s_[1],
    np.s_[-1, 1:3],
    np.s_[::-1, ::2],
    np.s_[..., 0],
    np.s_[None, :, None, -2],
    np.s_[2:1],
    np.s_[-9:9, 3:0:-2, 1],
    np.s_[2, 3, 1],
]


def assigned(x, key, value):
    x = np.array(x)
    x[key] = value
    return x


def update(name, key, *arrays, **options):
    """`key` is a function of the fed integers."""
    return Sample(
        f"update-{name}",
        lambda tf, x, value, *fed: tf.slice_update(x, key(*fed), value),
        lambda x, value, *fed: assigned(x, key(*fed), value),
        *arrays,
        tensorflow="It has no slice_update.",
        **options,
    )


SAMPLES = [
    update("backwards", lambda: np.s_[::-1, ::2], X, numbers(3, 2, 2)),
    update("broadcast", lambda: np.s_[None, 1:, ..., 0], X, numbers(2, 1)),
    update("empty", lambda: np.s_[2:1], X, 0.5),
    update("element", lambda i: np.s_[i, 3, 1], X, 0.5, -2),
    update("fed-bounds", lambda i, j: np.s_[i:j], X, numbers(2), 1, 7),
    update("fed-step", lambda i, k: np.s_[i::k], X, numbers(2), 5, -2, native=False),
    Sample(
        "add",
        lambda tf, x, y: tf.slice_add(x, np.s_[1:, ::2], y),
        lambda x, y: assigned(x, np.s_[1:, ::2], x[1:, ::2] + y),
        X,
        numbers(2),
        tensorflow="It has no slice_add.",
    ),
    update("scalar", lambda: ..., 0.5, 1.5),
    *(
        Sample(str(key), lambda tf, x, key=key: x[key], lambda x, key=key: x[key], X)
        for key in KEYS
    ),
    Sample("fed-index", lambda tf, x, i: x[1:, i], lambda x, i: x[1:, i], X, -3),
    Sample(
        "fed-bounds", lambda tf, x, i, j: x[i:j], lambda x, i, j: x[i:j], X, 1, -1, native=False
    ),
    Sample(
        "overlapping",
        lambda tf, x: x[1:] * x[:-1] + x[0],
        lambda x: x[1:] * x[:-1] + x[0],
        numbers(4),
    ),
    Sample("scalar", lambda tf, x: x[None], lambda x: x[None], 0.5),
]
