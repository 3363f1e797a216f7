import operator

import numpy as np

from autodiff.ops.arrays import scattering as ops
from tests.samples import Sample, numbers

X = numbers(3, 2, 2)


def gathered(x, indices, batch_dims):
    outer = indices.shape[:-1]
    result = np.zeros(outer + x.shape[batch_dims + indices.shape[-1] :], x.dtype)
    for place in np.ndindex(outer):
        result[place] = x[(*place[:batch_dims], *indices[place])]
    return result


def gather_nd(indices, batch_dims=0, x=X):
    return Sample(
        f"gather_nd-{np.shape(indices)}-{batch_dims}",
        lambda tf, x, i: tf.gather_nd(x, i, batch_dims=batch_dims),
        lambda x, i: gathered(x, i, batch_dims),
        x,
        indices,
        needs="rank" if batch_dims else "",
    )


def scattered(x, indices, updates, join):
    result = x.copy()
    for place in np.ndindex(indices.shape[:-1]):
        target = tuple(indices[place])
        result[target] = join(result[target], updates[place])
    return result


def scatters(indices, updates, **options):
    def reference(x, i, u):
        return [
            scattered(x, i, u, operator.add),
            scattered(x, i, u, operator.sub),
            scattered(x, i, u, lambda old, new: new),
            scattered(np.zeros_like(x), i, u, operator.add),
        ]

    return Sample(
        f"scatters-{np.shape(indices)}",
        lambda tf, x, i, u: [
            tf.tensor_scatter_nd_add(x, i, u),
            tf.tensor_scatter_sub(x, i, u),
            tf.tensor_scatter_nd_update(x, i, u),
            tf.scatter_nd(i, u, tf.shape(x, out_type=i.dtype)),
        ],
        reference,
        X,
        indices,
        updates,
        **options,
    )


SAMPLES = [
    gather_nd([[2, 1], [0, 0], [2, 1]]),
    gather_nd(np.array([[2], [2]])),
    gather_nd([1, 0, 1]),
    gather_nd(np.zeros((2, 0), np.int32)),
    gather_nd(np.zeros((0, 2), np.int32)),
    gather_nd([[[1], [1]], [[0], [1]], [[0], [0]]], batch_dims=1),
    scatters([[2, 1], [0, 0], [2, 1], [2, 0]], numbers(4, 2)),
    scatters(np.array([[[1]], [[1]]]), numbers(2, 1, 2, 2)),
    scatters(np.zeros((0, 3), np.int32), numbers(0)),
    scatters([2, 0, 1], 0.5, tensorflow="It takes no lone tuple of indices."),
    scatters(
        np.zeros((2, 0), np.int32), numbers(2, 3, 2, 2), tensorflow="It takes no empty tuple."
    ),
    Sample(
        "scatter_nd-bool",
        lambda tf, u: tf.cast(tf.scatter_nd([[0], [0], [0]], u, [2]), tf.int32),
        lambda u: np.int32([1, 0]),
        [True, True, False],
    ),
    Sample(
        "update-text",
        lambda tf, x: [tf.tensor_scatter_nd_update(x, [[1]], ["c"]), tf.gather_nd(x, [1])],
        lambda x: [np.array([b"a", b"c"]), b"b"],
        ["a", "b"],
        native=False,
    ),
]


def combining(primitive, join):
    """These serve writes to variables alone, and have no public function."""
    return Sample(
        primitive.name,
        lambda tf, x, i, updates: primitive(x, i, updates, batch_dims=0),
        lambda x, i, updates: scattered(x, i, updates, join),
        X,
        [[2], [0], [2]],
        numbers(3, 2, 2, seed=1),
        order=0,
        tensorflow="no function of its own",
    )


SAMPLES += [
    combining(ops.SCATTER_MULTIPLY, operator.mul),
    combining(ops.SCATTER_DIVIDE, operator.truediv),
    combining(ops.SCATTER_MINIMUM, np.minimum),
    combining(ops.SCATTER_MAXIMUM, np.maximum),
]
