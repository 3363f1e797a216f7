"""The checker, pictures and SymPy on the solvers' ops."""

import pickle

import numpy as np
import pytest

import autodiff as tf


def predators(p, **options):
    def rates(y, t):
        return tf.stack([y[0] * (p[0] - p[1] * y[1]), y[1] * (p[2] * y[0] - 1)])

    return tf.odeint(rates, p[1:], [0.0, 1.0], **options)


def bisection(residual, guess):
    def halve(low, high):
        middle = (low + high) / 2
        return tf.cond(residual(middle) < 0, lambda: (middle, high), lambda: (low, middle))

    return tf.while_loop(lambda low, high: high - low > 1e-6, halve, (guess - 5, guess + 5))[0]


SOLUTIONS = {
    "FindRoot": lambda p: tf.find_root(lambda z: z**3 + z - p, 0 * p),
    "FindRoot bracket": lambda p: tf.find_root(lambda z: z**3 - p[0], p[0], bracket=(0.1, 5)),
    "FindRoot own": lambda p: tf.find_root(lambda z: z**3 + z - p[0], p[1], solver=bisection),
    "FixedPoint": lambda p: tf.fixed_point(lambda z: tf.cos(z * p[::-1]) / 2, p, tolerance=1e-3),
    "LinearSolve": lambda p: tf.linear_solve(lambda v: (3 + p) * v + v[::-1] * p[0], p * p),
    "Odeint": predators,
    "OdeintUntil": lambda p: tf.odeint_until(lambda y, t: -p * y, 3 * p, 0, lambda y, t: y[0] - 2)[
        1
    ],
}
POINT = [1.1, 0.5, 0.8]


@pytest.mark.parametrize("name", SOLUTIONS)
@pytest.mark.parametrize(
    ("dtype", "order"), [(tf.float32, 1), pytest.param(tf.float64, 2, marks=pytest.mark.full)]
)
def test_the_checker_passes_each_solver(name, dtype, order):
    p = tf.placeholder(dtype, [3])
    tf.test.assert_gradients(SOLUTIONS[name](p), [p], {p: POINT}, order)


@pytest.mark.full
@pytest.mark.parametrize("method", ["stiff", "rk4"])
def test_the_checker_passes_the_other_methods(method):
    p = tf.placeholder(tf.float64, [3])
    tf.test.assert_gradients(predators(p, method=method), [p], {p: POINT}, 2)


def test_the_checker_blames_the_solver_whose_function_has_a_wrong_rule():
    @tf.custom_gradient
    def square(x):
        return x * x, lambda grad: x * grad

    p = tf.constant(1.3, tf.float64)
    report = tf.test.check_gradients(tf.odeint(lambda y, t: -square(p) * y, p, [0, 1]), [p])
    assert (report.verdict, report.culprit.type) == ("wrong", "Odeint")


@pytest.mark.parametrize("name", [name for name in SOLUTIONS if " " not in name])
def test_a_picture_shows_one_op_and_sympy_refuses_it(name):
    p = tf.placeholder(tf.float64, [3])
    y = SOLUTIONS[name](p)
    drawn = tf.draw([y, *tf.gradients(y, p)])._repr_svg_()
    assert name in drawn and "While" not in drawn
    assert f"SolverGrad at {name}" in str(tf.backprop_steps(y, [p], {p: POINT}))
    with pytest.raises(ValueError, match="the limit of an iteration"):
        tf.to_sympy(y)


def test_a_compiled_solver_pickles():
    x = tf.placeholder(tf.float64, [])
    slope = tf.compile([x], tf.gradients(tf.find_root(lambda z: z * z - x, x), x), backend="numpy")
    np.testing.assert_allclose(pickle.loads(pickle.dumps(slope))(4.0), [0.25])
