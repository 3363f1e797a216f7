import numpy as np
import pytest

import autodiff as tf


def test_l2_normalize_is_linear_around_zero(session):
    x = tf.placeholder(tf.float64, [2])
    fetches = [tf.nn.l2_normalize(x)]
    for _ in range(3):
        fetches += tf.gradients(fetches[-1] * [1, 2], x)
    for point in np.array([[0, 0], [1e-200, -1e-9]]):
        want = [1e6 * point, [1e6, 2e6], [0, 0], [0, 0]]
        np.testing.assert_allclose(session.run(fetches, {x: point}), want, rtol=1e-14)


@pytest.mark.parametrize(("scale", "epsilon"), [(1e200, 1e-12), (1e-200, 0), (1, 1e-12)])
def test_l2_normalize_neither_overflows_nor_underflows(run, scale, epsilon):
    x = tf.constant([3 * scale, 4 * scale], tf.float64)
    y = tf.nn.l2_normalize(x, 0, epsilon)
    got = run([y, tf.gradients(y[0], x)[0] * scale])
    np.testing.assert_allclose(got, [[0.6, 0.8], [16 / 125, -12 / 125]], rtol=1e-14)


def test_l2_normalize_keeps_the_small_slope_of_a_dominant_element(run):
    x = tf.constant([1, 1e-10], tf.float64)
    np.testing.assert_allclose(run(tf.gradients(tf.nn.l2_normalize(x)[0], x)[0]), [1e-20, -1e-10])


def test_the_variance_has_the_right_hessian_and_ignores_a_large_offset(run):
    x = tf.constant(1e9 + np.array([0.0, 1.0, 2.0]))
    _, variance = tf.nn.moments(x, [0], shift=5.0)
    np.testing.assert_allclose(run(variance), 2 / 3, rtol=1e-15)
    np.testing.assert_allclose(run(tf.hessians(variance, x)[0]), 2 / 3 * (np.eye(3) - 1 / 3))


def test_float16_is_normalized_in_float32(run):
    x = tf.constant([-300, 300], tf.float16)
    y = tf.nn.batch_normalization(x, tf.constant(0.0), tf.constant(9e4), None, None, 0)
    assert y.dtype == tf.float16
    assert run(y).tolist() == [-1, 1]
    assert run(tf.nn.l2_normalize(tf.zeros([1], tf.float16))).tolist() == [0]


def test_lrn_refuses_a_negative_radius_and_a_wrong_rank():
    with pytest.raises(ValueError, match="depth_radius"):
        tf.nn.lrn(tf.ones([1, 1, 1, 1]), -1)
    with pytest.raises(ValueError, match="rank 4"):
        tf.nn.lrn(tf.ones([1, 1, 1]))
