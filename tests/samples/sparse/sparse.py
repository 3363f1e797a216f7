import numpy as np

from tests.samples import Sample, numbers

SHAPE = np.array([3, 2, 2], np.int64)
ORDERED = np.array([[0, 0, 1], [0, 1, 0], [2, 0, 0], [2, 0, 1], [2, 1, 1]], np.int64)
# Two cycles, of three and of two: this permutation is not its own inverse.
SHUFFLED = ORDERED[[1, 2, 0, 4, 3]]
REPEATED = ORDERED[[3, 0, 3, 1, 0]]
NONE = ORDERED[:0]
VALUES = numbers(5)


def parts(sparse):
    return [sparse.indices, sparse.values, sparse.dense_shape]


def in_order(indices, values, shape):
    order = sorted(range(len(values)), key=lambda k: indices[k].tolist())
    return [indices[order], values[order], shape]


def assigned(indices, values, shape, default=0):
    dense = np.full(shape, default, values.dtype)
    for index, value in zip(indices, values, strict=True):
        dense[tuple(index)] = value
    return dense


def summed(indices, values, shape):
    dense = np.zeros(shape, values.dtype)
    np.add.at(dense, tuple(indices.T), values)
    return dense


def sparse_row(name, build, reference, indices, values, *more, shape=SHAPE, **how):
    """All three components are fed. `build` gets them as one `SparseTensor`."""
    return Sample(
        name,
        lambda tf, *fed: build(tf, tf.SparseTensor(*fed[:3]), *fed[3:]),
        reference,
        indices,
        values,
        shape,
        *more,
        native=False,
        **how,
    )


def transposed(perm):
    return lambda indices, values, shape, *_: in_order(indices[:, perm], values, shape[perm])


SAMPLES = [
    *(
        sparse_row(
            f"sparse_reorder-{label}", lambda tf, x: parts(tf.sparse_reorder(x)), in_order, *case
        )
        for label, case in {
            "shuffled": (SHUFFLED, VALUES),
            "none": (NONE, numbers(0)),
            "strings": (SHUFFLED, list("abcde")),
        }.items()
    ),
    sparse_row(
        "sparse_transpose",
        lambda tf, x: parts(tf.sparse_transpose(x)),
        transposed([2, 1, 0]),
        ORDERED,
        VALUES,
    ),
    sparse_row(
        "sparse_transpose-perm",
        lambda tf, x: parts(tf.sparse.transpose(x, [1, 2, 0])),
        transposed([1, 2, 0]),
        ORDERED,
        VALUES,
    ),
    sparse_row(
        "sparse_transpose-fed-perm",
        lambda tf, x, perm: parts(tf.sparse.transpose(x, perm)),
        transposed([2, 0, 1]),
        ORDERED,
        VALUES,
        [2, 0, 1],
    ),
    *(
        sparse_row(
            f"sparse_tensor_to_dense-{label}",
            lambda tf, x, default: tf.sparse_tensor_to_dense(x, default),
            lambda i, v, s, default: assigned(i, v, s, default[()]),
            *case,
        )
        for label, case in {
            "ordered": (ORDERED, VALUES, 0.5),
            "none": (NONE, numbers(0), 0.5),
            "strings": (ORDERED, list("abcde"), "-"),
            "bool": (ORDERED, [True] * 5, False),
        }.items()
    ),
    Sample(
        "sparse_tensor_to_dense-last_wins",
        lambda tf, i, v: tf.sparse.to_dense(tf.SparseTensor(i, v, SHAPE), validate_indices=False),
        lambda i, v: assigned(i, v, SHAPE),
        REPEATED,
        VALUES,
    ),
    Sample(
        "sparse_to_dense-one_value",
        lambda tf, i, v: tf.sparse_to_dense(i, [4], v),
        lambda i, v: v * np.isin(np.arange(4), i),
        [0, 2],
        1.5,
    ),
    Sample(
        "sparse_to_dense-one_index",
        lambda tf, i, v: tf.sparse_to_dense(i, [3], v, -1),
        lambda i, v: np.where(np.arange(3) == i, v, -1),
        1,
        1.5,
    ),
]
