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

SAMPLES = [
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
