"""Loops in branches, branches in loops, and an inner loop whose bound comes from the outer one."""

import numpy as np
import pytest

import autodiff as tf
from tests.programs.comparing import assert_close, assert_gradients


def wander(x, scale, rounds):
    def turn(times, x):
        def step(j, x):
            return j + 1, tf.cond(
                x[0] > x[1], lambda: tf.sin(scale * x[::-1]), lambda: x + x[::-1] * [0.7, -0.4]
            )

        return tf.while_loop(lambda j, _: j < times, step, [0, x])[1]

    def grow(x):
        return tf.while_loop(lambda x: tf.norm(x) < 2, lambda x: x * scale, [x])

    def one_round(i, x):
        return i + 1, tf.cond(tf.equal(i % 3, 2), lambda: grow(x), lambda: turn(i, x))

    def all_rounds():
        return tf.while_loop(lambda i, _: i < rounds, one_round, [0, x])[1]

    return tf.reduce_sum(tf.cond(scale > 1, all_rounds, lambda: scale * x) ** 3)


def wander_in_numpy(x, scale, rounds):
    if scale <= 1:
        return np.sum((scale * x) ** 3)
    for i in range(rounds):
        if i % 3 == 2:
            while np.linalg.norm(x) < 2:
                x = x * scale
        else:
            for _ in range(i):
                x = np.sin(scale * x[::-1]) if x[0] > x[1] else x + x[::-1] * [0.7, -0.4]
    return np.sum(x**3)


@pytest.fixture
def points():
    x = np.array([0.3, 0.8])
    return [[x, 1.3, 7], [x[::-1], 1.1, 5], [x, 0.5, 7]]


def test_nested_loops_and_branches_have_numpys_value_and_two_derivatives(backend, points):
    x, scale, rounds = (
        tf.placeholder(*kind) for kind in [(tf.float64, [2]), (tf.float64, []), (tf.int32, [])]
    )
    y = wander(x, scale, rounds)
    gradients = tf.gradients(y, [x, scale])
    f = tf.compile([x, scale, rounds], [y, gradients, tf.gradients(gradients[1], x)], backend)
    for point in points:
        value, first, second = f(*point)
        assert_close([value], [wander_in_numpy(*point)])
        assert_gradients(first, wander_in_numpy, point)
        assert_gradients(second, lambda *point: f(*point)[1][1], point)
    assert f.explain(*points[0]).fallbacks == []
