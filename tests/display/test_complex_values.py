"""Pictures show both parts of a complex number."""

import autodiff as tf


def test_a_picture_has_whole_values_and_gradients():
    z = tf.placeholder(tf.complex128, [3], name="z")
    y = tf.reduce_sum(tf.real(z * (2 - 3j)), name="y")
    feeds = {z: [1.234e-5 + 5.678e-6j, 2j, -1.111 - 2.222j]}
    steps = tf.backprop_steps(y, [z], feeds)
    for picture in tf.draw(y, feeds), steps.picture(0):
        assert "[(1.234e-05+5.678e-06j) 2j (-1.111-2.222j)]" in picture.svg
    assert "z.grad += [(2+3j) (2+3j) (2+3j)]" in str(steps[-1])
    assert "z * (2-3j)" in tf.draw(y).svg
