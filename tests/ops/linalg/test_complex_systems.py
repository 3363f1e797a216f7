"""What the complex twins of the sample rows do not reach."""

import numpy as np
import pytest

import autodiff as tf
from tests.samples import complex_numbers


@pytest.mark.parametrize("size", [3, pytest.param(150, marks=pytest.mark.full)])
def test_cholesky_reads_only_the_lower_triangle_and_the_real_diagonal(session, size):
    factor = np.tril(complex_numbers(size, size), -1) / size + 2 * np.eye(size)
    spoiled = np.where(np.tri(size), factor @ factor.conj().T, np.nan)
    spoiled.imag[np.diag_indices(size)] = np.nan
    x = tf.placeholder(tf.complex128, [size, size])
    y = tf.cholesky(x)
    value, (grad,) = session.run([y, tf.gradients(tf.imag(y) + tf.real(y), x)], {x: spoiled})
    np.testing.assert_allclose(value, factor, atol=1e-14)
    assert np.isfinite(grad).all() and not np.triu(grad, 1).any() and not grad.diagonal().imag.any()


def test_a_singular_matrix_raises_or_is_reported(run):
    matrices = tf.constant([[[1, 1j], [-1j, 1]], [[2, 1j], [-1j, 1]]], tf.complex128)
    rhs = np.ones((2, 1), complex)
    for y in tf.linalg.inv(matrices), tf.linalg.solve(matrices, rhs), tf.cholesky(matrices):
        with pytest.raises(tf.errors.InvalidArgumentError):
            run(y)
    for y, succeeded in tf.linalg.try_solve(matrices, rhs), tf.linalg.try_cholesky(matrices):
        (grad,) = run(tf.gradients(tf.real(y[1]), matrices))
        assert run(succeeded).tolist() == [False, True] and not grad[0].any() and grad[1].any()
    assert [part[0] for part in run(tf.linalg.slogdet(matrices))] == [0, -np.inf]


def test_the_determinant_has_three_orders_at_zero(run):
    direction = complex_numbers(3, 3)
    t = tf.placeholder(tf.float64, [])
    derivatives = [tf.imag(tf.linalg.det(tf.cast(t, tf.complex128) * direction))]
    for _ in range(3):
        derivatives += tf.gradients(derivatives[-1], t)
    want = [0, 0, 0, 6 * np.linalg.det(direction).imag]
    np.testing.assert_allclose(run(derivatives, {t: 0}), want, 1e-13)


@pytest.mark.parametrize(
    ("dtype", "scale"), [(np.complex64, 1e30), (np.complex64, 1e-30), (np.complex128, 1e300)]
)
def test_a_norm_neither_overflows_nor_underflows(run, dtype, scale):
    direction = np.array([0.6j, 0, 0.48 - 0.64j], dtype)
    x = tf.constant(direction * scale)
    length, (grad,) = run([tf.norm(x), tf.gradients(tf.real(tf.norm(x)), x)])
    assert length.dtype == dtype
    np.testing.assert_allclose(length, scale, 1e-6)
    np.testing.assert_allclose(grad, direction, 1e-6)
    np.testing.assert_allclose(run(tf.clip_by_norm(x, scale / 2)), direction * scale / 2, 1e-6)


def test_a_norm_is_infinite_at_infinity_and_flat_at_the_origin(run):
    x = tf.constant([[complex(np.inf, 1), 1j], [0, 0]])
    for ord in 1, 1.5, 2, 3, 4, np.inf:
        y = tf.real(tf.norm(x, ord, 1))
        value, (grad,) = run([y, tf.gradients(y[1], x)])
        assert value.tolist() == [np.inf, 0] and not grad.any()
