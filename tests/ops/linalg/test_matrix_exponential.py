import numpy as np
import pytest
from scipy.linalg import expm, expm_frechet

import autodiff as tf
from tests.samples import complex_numbers, numbers


def test_derivatives_at_zero_are_the_powers_of_the_direction(run):
    direction, weights = numbers(3, 3), numbers(3, 3, seed=1)
    t = tf.placeholder(tf.float64, [])
    derivatives = [tf.reduce_sum(tf.linalg.expm(t * direction) * weights)]
    for _ in range(3):
        derivatives += tf.gradients(derivatives[-1], t)
    want = [np.sum(np.linalg.matrix_power(direction, k) * weights) for k in range(4)]
    np.testing.assert_allclose(run(derivatives, {t: 0}), want, 1e-12)


@pytest.mark.parametrize("scale", [0, 1e-200, 1e200])
def test_the_size_of_the_cotangent_costs_no_digits(run, scale):
    a, weights = numbers(3, 3), numbers(3, 3, seed=1)
    x = tf.constant(a)
    (grad,) = run(tf.gradients(tf.linalg.expm(x) * (scale * weights), x))
    np.testing.assert_allclose(grad, scale * expm_frechet(a.T, weights)[1], 1e-11)


def test_a_matrix_that_is_not_finite_spoils_only_its_own_result(run):
    got = run(tf.linalg.expm(np.array([[[np.inf, 0], [0, 1]], numbers(2, 2)])))
    np.testing.assert_allclose(got, [np.full((2, 2), np.nan), expm(numbers(2, 2))], 1e-13)


@pytest.mark.parametrize("scale", [0, 1e-100, 1e100])
def test_the_size_of_a_direction_costs_a_second_derivative_no_digits(run, scale):
    """Along itself, a matrix has the derivatives a exp(a), a² exp(a) and so on."""
    a = complex_numbers(3, 3)
    x = tf.constant(a)
    (first,) = tf.jvp([tf.linalg.expm(x)], [x], [scale * a])
    (second,) = run(tf.jvp([first], [x], [a]))
    np.testing.assert_allclose(second, scale * a @ a @ expm(a), 1e-11)
