import numpy as np

from tests.samples import Sample, numbers


def partition(name, data, partitions, count, used=slice(None)):
    return Sample(
        name,
        lambda tf, x, p: tf.dynamic_partition(x, p, count)[used],
        lambda x, p: [x[p == k] for k in range(count)][used],
        data,
        partitions,
    )


def stitched(first, second, x, y):
    result = np.zeros((max(first.max(), second.max()) + 1, *x.shape[first.ndim :]), x.dtype)
    for indices, data in [(first, x), (second, y)]:
        for place in np.ndindex(indices.shape):
            result[indices[place]] = data[place]
    return result


def stitch(name, *arrays):
    return Sample(
        name,
        lambda tf, i, j, x, y: tf.dynamic_stitch([i, j], [x, y]),
        stitched,
        *arrays,
    )


SAMPLES = [
    partition("partition", numbers(4), [1, 0, 1, 1], 2),
    partition("partition-of-two-axes", numbers(2, 2, 3), [[2, 0], [0, 2]], 3),
    partition("partition-unused-outputs", numbers(4, 2), [2, 1, 0, 1], 3, used=1),
    partition("partition-scalar", numbers(2), 1, 2),
    partition("partition-no-rows", numbers(0, 2), np.zeros(0, np.int32), 2),
    stitch("stitch", [[3], [0]], [2, 1], numbers(2, 1, 2), numbers(2, 2)),
    stitch("stitch-repeated", [1, 2, 1], [0, 2], numbers(3), numbers(2)),
    Sample(
        "stitch-constant-indices",
        lambda tf, x, y: tf.dynamic_stitch([[[3], [0]], [3, 1]], [x, y]),
        lambda x, y: stitched(np.array([[3], [0]]), np.array([3, 1]), x, y),
        numbers(2, 1, 2),
        numbers(2, 2),
    ),
    Sample(
        "stitch-many-constant-indices",
        lambda tf, x: tf.dynamic_stitch([np.arange(70, dtype=np.int32)[::-1]], [x]),
        lambda x: x[::-1],
        np.arange(70),
    ),
    stitch("stitch-scalar-and-gap", 2, [0], numbers(2), numbers(1, 2)),
]
