import numpy as np
import pytest
import sympy

import autodiff as tf

SINGULAR = {
    "rounding_hides_it": np.arange(1.0, 10).reshape(3, 3) / 10,
    "rank_1": np.outer([1.0, 2, 3, 5], [1, -1, 2, 7]),
    "zero": np.zeros((3, 3)),
    "regular": np.array([[2.0, 1, 0], [1, -3, 1], [5, 0, 1]]),
}


@pytest.mark.parametrize("matrix", SINGULAR.values(), ids=SINGULAR)
def test_four_derivatives_along_a_curve_are_the_polynomials(run, matrix):
    slope, bend = np.random.default_rng(0).integers(-3, 4, (2, *matrix.shape)).astype(float)
    symbol, exact = sympy.Symbol("t"), lambda x: sympy.Matrix(x).applyfunc(sympy.Rational)
    curve = exact(matrix) + symbol * exact(slope) + symbol**2 * exact(bend)
    polynomial = sympy.Poly(curve.det(method="berkowitz"), symbol)
    t = tf.placeholder(tf.float64, [])
    derivatives = [tf.matrix_determinant(matrix + t * slope + t * t * bend)]
    for _ in range(4):
        derivatives += tf.gradients(derivatives[-1], t)
    want = [float(polynomial.nth(k) * sympy.factorial(k)) for k in range(5)]
    np.testing.assert_allclose(run(derivatives, {t: 0}), want, 1e-10, 1e-10)


def test_the_gradient_is_the_cofactors_also_where_the_determinant_underflows(run):
    x = tf.constant(np.array([SINGULAR["rounding_hides_it"], np.diag([1e-150, 1e-150, 1e-150])]))
    first, tiny = run(tf.gradients(tf.linalg.det(x), x)[0])
    np.testing.assert_allclose(first, -0.03 * np.outer([1, -2, 1], [1, -2, 1]), 1e-12)
    np.testing.assert_allclose(tiny, 1e-300 * np.eye(3), 1e-12)


def test_a_nan_matrix_spoils_only_its_own_results(run):
    x = tf.constant([[[np.nan, 1], [1, 1]], [[1, 2], [2, 4]]])
    y = tf.linalg.det(x)
    value, grad, (sign, log) = run([y, tf.gradients(y, x)[0], tf.linalg.slogdet(x)])
    np.testing.assert_array_equal([value, sign, log], [[np.nan, 0], [np.nan, 0], [np.nan, -np.inf]])
    np.testing.assert_allclose(grad, [np.full((2, 2), np.nan), [[4, -2], [-2, 1]]], 1e-6)


def test_the_gradient_of_the_logarithm_raises_at_a_singular_matrix(run):
    x = tf.ones([2, 2])
    with pytest.raises(tf.errors.InvalidArgumentError, match="singular"):
        run(tf.gradients(tf.linalg.logdet(x), x))


def test_the_name_of_logdet_leads_to_the_logarithm_and_not_to_the_sign(run):
    tf.linalg.logdet(np.diag([2.0, 4.0]), name="volume")
    assert run("volume:0") == pytest.approx(np.log(8))
