import numpy as np
import pytest

import autodiff as tf
from tests.samples import numbers
from tests.samples.linalg.matrices import well_conditioned

ONES = np.ones((2, 1))


@pytest.mark.parametrize(
    ("build", "matrix", "message"),
    [
        (tf.matrix_inverse, [[1, 2], [2, 4]], "singular"),
        (tf.matrix_inverse, [[1, 2], [2, np.nan]], "NaN"),
        (lambda x: tf.matrix_solve(x, ONES), [[1, 2], [2, 4]], "singular"),
        (lambda x: tf.matrix_triangular_solve(x, ONES), [[1, 2], [2, 0]], "zero on its diagonal"),
        (lambda x: tf.matrix_solve_ls(x, ONES), [[1, 0], [2, 0]], "fast=False"),
        (tf.cholesky, [[1, 2], [2, 1]], "not positive definite"),
        (tf.cholesky, [[1, 0], [np.nan, 1]], "not positive definite"),
        (tf.self_adjoint_eig, [[1, 0], [np.nan, 1]], "NaN"),
    ],
)
def test_one_bad_matrix_in_a_batch_raises(session, build, matrix, message):
    x = tf.placeholder(tf.float64, [None, 2, 2])
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        session.run(build(x), {x: [np.eye(2), matrix]})


def test_a_singular_constant_raises_only_in_a_run_that_inverts_it(run):
    is_taken, zeros = tf.placeholder(tf.bool, []), tf.zeros([2, 2])
    y = tf.cond(is_taken, lambda: tf.matrix_inverse(zeros), lambda: zeros)
    assert not run(y, {is_taken: False}).any()
    with pytest.raises(tf.errors.InvalidArgumentError, match="singular"):
        run(y, {is_taken: True})


@pytest.mark.parametrize(("size", "columns"), [(3, 2), (40, 1), (40, 2)])
@pytest.mark.parametrize("lower", [True, False])
@pytest.mark.parametrize("adjoint", [True, False])
def test_a_triangular_solve_never_reads_the_other_triangle(run, size, columns, lower, adjoint):
    is_read = np.tri(size, dtype=bool) if lower else np.tri(size, dtype=bool).T
    triangle, b = well_conditioned(2, 1, size, size) * is_read, numbers(3, size, columns)
    x = tf.constant(np.where(is_read, triangle, np.nan))
    y = tf.matrix_triangular_solve(x, b, lower, adjoint)
    got, (grad,) = run([y, tf.gradients(y, x)])
    np.testing.assert_allclose((triangle.mT if adjoint else triangle) @ got - b, 0, atol=1e-11)
    np.testing.assert_array_equal(run(y, {x: np.where(is_read, triangle, 7)}), got)
    assert np.isfinite(grad).all() and not grad[..., ~is_read].any()


@pytest.mark.parametrize("shape", [(4, 3), (3, 4), (3, 3)])
def test_least_squares_below_full_rank_has_a_gradient_for_the_right_side_only(run, shape):
    matrix, rhs = numbers(shape[0], 2) @ numbers(2, shape[1], seed=1), numbers(shape[0], 1)
    a, b, inverse = tf.constant(matrix), tf.constant(rhs), np.linalg.pinv(matrix, 1e-10)
    x = tf.matrix_solve_ls(a, b, fast=False)
    to_a, to_b = tf.gradients(x * x / 2, [a, b])
    x, to_a, to_b, (second,) = run([x, to_a, to_b, tf.gradients(to_b, b)])
    np.testing.assert_allclose(x, inverse @ rhs, 1e-10)
    np.testing.assert_allclose(to_b, inverse.T @ x, 1e-10)
    np.testing.assert_allclose(second, inverse.T @ inverse.sum(1, keepdims=True), 1e-10)
    assert np.isnan(to_a).all()


@pytest.mark.parametrize("fast", [True, False])
def test_a_regularizer_makes_least_squares_smooth_at_the_zero_matrix(run, fast):
    a, b = tf.zeros([3, 2], tf.float64), numbers(3, 1)
    (grad,) = run(tf.gradients(tf.matrix_solve_ls(a, b, 0.5, fast), a))
    np.testing.assert_allclose(grad, np.tile(2 * b, 2), 1e-14)  # Near 0, x is aᵀ b / 0.5.


@pytest.mark.parametrize("fast", [True, False])
@pytest.mark.parametrize("shape", [(3, 2), (2, 3)])
def test_the_regularizer_has_a_gradient_at_zero(run, shape, fast):
    a, b, penalty = well_conditioned(*shape), numbers(shape[0], 1), tf.constant(0.0)
    (grad,) = run(tf.gradients(tf.matrix_solve_ls(a, b, penalty, fast), penalty))
    inverse = np.linalg.pinv(a)
    np.testing.assert_allclose(grad, -np.sum(inverse @ inverse.T @ inverse @ b), 1e-6)


def test_a_float32_fit_to_many_rows_keeps_its_small_singular_value(run):
    a = (numbers(20000, 2) * [1, 1e-4]).astype(np.float32)
    np.testing.assert_allclose(run(tf.matrix_solve_ls(a, a @ [[0], [1]], fast=False))[1], 1, 1e-4)


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda x: tf.matrix_inverse(x), ValueError, "square"),
        (lambda x: tf.matrix_inverse(x[0]), ValueError, "rank 2 or more"),
        (lambda x: tf.matrix_inverse([[1]]), TypeError, "int32"),
        (lambda x: tf.matrix_solve(tf.eye(3), x), ValueError, "right-hand side"),
        (lambda x: tf.matrix_solve(tf.eye(2), tf.cast(x, tf.float64)), TypeError, "differ"),
        (lambda x: tf.matrix_solve_ls(x, tf.eye(3)), ValueError, "right-hand side"),
        (lambda x: tf.matrix_solve_ls(x, x, [1.0, 2.0]), ValueError, "l2_regularizer"),
    ],
)
def test_bad_input_raises_at_once(build, error, message):
    with pytest.raises(error, match=message):
        build(tf.zeros([2, 3]))
