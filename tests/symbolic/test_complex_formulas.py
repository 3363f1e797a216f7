"""Complex numbers to and from SymPy, whose own evaluation is the reference."""

import numpy as np
import pytest
import sympy
from sympy import I

import autodiff as tf

Z, X = sympy.Symbol("z", complex=True), sympy.Symbol("x", real=True)
POINTS = [0.3 - 0.4j, -1.5 + 2j, -0.2 - 4j]


def value(tensor):
    return tf.Session(backend="numpy").run(tensor)


def test_a_complex_tensor_has_complex_symbols_and_exact_constants():
    z, x = tf.placeholder(tf.complex64, [], "z"), tf.placeholder(tf.float32, [], "x")
    formulas = tf.to_sympy([(0.1 + 2j) * z, tf.complex(x, 1.0), tf.sqrt(z * z), tf.log(tf.exp(z))])
    assert formulas[:2] == [(sympy.Rational(1, 10) + 2 * I) * Z, X + I]
    assert formulas[2:] == [sympy.sqrt(Z**2), sympy.log(sympy.exp(Z))]
    parts = tf.to_sympy([f(z) for f in (tf.real, tf.imag, tf.conj, tf.abs, tf.angle)])
    assert parts == [f(Z) for f in (sympy.re, sympy.im, sympy.conjugate, sympy.Abs, sympy.arg)]
    assert tf.to_sympy(z * z, {z: 1 + 1j}) == (1 + I) ** 2


def test_the_parts_of_a_long_formula_are_not_multiplied_out():
    z = w = tf.placeholder(tf.complex128, [], "z")
    for _ in range(4):
        w = w * w * w + z
    assert tf.to_sympy(tf.real(w)).args == (tf.to_sympy(w),)


def test_the_formula_of_a_gradient_has_the_conjugate_of_the_slope():
    z = tf.placeholder(tf.complex128, [], "z")
    assert tf.to_sympy(tf.gradients(tf.real(tf.sin(z)), z)[0]) == sympy.cos(Z.conjugate())


@pytest.mark.parametrize(
    "expression",
    [
        sympy.exp(I * X) * Z**3 / (2 + Z),
        sympy.re(Z) * sympy.im(Z) + sympy.arg(Z) - sympy.Abs(Z),
        Z.conjugate() * sympy.sign(Z) + sympy.arg(X),
        sympy.log(1 + sympy.exp(Z)) + 1 / (1 + sympy.exp(Z)) + sympy.log(1 + Z),
        sympy.sech(Z) + 2 * sympy.csch(Z) + 3 * sympy.acot(Z) + sympy.sinc(Z),
        sympy.asec(Z) + 2 * sympy.asech(Z) + 3 * sympy.acsch(Z) + sympy.acoth(Z),
        sympy.sqrt(Z) + 2**Z + X**Z + sympy.asin(2),
        sympy.Piecewise((Z, sympy.re(Z) < X), (X, True)),
        I * sympy.gamma(X + 200) / sympy.gamma(X + 199) * sympy.exp(Z),
        sympy.log(Z * sympy.gamma(X)) + sympy.gamma(sympy.Abs(Z)),
        sympy.Matrix([[1, Z], [X, I]]),
    ],
    ids=str,
)
def test_a_tensor_has_sympys_values(expression):
    found = value(tf.from_sympy(expression, {Z: tf.constant(POINTS), X: -0.75}))
    for k, point in enumerate(POINTS):
        wanted = expression.subs({Z: point, X: -0.75}).evalf()
        np.testing.assert_allclose(found[..., k], np.array(wanted).astype(complex), rtol=1e-11)


def test_a_result_is_complex_only_if_it_needs_to_be_or_is_asked_to_be():
    tensors = {Z: tf.constant(1j, tf.complex64), X: tf.constant(-4.0)}
    results = tf.from_sympy([sympy.Abs(Z) ** 2, I * X, sympy.sqrt(X)], tensors)
    assert [y.dtype for y in results] == [tf.float32, tf.complex64, tf.float32]
    assert value(tf.from_sympy([sympy.sqrt(X), X], tensors, tf.complex128)) == [2j, -4]
    with pytest.raises(ValueError, match="not a real number"):
        tf.from_sympy(X + Z, tensors, tf.float32)
