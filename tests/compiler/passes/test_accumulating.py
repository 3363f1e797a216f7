import numpy as np
import pytest

import autodiff as tf
from autodiff.compiler.passes.accumulating import batch_thin_products
from tests.compiler.programs import after, fed, names, only_loop, three_times


def is_batched(fetches):
    """Whether the loop has got the branch that empties its rooms, and no other product."""
    body = only_loop(after(batch_thin_products, of=fetches)).body
    has_branch = any(node.blocks for node in body.nodes)
    assert has_branch != ("MatMul" in names(node for node in body.nodes if not node.blocks))
    return has_branch


@pytest.mark.parametrize("flips", [(False, False), (True, True)])
def test_thin_products_are_added_in_batches_for_any_trip_count(session, flips):
    count, us = fed(dtype=tf.int32), fed(70, 40, 2)

    def step(i, total):
        u, v = us[i], tf.transpose(us[i, :33] + 1)
        thin = tf.matmul(*(tf.transpose(x) if flips[0] else x for x in (u, v)), *flips)
        return i + 1, tf.matmul(u[:, :1], v[:1]) + (total + thin)

    _, total = tf.while_loop(lambda i, _: i < count, step, (0, tf.ones([40, 33], tf.float64)))
    assert is_batched(total)
    values = np.random.default_rng(0).integers(-3, 4, (70, 40, 2))
    for trips in (0, 5, 32, 70):
        want = 1 + np.einsum("tik,tjk,k", values[:trips], values[:trips, :33] + 1, [2, 1])
        np.testing.assert_array_equal(session.run(total, {count: trips, us: values}), want)


def test_a_thin_product_is_batched_through_a_reshape_and_a_widening(session):
    us = fed(40, 32, dtype=tf.float32)

    def step(i, total):
        outer = tf.matmul(us[i][:, None], us[i][None])
        return i + 1, total + tf.cast(tf.reshape(outer, [4, 8, 32]), tf.float64)

    _, total = tf.while_loop(lambda i, _: i < 40, step, (0, tf.zeros([4, 8, 32], tf.float64)))
    assert is_batched(total)
    rows = np.random.default_rng(0).integers(-9, 9, (40, 32))
    assert np.array_equal(session.run(total, {us: rows}), (rows.T @ rows).reshape(4, 8, 32))


def factors(dtype=tf.float64, side=32, depth=1, batch=()):
    return fed(*batch, side, depth, dtype=dtype), fed(*batch, depth, side, dtype=dtype)


@pytest.mark.parametrize(
    ("product", "total", "batched"),
    [
        ({}, (32, 32), True),
        ({"dtype": tf.int32}, (32, 32), False),
        ({"side": 8}, (8, 8), False),
        ({"depth": 9}, (32, 32), False),
        ({"depth": None}, (32, 32), False),
        ({"batch": (32,)}, (32, 32, 32), False),
        ({}, (2, 32, 32), False),
    ],
)
def test_only_large_thin_float_matrices_of_the_totals_shape_are_batched(product, total, batched):
    a, b = factors(**product)
    start = fed(*total, dtype=a.dtype)
    assert is_batched(three_times(lambda total: (total + a @ b,), start)) == batched


@pytest.mark.parametrize(("narrow", "other"), [(tf.float32, tf.int32), (tf.float16, tf.float64)])
def test_no_other_cast_moves_past_the_sum(narrow, other):
    a, b = factors(narrow)
    start = fed(32, 32, dtype=other)
    assert not is_batched(three_times(lambda total: (total + tf.cast(a @ b, other),), start))


def looked_at(total, other, product, outside):
    return total + product, other + total[0, 0]


def partly_looked_at(total, other, product, outside):
    following = total + product
    return following, other + following[0, 0]


def replaced(total, other, product, outside):
    return product, other + total[0, 0]


def with_another_term(total, other, product, outside):
    return total + product + tf.reshape(outside, [32, 32]), other


@pytest.mark.parametrize("step", [looked_at, partly_looked_at, replaced, with_another_term])
def test_a_total_that_is_more_than_a_sum_of_products_is_kept_up_to_date(step):
    (a, b), outside = factors(), fed(1024)
    assert not is_batched(three_times(lambda *s: step(*s, a @ b, outside), fed(32, 32), fed()))


def test_a_total_of_unknown_shape_is_not_batched():
    (a, b), shape = factors(), fed(2, dtype=tf.int32)
    assert not is_batched(three_times(lambda t: (t + tf.reshape(a @ b, shape),), fed(None, None)))
