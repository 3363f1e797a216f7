"""A derivative that is zero is a tensor of zeros. None is only for what is not connected."""

import numpy as np
import pytest

import autodiff as tf

PIECEWISE_LINEAR = {
    "relu": tf.nn.relu,
    "relu6": tf.nn.relu6,
    "leaky_relu": tf.nn.leaky_relu,
    "abs": tf.abs,
    "maximum": lambda x: tf.maximum(x, 0),
    "clip": lambda x: tf.clip_by_value(x, 0, 1),
    "where": lambda x: tf.where(x > 0, x, 2 * x),
    "mask": lambda x: x * tf.cast(x > 0, x.dtype),
    "reduce_max": tf.reduce_max,
    "top_k": lambda x: tf.nn.top_k(x).values,
    "max_pool": lambda x: tf.nn.max_pool(tf.reshape(x, [1, 2, 1, 1]), [2, 1], 1, "VALID"),
    "map": lambda x: tf.map_fn(tf.nn.relu, x),
    "branch": lambda x: tf.cond(x[0] > 0, lambda: x, lambda: 2 * x),
}


@pytest.mark.parametrize("name", PIECEWISE_LINEAR)
def test_higher_derivatives_of_a_piecewise_linear_function_are_zeros(run, name):
    x = tf.placeholder(tf.float64, [2])
    first = tf.convert_to_tensor(tf.gradients(PIECEWISE_LINEAR[name](x), x)[0])
    (second,) = tf.gradients(first, x)
    found = run([second, *tf.gradients(second, x), *tf.jvp(first, x, [1.0, 1.0])], {x: [-1, 2]})
    np.testing.assert_array_equal(found, np.zeros((3, 2)))


def test_a_gradient_penalty_can_be_fetched_for_a_bias(run):
    x, weights, bias = (
        tf.constant([[1.0, -1.0]]),
        tf.Variable(np.eye(2, dtype="f")),
        tf.Variable([0.5, 0.5]),
    )
    unused = tf.Variable(1.0)
    (slope,) = tf.gradients(tf.nn.relu(x @ weights + bias), x)
    by_weights, by_bias, by_unused = tf.gradients(tf.square(slope), [weights, bias, unused])
    run(tf.global_variables_initializer())
    assert by_unused is None
    np.testing.assert_array_equal(run(by_weights), [[2, 0], [0, 0]])
    np.testing.assert_array_equal(run(by_bias), [0, 0])


def test_what_passes_no_gradient_is_still_not_connected():
    x = tf.placeholder(tf.float64, [None])
    linear = tf.gradients(3 * x, x)[0]
    frozen = tf.gradients(tf.where(tf.stop_gradient(x) > 0, x, 2 * x), x)[0]
    for y in (tf.cast(x > 0, x.dtype), tf.floor(x), linear, frozen):
        assert tf.gradients(y, x) == [None]


def test_a_clip_to_one_point_has_no_slope_and_moves_with_that_point(run):
    x, point = tf.placeholder(tf.float64, [3]), tf.constant(2, tf.float64)
    by_x, by_point = run(
        tf.gradients(tf.clip_by_value(x, point, point), [x, point]), {x: [1, 2, 3]}
    )
    assert (by_x.tolist(), by_point) == ([0, 0, 0], 3)
