import pytest

import autodiff as tf


def test_the_derivatives_are_the_identitys_in_both_modes_and_at_the_second_order(session):
    x = tf.placeholder(tf.float64, [])
    y = tf.grad_pass_through(tf.round)(x) ** 3
    (slope,) = tf.gradients(y, x)
    found = session.run([y, slope, *tf.jvp(y, x, 1.0), *tf.gradients(slope, x)], {x: 1.7})
    assert found == [8, 12, 12, 12]


def test_a_write_passes_the_gradient_on_and_what_else_is_used_gets_none(run):
    x, v = tf.constant(3.0), tf.Variable(0.0)
    y = tf.grad_pass_through(lambda value, scale: v.assign(value * scale * x))(x * x, scale=2.0)
    to_x, to_v = tf.gradients(y, [x, v])
    run(v.initializer)
    assert (run([y, to_x]), run(v), to_v) == ([54, 6], 54, None)


def test_each_argument_needs_a_result():
    with pytest.raises(ValueError, match="one result for each argument"):
        tf.grad_pass_through(tf.add)(1.0, 2.0)
