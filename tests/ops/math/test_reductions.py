import itertools

import numpy as np
import pytest

import autodiff as tf


def product_derivative(x, places):
    """A mixed partial derivative of a product: the other factors, or 0 if a place repeats."""
    return np.prod(np.delete(x, places)) * (len(set(places)) == len(places))


def test_a_product_has_three_right_derivatives_with_any_number_of_zeros(session):
    x = tf.placeholder(tf.float64, [4])
    directions = np.array([[1.0, 2.0, -1.0, 3.0], [2.0, 1.0, 5.0, -2.0]])
    first = tf.gradients(tf.reduce_prod(tf.reshape(x, [2, 2])), x)[0]
    second = tf.gradients(first, x, directions[0])[0]
    third = tf.gradients(second, x, directions[1])[0]
    for is_kept in itertools.product([0, 1], repeat=4):
        point = np.array([2.0, -3.0, 5.0, 7.0]) * is_kept
        for order, got in enumerate(session.run([first, second, third], {x: point}), 1):
            want = np.zeros((4,) * order)
            for places in np.ndindex(want.shape):
                want[places] = product_derivative(point, places)
            for direction in directions[: order - 1]:
                want = want @ direction
            np.testing.assert_array_equal(got, want)


def test_the_hessian_of_a_product_over_a_negative_axis_survives_a_zero(run):
    x = tf.placeholder(tf.float64, [3])
    (hessian,) = run(tf.hessians(tf.reduce_prod(x, -1), [x]), {x: [2.0, 0.0, 5.0]})
    np.testing.assert_array_equal(hessian, [[0, 5, 0], [5, 0, 2], [0, 2, 0]])


def test_the_gradient_of_a_product_that_underflows_keeps_its_digits(run):
    x = tf.constant([1e-200, 1e-200], tf.float64)
    np.testing.assert_array_equal(run(tf.gradients(tf.reduce_prod(x), x)[0]), [1e-200, 1e-200])


@pytest.mark.parametrize(
    "reduce", [tf.reduce_prod, tf.reduce_max, tf.reduce_logsumexp, tf.reduce_std, tf.norm]
)
def test_a_row_that_where_discards_gives_zero_at_two_orders(run, reduce):
    x = tf.placeholder(tf.float64, [2, 2])
    y = tf.where([True, False], reduce(x, axis=1), tf.zeros([2], tf.float64))
    first = tf.gradients(y * y, x)[0]
    for got in run([first, tf.gradients(first * first, x)[0]], {x: [[1, 2], [np.nan, np.inf]]}):
        assert np.isfinite(got).all()
        assert got[1].tolist() == [0, 0]


def test_tied_extremes_share_one_gradient(session):
    x = tf.placeholder(tf.float64, [4])
    gradient = tf.gradients(tf.reduce_max(x) + 10 * tf.reduce_min(x), x)[0]
    assert session.run(gradient, {x: [3, 1, 3, 2]}).tolist() == [0.5, 10, 0.5, 0]


def test_legacy_keywords_name_the_axis_and_keepdims(run):
    x = tf.constant([[1.0, 0.0], [2.0, 3.0]])
    assert run(tf.reduce_prod(x, reduction_indices=1, keep_dims=True)).tolist() == [[0], [6]]
    counts = run(tf.count_nonzero(input=x, reduction_indices=0, dtype=tf.float32))
    assert (counts.tolist(), counts.dtype) == ([2, 1], np.float32)
    with pytest.raises(ValueError, match="both 'input_tensor' and"):
        tf.count_nonzero(x, input=x)


@pytest.mark.parametrize(
    "reduce", [tf.reduce_prod, tf.reduce_logsumexp, tf.reduce_variance, tf.count_nonzero]
)
def test_a_bad_axis_is_named_while_building_or_else_in_the_run(run, reduce):
    with pytest.raises(ValueError, match="axis 2 is out of range for rank 2"):
        reduce(tf.ones([2, 2]), 2)
    with pytest.raises(ValueError, match="one axis twice"):
        reduce(tf.ones([2, 2]), [0, -2])
    x = tf.placeholder(tf.float32)
    with pytest.raises(tf.errors.InvalidArgumentError, match="axis 2 is out of range"):
        run(reduce(x, 2), {x: np.ones((2, 2))})


def test_float16_sums_over_a_leading_axis_keep_growing(run):
    x, bias = tf.ones([3000, 2], tf.float16), tf.ones([2], tf.float16)
    grads = [tf.gradients(y, bias)[0] for y in (x + bias, tf.nn.bias_add(x, bias))]
    for total in run([tf.reduce_sum(x, 0), *grads]):
        np.testing.assert_array_equal(total, np.float16([3000, 3000]), strict=True)


def test_all_and_any_take_an_empty_list(run):
    assert run([tf.reduce_all([]), tf.reduce_any([])]) == [True, False]


def test_a_name_in_the_place_of_keepdims_is_refused():
    with pytest.raises(TypeError, match="keepdims must be a bool"):
        tf.reduce_sum([[1, 2]], 0, "total")
