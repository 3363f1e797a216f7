import itertools

import numpy as np

from tests.samples import Sample, numbers
from tests.samples.sparse.sparse import sparse_row, summed

SHAPE = np.array([3, 2], np.int64)
INDICES = np.array([[2, 1], [0, 1], [2, 0], [0, 1]], np.int64)


def product(label, indices, values, b, adjoint_a=False, adjoint_b=False):
    def reference(indices, values, b):
        a = summed(indices, values, SHAPE)
        return (a.T.conj() if adjoint_a else a) @ (b.T.conj() if adjoint_b else b)

    return Sample(
        f"sparse_tensor_dense_matmul-{label}-{adjoint_a}-{adjoint_b}",
        lambda tf, i, v, b: tf.sparse_tensor_dense_matmul(
            tf.SparseTensor(i, v, SHAPE), b, adjoint_a, adjoint_b
        ),
        reference,
        indices,
        values,
        np.transpose(b) if adjoint_b else b,
    )


SAMPLES = [
    *(
        product("repeated", INDICES, numbers(4), numbers(3 if a else 2, 4), a, b)
        for a, b in itertools.product([False, True], repeat=2)
    ),
    product("none", INDICES[:0], numbers(0), numbers(2, 2)),
    product("one_by_one", INDICES[:1], numbers(1), numbers(2, 1)),
    product("no_columns", INDICES, numbers(4), numbers(2, 0)),
    product("integers", INDICES, [1, 2, 3, 4], [[1], [10]]),
    sparse_row(
        "sparse_dense_matmul-dense_first",
        lambda tf, x, a: tf.sparse.sparse_dense_matmul(a, x, adjoint_b=True),
        lambda i, v, shape, a: a @ summed(i, v, shape).T.conj(),
        INDICES,
        numbers(4),
        numbers(4, 2),
        shape=SHAPE,
    ),
]
