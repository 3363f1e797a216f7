import numpy as np

import autodiff as tf


def test_a_zero_of_multiply_no_nan_hides_x_but_keeps_its_own_slope(session):
    p, y = tf.placeholder(tf.float64, [3]), tf.placeholder(tf.float64, [3])
    product = tf.math.multiply_no_nan(tf.log(p), y)
    found = session.run([product, *tf.gradients(product, [p, y])], {p: [0, 1, np.e], y: [0, 2, 0]})
    np.testing.assert_allclose(found, [[0, 0, 0], [0, 2, 0], [-np.inf, 0, 1]])
