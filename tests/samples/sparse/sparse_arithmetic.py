import numpy as np

from tests.samples import Sample, numbers, positive
from tests.samples.sparse.sparse import (
    NONE,
    ORDERED,
    REPEATED,
    SHAPE,
    VALUES,
    parts,
    sparse_row,
    summed,
)

OTHER = np.array([[0, 1, 0], [1, 0, 0], [2, 1, 1]], np.int64)


def stored_where(is_stored, dense):
    return [np.argwhere(is_stored), dense[is_stored], np.array(dense.shape, np.int64)]


def pattern(indices, shape):
    return summed(indices, np.ones(len(indices)), shape)


def addition(label, values, other_values, threshold=None):
    def reference(indices, values, shape, other_values):
        dense = summed(indices, values, shape) + summed(OTHER, other_values, shape)
        terms = pattern(indices, shape) + pattern(OTHER, shape)
        return stored_where((terms == 1) | (terms > 1) & (np.abs(dense) >= (threshold or 0)), dense)

    return sparse_row(
        f"sparse_add-{label}",
        lambda tf, a, v: parts(tf.sparse_add(a, tf.SparseTensor(OTHER, v, SHAPE), threshold)),
        reference,
        ORDERED,
        values,
        other_values,
    )


def sums(label, indices, values, axis, keepdims=False):
    """The dense result and the sparse one."""
    axes = tuple(axis) if isinstance(axis, list) else axis

    def build(tf, x):
        sparse = tf.sparse_reduce_sum_sparse(x, axis, keepdims)
        return [tf.sparse_reduce_sum(x, axis, keepdims), *parts(sparse)]

    def reference(indices, values, shape):
        dense = np.asarray(summed(indices, values, shape).sum(axes, values.dtype, None, keepdims))
        return [
            dense,
            *stored_where(pattern(indices, shape).sum(axes, keepdims=keepdims) > 0, dense),
        ]

    return sparse_row(
        f"sparse_reduce_sum-{label}-{axis}-{keepdims}", build, reference, indices, values
    )


SAMPLES = [
    addition("overlapping", VALUES, numbers(3)),
    addition("cancelling", [1.0, 2.0, 3.0, 4.0, 5.0], [-2.0, 0.0, 1.0]),
    addition("threshold", [1.0, 2.0, 0.2, -4.0, 5.0], [-1.9, 0.7, 1.0], 0.5),
    Sample(
        "sparse_add-dense",
        lambda tf, i, v, b: tf.sparse_add(b, tf.SparseTensor(i, v, SHAPE)),
        lambda i, v, b: b + summed(i, v, SHAPE),
        REPEATED,
        VALUES,
        numbers(*SHAPE),
    ),
    *(sums("repeated", REPEATED, VALUES, *how) for how in [(None,), ([0, -1],), (-2, True), ([],)]),
    sums("none", NONE, numbers(0), 0),
    sums("integers", ORDERED, [1, 2, 3, 4, 5], 2),
    Sample(
        "sparse_reduce_sum-known_shape",
        lambda tf, i, v: tf.sparse.reduce_sum(tf.SparseTensor(i, v, SHAPE), [0, 2], True),
        lambda i, v: summed(i, v, SHAPE).sum((0, 2), keepdims=True),
        ORDERED,
        VALUES,
    ),
    sparse_row(
        "sparse_reduce_sum-fed-axis",
        lambda tf, x, axis: tf.sparse_reduce_sum(x, reduction_axes=axis),
        lambda i, v, shape, axis: summed(i, v, shape).sum(axis),
        ORDERED,
        VALUES,
        -1,
    ),
    sparse_row(
        "sparse-times-and-over-dense",
        lambda tf, x, b: [(x * b).values, (x / b).values, (x * 3.0).values],
        lambda i, v, shape, b: [v * b[i[:, 1], 0], v / b[i[:, 1], 0], v * 3],
        ORDERED,
        VALUES,
        positive(2, 1),
    ),
]
