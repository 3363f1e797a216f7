import numpy as np
import pytest

import autodiff as tf

MASK = np.array([[0.0, -np.inf, 0.0], [-np.inf] * 3])


def test_a_masked_row_drops_out_of_the_gradient_and_the_hessian(session):
    x = tf.placeholder(tf.float64, [3])
    y = tf.reduce_logsumexp(tf.reduce_logsumexp(x + MASK, axis=1))
    got = session.run([tf.gradients(y, x)[0], tf.hessians(y, x)[0]], {x: [0, 1, np.log(3)]})
    p = np.array([0.25, 0, 0.75])
    np.testing.assert_allclose(got[0], p, 1e-14)
    np.testing.assert_allclose(got[1], np.diag(p) - np.outer(p, p), 1e-14)


def test_a_masked_row_has_zero_derivatives_whatever_its_cotangent(run):
    x = tf.placeholder(tf.float64, [2, 3])
    y = tf.square(tf.reduce_logsumexp(x, 1))
    for _ in range(3):
        gradient = tf.gradients(y, x)[0]
        got = run(gradient, {x: MASK})
        assert np.isfinite(got).all()
        assert not got[np.isinf(MASK)].any()
        y = gradient * [1, 2, 4]


def test_small_terms_are_not_rounded_away(session):
    x = tf.placeholder(tf.float64, [2])
    got = session.run(tf.reduce_logsumexp(x), {x: [0.0, -50.0]})
    np.testing.assert_allclose(got, np.exp(-50), 1e-14)


def test_the_gradient_keeps_its_digits_at_large_arguments(run):
    x = tf.constant([1e8, 1e8, -1e8])
    assert run(tf.gradients(tf.reduce_logsumexp(x), x)[0]).tolist() == [0.5, 0.5, 0]


def test_a_long_float16_row_does_not_overflow(run):
    got = run(tf.reduce_logsumexp(tf.zeros([100_000], tf.float16)))
    assert (got, got.dtype) == (np.float16(np.log(100_000)), np.float16)


def test_integers_are_refused():
    with pytest.raises(TypeError, match="int32 is not among"):
        tf.reduce_logsumexp([1, 2])
