"""Factorisations that report failure as a value."""

import numpy as np

import autodiff as tf


def test_a_matrix_that_fails_spoils_no_other_and_no_gradient(session):
    scale = tf.placeholder(tf.float64, [])
    signs = np.array([[1, 1], [1, -1], [0, 1], [np.nan, 1]])
    matrices = tf.constant(np.stack([np.diag(row) for row in signs])) + (scale - 1) * np.diag(
        [0, 1]
    )
    factor, is_definite = tf.linalg.try_cholesky(matrices)
    solution, is_regular = tf.linalg.try_solve(matrices, np.ones((2, 1)))
    kept = [tf.boolean_mask(factor, is_definite), tf.boolean_mask(solution, is_regular)]
    slopes = [tf.gradients(y, scale)[0] for y in kept]
    got = session.run([factor, is_definite, solution, is_regular, *slopes], {scale: 1})
    assert (got[1].tolist(), got[3].tolist()) == ([1, 0, 0, 0], [1, 1, 0, 0])
    assert np.isnan(got[0][1:]).all() and np.isnan(got[2][2:]).all()
    np.testing.assert_allclose(got[0][0], np.eye(2))
    np.testing.assert_allclose(got[2][:2, :, 0], [[1, 1], [1, -1]])
    np.testing.assert_allclose(got[4:], [0.5, -2])


def test_a_line_search_steps_back_until_its_matrix_is_definite(session):
    def is_indefinite(step):
        return ~tf.linalg.try_cholesky(tf.eye(2) - step * [[5.0, 0], [0, 1]]).succeeded

    assert session.run(tf.while_loop(is_indefinite, lambda step: step / 2, [1.0])) == 0.125
