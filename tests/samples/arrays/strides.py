import numpy as np

from tests.samples import Sample, numbers

X = numbers(3, 4, 2)
MASKS = {"begin_mask": 1, "end_mask": 1, "ellipsis_mask": 2, "new_axis_mask": 4}

SAMPLES = [
    Sample(
        "update",
        lambda tf, x, y: tf.tensor_strided_slice_update(x, [1], [0], [1], y, end_mask=1),
        lambda x, y: np.concatenate([x[:1], y]),
        X,
        numbers(2, 4, 2),
        tensorflow="It has this only as a raw op.",
    ),
    Sample("plain", lambda tf, x: tf.strided_slice(x, [1, 0], [9, -1]), lambda x: x[1:, :-1], X),
    Sample(
        "every-mask",
        lambda tf, x: tf.strided_slice(
            x, [1, 0, 0, -1], [1, 0, 0, 0], [-2, 1, 1, 1], shrink_axis_mask=8, **MASKS
        ),
        lambda x: x[::-2, ..., None, -1],
        X,
    ),
    Sample(
        "fed-index",
        lambda tf, x, i: tf.strided_slice(x, [0, i], [2, i + 1], shrink_axis_mask=2),
        lambda x, i: x[:2, i],
        X,
        2,
    ),
    Sample(
        "fed-vectors",
        lambda tf, x, *vectors: tf.strided_slice(x, *vectors, shrink_axis_mask=8, **MASKS),
        lambda x, *vectors: x[::-1, ..., None, 1],
        X,
        [1, 0, 0, 1],
        [1, 0, 0, 2],
        [-1, 1, 1, 1],
        native=False,
    ),
]
