import numpy as np

from tests.samples import Sample, numbers


def gather(x, indices, axis):
    return Sample(
        f"gather-{x.shape}-{np.shape(indices)}-{axis}",
        lambda tf, x, i: tf.gather(x, i, axis=axis),
        lambda x, i: np.take(x, i, axis),
        x,
        indices,
    )


X = numbers(3, 2, 2)

SAMPLES = [
    gather(X, [2, 0, 2], 0),
    gather(X, 1, 0),
    gather(X, np.array([[0, 2], [2, 2]]), 0),
    gather(X, [[1, 1, 0]], -2),
    gather(X, np.zeros(0, np.int32), 0),
    gather(numbers(3), 2, 0),
    Sample(
        "gather-batch",
        lambda tf, x, i: tf.gather(x, i, axis=2, batch_dims=1),
        lambda x, i: np.stack([x[b][:, i[b]] for b in range(3)]),
        X,
        [[1, 1, 0], [0, 1, 0], [0, 0, 0]],
    ),
    Sample(
        "gather-twice",
        lambda tf, x: tf.gather(x, [0, 1]) * tf.gather(x, [1, 1]),
        lambda x: x[:2] * x[1],
        X,
    ),
    Sample(
        "batch_gather",
        lambda tf, x, i: tf.batch_gather(x, i),
        lambda x, i: np.stack([x[b][i[b]] for b in range(3)]),
        X,
        [[1], [0], [1]],
        needs="rank",
    ),
    gather(X, np.arange(20) % 3, 0),
]
