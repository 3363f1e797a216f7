import numpy as np
import pytest

import autodiff as tf
from tests.compiler.programs import fed, loops, names, optimized
from tests.sample_graphs import name_sizes
from tests.samples import numbers

XS, W = numbers(5, 16), numbers(16, 20, low=-0.2, high=0.2)
PRODUCTS = {
    "row": lambda x, w: tf.matmul(x[None], w)[0],
    "transposed": lambda x, w: tf.matmul(tf.reshape(x, [1, 16]), tf.transpose(w), transpose_b=True)[
        0
    ],
    "column": lambda x, w: tf.matmul(w, x[:, None], transpose_a=True)[:, 0],
    "vector": lambda x, w: tf.linalg.matvec(tf.transpose(w), x),
}


def folded(product, xs, w):
    return tf.foldr(lambda h, x: tf.tanh(h + product(x, w)), xs, tf.zeros([20], tf.float64))


@pytest.mark.parametrize("length", [5, None])
@pytest.mark.parametrize("kind", PRODUCTS)
def test_a_product_with_a_scanned_row_leaves_the_loop(kind, length, monkeypatch):
    xs, w, expected = fed(length, 16), fed(16, 20), 0
    h = folded(PRODUCTS[kind], xs, w)
    assert "MatMul" not in names(loops(optimized(h)))
    for x in XS[::-1]:
        expected = np.tanh(expected + x @ W)
    name_sizes(monkeypatch, shared=False)
    np.testing.assert_allclose(tf.compile([xs, w], h, "numpy")(XS, W), expected)


def test_it_stays_where_the_loop_visits_few_rows():
    xs, w = fed(1000, 16), fed(16, 20)
    body = lambda i, h: (i + 1, h + tf.matmul(xs[i][None], w))  # noqa: E731
    _, h = tf.while_loop(lambda i, _: i < 3, body, (0, tf.zeros([1, 20], tf.float64)))
    assert "MatMul" in names(loops(optimized(h)))
