import numpy as np
import pytest
import sympy

import autodiff as tf

X = sympy.Symbol("x", real=True)
THIRD = sympy.Rational(1, 3)


def check(expression, point, run):
    x = tf.constant(point, tf.float64)
    want = float(expression.subs(X, sympy.Float(point, 40)).n(40))
    np.testing.assert_allclose(run(tf.from_sympy(expression, {X: x})), want, 1e-12)


@pytest.mark.parametrize(
    "expression",
    [
        *(kind(n, X) for kind in (sympy.besseli, sympy.besselj) for n in (0, 1)),
        *(kind(n, X) for kind in (sympy.besselk, sympy.bessely) for n in (0, 1)),
        *(kind(X) for kind in (sympy.Ei, sympy.erfi, sympy.erfinv)),
        *(kind(THIRD, X) for kind in (sympy.lowergamma, sympy.uppergamma)),
        sympy.zeta(1 + X),
        sympy.zeta(1 + X, X),
        sympy.betainc_regularized(X, 2, 0, X),
    ],
    ids=str,
)
def test_a_special_function_becomes_its_op(expression, run):
    check(expression, 0.4, run)


def test_erfcinv_inverts_erfc(run):
    y = tf.from_sympy(sympy.erfcinv(X), {X: tf.constant(1e-30, tf.float64)})
    np.testing.assert_allclose(run(tf.erfc(y)), 1e-30, 1e-13)


@pytest.mark.parametrize(
    "function",
    [
        tf.math.erfcx,
        tf.math.log_ndtr,
        lambda x: tf.math.log_ndtr(-x),
        tf.math.special.dawsn,
        tf.math.bessel_i1e,
        tf.math.special.bessel_k0e,
        lambda x: tf.igamma(x, x),
        lambda x: tf.igammac(x, x),
    ],
)
def test_a_formula_comes_back_as_the_op_whose_factors_would_overflow(function, run):
    x = tf.placeholder(tf.float64, [], name="x")
    y = function(x)
    again = tf.from_sympy(tf.to_sympy(y), {tf.to_sympy(x): x})
    np.testing.assert_allclose(*run([again, y], {x: 900.0}), 1e-13, equal_nan=False)
