"""`linear_solve`, against dense algebra."""

import numpy as np
import pytest

import autodiff as tf
from tests.samples import numbers

Failure = tf.errors.InvalidArgumentError


def product_with(matrix):
    return lambda v: tf.linalg.matvec(matrix, v)


def richardson(matvec, rhs):
    def is_far(x):
        return tf.norm(rhs - matvec(x)) > 1e-12 * tf.norm(rhs)

    return tf.while_loop(is_far, lambda x: x + 0.1 * (rhs - matvec(x)), [0 * rhs])


def derivatives(solve, matrix, rhs):
    loss = tf.reduce_sum(tf.sin(solve(matrix, rhs)))
    first = tf.gradients(loss, [matrix, rhs])
    along = [tf.cos(matrix), tf.cos(rhs)]
    return [loss, *first, *tf.hvp(loss, [matrix, rhs], along), *tf.jvp(first, [matrix, rhs], along)]


@pytest.mark.parametrize("options", [{}, {"symmetric": True}, {"solver": richardson}])
def test_values_and_derivatives_are_those_of_a_dense_solve(session, options):
    a = numbers(6, 6) + 8 * np.eye(6)
    matrix, rhs = tf.constant(a + a.T if "symmetric" in options else a), tf.constant(numbers(6))
    got, want = session.run(
        [
            derivatives(lambda m, b: tf.linear_solve(product_with(m), b, **options), matrix, rhs),
            derivatives(lambda m, b: tf.linalg.solve(m, b[:, None])[:, 0], matrix, rhs),
        ]
    )
    for found, expected in zip(got, want, strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-11)


def test_a_solve_that_ends_in_one_step_has_the_gradient_of_the_solution(run):
    diagonal = tf.ones([2], tf.float64)
    x = tf.linear_solve(lambda v: diagonal * v, np.ones(2), symmetric=True)
    np.testing.assert_allclose(run(tf.gradients(x[0], diagonal)), [[-1, 0]], atol=1e-14)


def test_a_solver_that_ignores_its_function_is_not_trusted_with_the_transpose(run):
    a, rhs = numbers(4, 4) + 4 * np.eye(4), tf.constant(numbers(4))
    x = tf.linear_solve(
        product_with(a), rhs, solver=lambda _, b: tf.linalg.solve(a, b[:, None])[:, 0]
    )
    np.testing.assert_allclose(run(tf.gradients(x, rhs))[0], np.linalg.solve(a.T, np.ones(4)))


def test_a_false_claim_of_symmetry_gives_no_wrong_gradient(run):
    a, rhs = numbers(4, 4) + 9 * np.eye(4), tf.constant(numbers(4))
    x = tf.linear_solve(product_with(a), rhs, symmetric=True)
    np.testing.assert_allclose(run(tf.gradients(x, rhs))[0], np.linalg.solve(a.T, np.ones(4)))


@pytest.mark.parametrize(
    ("a", "b", "symmetric"),
    [
        (np.diag([1.0, -1.0]), np.ones(2), True),
        (np.roll(np.eye(70), 1, 0), np.eye(70)[0], False),
        (2 * np.eye(400) - np.eye(400, k=1) - np.eye(400, k=-1), numbers(400), True),
        (numbers(60, 60), 1e-200 * numbers(60), False),
        (numbers(3, 3), np.zeros(3), False),
    ],
)
def test_hard_systems_need_no_tuning(session, a, b, symmetric):
    rhs = tf.placeholder(tf.float64, [len(b)])
    got = session.run(tf.linear_solve(product_with(a), rhs, symmetric=symmetric), {rhs: b})
    want = np.linalg.solve(a, b)
    np.testing.assert_allclose(got, want, atol=1e-8 * abs(want).max())


def test_the_right_hand_side_may_be_a_nest_of_any_sizes(session):
    b, scale = tf.placeholder(tf.float32, [None, 2]), tf.constant(2.0)
    x = tf.linear_solve(lambda v: (scale * v[0] + v[1], 4 * v[1]), (b, 8.0))
    got, (slope,) = session.run([x[0], tf.gradients(x[0], scale)], {b: [[4, 6], [8, 2]]})
    np.testing.assert_allclose([*got.ravel(), slope], [1, 2, 3, 0, -3], atol=1e-4)


@pytest.mark.parametrize(
    "options", [{}, {"symmetric": True}, {"solver": lambda f, b: b}, {"max_steps": 2}]
)
def test_failure_raises_with_the_residual(run, options):
    diagonal = np.arange(5.0) + ("max_steps" in options)
    with pytest.raises(Failure, match=r"(?s)did not converge: the residual is.*test_linear.py"):
        run(tf.linear_solve(lambda v: diagonal * v, np.ones(5), **options))


@pytest.mark.parametrize("extra", [lambda v: 0.1, lambda v: 0.1 * v**3, tf.nn.relu])
def test_a_function_that_is_not_linear_is_refused(run, extra):
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"(?s)not linear.*test_linear.py"):
        run(tf.linear_solve(lambda v: 2 * v + extra(v), [1.0, 2.0]))
