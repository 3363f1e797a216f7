import numpy as np

from tests.samples import Sample, numbers
from tests.samples.linalg.matrices import well_conditioned


def shuffled(*shape):
    """Each pivot is far larger than its rivals, and in another row."""
    return np.roll(well_conditioned(*shape), 1, -2)


def by_elimination(x):
    """For a matrix that is `shuffled`."""
    size = x.shape[-1]
    packed = np.roll(x, -1, -2)
    for k in range(size):
        packed[..., k + 1 :, k] /= packed[..., k, k, None]
        column, row = packed[..., k + 1 :, k, None], packed[..., None, k, k + 1 :]
        packed[..., k + 1 :, k + 1 :] -= column * row
    return packed, np.broadcast_to(np.roll(np.arange(size), -1), x.shape[:-1])


def lu(*shape, indices="int32"):
    def reference(x):
        packed, order = by_elimination(x)
        return [packed, order.astype(indices)]

    return Sample(
        f"lu-{shape}", lambda tf, x: tf.linalg.lu(x, indices), reference, shuffled(*shape)
    )


def whole(packed, order):
    product = (np.tril(packed, -1) + np.eye(3)) @ np.triu(packed)
    return np.take_along_axis(product, np.argsort(order)[..., None], -2)


def from_factors(name, reference, *others):
    return Sample(
        name,
        lambda tf, *inputs: getattr(tf.linalg, name)(*inputs),
        lambda packed, order, *others: reference(whole(packed, order), *others),
        well_conditioned(2, 3, 3),
        [[1, 2, 0], [0, 2, 1]],
        *others,
    )


SAMPLES = [
    lu(3, 3),
    lu(2, 2, 2, indices="int64"),
    lu(1, 1),
    lu(2, 0, 0),
    from_factors("lu_solve", np.linalg.solve, numbers(3, 2)),
    from_factors("lu_matrix_inverse", np.linalg.inv),
    from_factors("lu_reconstruct", lambda x: x),
]
