import numpy as np
import pytest
import sympy

import autodiff as tf


@pytest.mark.parametrize("exclusive", [False, True])
@pytest.mark.parametrize("reverse", [False, True])
def test_cumprod_has_four_right_derivatives_at_zeros(run, exclusive, reverse):
    symbols = sympy.symbols("x:5")
    weights, direction = [1, -2, 3, 5, 2], [2, 1, -1, 3, 1]
    factors = [
        symbols[k + exclusive :] if reverse else symbols[: k + 1 - exclusive] for k in range(5)
    ]
    exact = sum(w * sympy.prod(part) for w, part in zip(weights, factors, strict=True))
    x = tf.placeholder(tf.float64, [None])
    y = tf.cumprod(x, 0, exclusive, reverse) * weights
    for _ in range(4):
        gradient, slopes = tf.gradients(y, x)[0], [sympy.diff(exact, s) for s in symbols]
        for point in [[2, 0, 3, 4, -1], [0, 5, 0, 2, 0], [0] * 5]:
            want = [int(slope.subs(zip(symbols, point, strict=True))) for slope in slopes]
            assert run(gradient, {x: point}).tolist() == want
        y, exact = gradient * direction, np.dot(slopes, direction)


def test_huge_factors_past_the_last_used_product_do_not_overflow_the_gradient(session):
    x = tf.placeholder(tf.float64, [6])
    gradient = tf.gradients(tf.cumprod(x)[1], x)[0]
    got = session.run(gradient, {x: [1e-200, 1e-100, 1e200, 1e200, 1e200, 1.0]})
    assert got.tolist() == [1e-100, 1e-200, 0, 0, 0, 0]


def test_an_exclusive_sum_is_not_found_by_subtracting(session):
    x = tf.placeholder(tf.float32, [3])
    assert session.run(tf.cumsum(x, exclusive=True), {x: [1, 1e30, 1]})[1] == 1


def test_elements_that_only_discarded_sums_use_get_zero(run):
    x = tf.placeholder(tf.float64, [3])
    y = tf.where_v2([True, False, False], tf.cumsum(tf.sqrt(x)), 0)
    assert run(tf.gradients(y, x)[0], {x: [4, -1, 0]}).tolist() == [0.25, 0, 0]


def test_a_product_that_where_leaves_out_adds_no_nan_at_any_order(run):
    x = tf.placeholder(tf.float64, [2, 3])
    y = tf.where_v2([True, False], tf.reduce_prod(tf.sqrt(x), 1), 0)
    for _ in range(3):
        (y,) = tf.gradients(y * y, x)
        at_nan, elsewhere = (run(y, {x: [[1, 2, 3], row]}) for row in ([-1, 0, 2], [4, 5, 6]))
        assert at_nan.tolist() == [elsewhere[0].tolist(), [0, 0, 0]]


def test_a_long_float16_sum_keeps_growing(run):
    assert run(tf.cumsum(tf.ones([4096], tf.float16)))[-1] == 4096


def test_a_float32_sum_keeps_terms_that_are_small_beside_it(session):
    x = tf.placeholder(tf.float32, [5])
    assert session.run(tf.cumsum(x), {x: [2**24, 1, 1, 1, 1]})[-1] == 2**24 + 4


def test_the_op_has_tensorflows_type_and_attributes():
    op = tf.cumsum([1.0], reverse=True).op
    assert (op.type, op.get_attr("exclusive"), op.get_attr("reverse")) == ("Cumsum", False, True)


@pytest.mark.parametrize(
    ("x", "axis", "error", "cause"),
    [
        ([1.0], 1, ValueError, "axis 1 is out of range"),
        (1.0, 0, ValueError, "out of range for rank 0"),
        ([[1.0]], [0, 1], ValueError, "one axis"),
        ([True], 0, TypeError, "bool"),
    ],
)
def test_bad_arguments_raise_while_building(x, axis, error, cause):
    with pytest.raises(error, match=cause):
        tf.cumsum(x, axis)


@pytest.mark.parametrize("fed", [2, [0, 1]])
def test_a_bad_fed_axis_raises_in_the_run(run, fed):
    axis = tf.placeholder(tf.int32)
    with pytest.raises(tf.errors.InvalidArgumentError):
        run(tf.cumprod(tf.ones([2, 2]), axis), {axis: fed})
