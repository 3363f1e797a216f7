import numpy as np
import pytest
import sympy

import autodiff as tf

X = sympy.Symbol("x", real=True)
SCALE = sympy.Float("1.0507009873554804934193349852946", 30)
ALPHA = sympy.Float("1.6732632423543772848170429916717", 30)

SIDES = {
    "softplus": (sympy.log(1 + sympy.exp(X)),) * 2,
    "elu": (sympy.exp(X) - 1, X),
    "selu": (SCALE * ALPHA * (sympy.exp(X) - 1), SCALE * X),
    "softsign": (X / (1 - X), X / (1 + X)),
}


def derivatives(function, x, count=3):
    results = [function(x)]
    for _ in range(count):
        results += tf.gradients(results[-1], x, unconnected_gradients="zero")
    return results


def exact(formula, order, point):
    return float(formula.diff(X, order).subs(X, sympy.Float(point, 700)))


@pytest.mark.parametrize("name", SIDES)
def test_three_derivatives_keep_their_digits_for_large_and_tiny_arguments(session, name):
    points = [-700.0, -40.0, -1e-20, 1e-20, 40.0, 700.0]
    x = tf.placeholder(tf.float64, [None])
    got = session.run(derivatives(getattr(tf.nn, name), x), {x: points})
    want = [[exact(SIDES[name][p > 0], order, p) for p in points] for order in range(4)]
    np.testing.assert_allclose(got, want, rtol=1e-12)


@pytest.mark.parametrize(
    ("name", "want"),
    [
        ("softplus", [np.log(2), 0.5, 0.25, 0, -0.125]),
        ("elu", [0, 1, 0, 0, 0]),
        ("selu", [0, float(SCALE), 0, 0, 0]),
        ("softsign", [0, 1, 0, 6, 0]),
        ("relu", [0, 0, 0, 0, 0]),
        ("relu6", [0, 0, 0, 0, 0]),
        ("leaky_relu", [0, 0.2, 0, 0, 0]),
    ],
)
def test_derivatives_at_zero(run, name, want):
    x = tf.placeholder(tf.float64, [])
    np.testing.assert_allclose(run(derivatives(getattr(tf.nn, name), x, 4), {x: 0}), want)


@pytest.mark.parametrize(
    ("name", "values", "slopes"),
    [
        ("softplus", [0, np.inf], [0, 1]),
        ("elu", [-1, np.inf], [0, 1]),
        ("softsign", [-1, 1], [0, 0]),
    ],
)
def test_infinities_give_the_limits_and_nan_stays(session, name, values, slopes):
    x = tf.placeholder(tf.float64, [3])
    got = session.run(derivatives(getattr(tf.nn, name), x, 2), {x: [-np.inf, np.inf, np.nan]})
    np.testing.assert_array_equal(got, [[*values, np.nan], [*slopes, np.nan], [0, 0, np.nan]])


def test_leaky_relu_makes_floats_of_integers(run):
    assert run(tf.nn.leaky_relu([-2, 2], 0.5)).tolist() == [-1.0, 2.0]


@pytest.mark.parametrize("name", SIDES)
def test_smooth_activations_refuse_integers(name):
    with pytest.raises(TypeError, match="int32 is not among"):
        getattr(tf.nn, name)([1, 2])
