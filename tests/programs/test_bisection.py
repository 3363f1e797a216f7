"""A bisection for each example of a batch: solves x exp(x) = target, with `where`."""

import numpy as np
from scipy.special import lambertw

import autodiff as tf
from tests.programs.comparing import assert_close, assert_gradients, placeholders_for

TARGETS = np.array([0.1, 1.0, 2.5, 40.0])


def bisect(targets, tolerance):
    def halve(low, high):
        middle = (low + high) / 2
        is_open, is_above = high - low > tolerance, middle * tf.exp(middle) > targets
        return tf.where(is_open & ~is_above, middle, low), tf.where(
            is_open & is_above, middle, high
        )

    low, high = tf.while_loop(
        lambda low, high: tf.reduce_any(high - low > tolerance),
        halve,
        (tf.zeros_like(targets), targets),
    )
    return (low + high) / 2


def bisect_in_numpy(targets, tolerance):
    roots = []
    for target in targets:
        low, high = 0, target
        while high - low > tolerance:
            middle = (low + high) / 2
            low, high = (low, middle) if middle * np.exp(middle) > target else (middle, high)
        roots.append((low + high) / 2)
    return np.array(roots)


def test_bisection_has_the_gradient_of_the_steps_that_it_took(backend):
    """That is the slope of one step of a staircase, and not the slope of the exact root."""
    (targets,) = placeholders_for([TARGETS])
    roots = bisect(targets, 1e-2)
    f = tf.compile([targets], [roots, tf.gradients(roots, targets)], backend)
    roots, gradients = f(TARGETS)
    assert_close([roots], [bisect_in_numpy(TARGETS, 1e-2)])
    assert_gradients(gradients, lambda targets: bisect_in_numpy(targets, 1e-2).sum(), [TARGETS])
    assert f.explain(TARGETS).fallbacks == []


def test_a_newton_step_after_bisection_gives_the_gradient_of_the_root(backend):
    (targets,) = placeholders_for([TARGETS])
    x = tf.stop_gradient(bisect(targets, 1e-12))
    roots = x - (x * tf.exp(x) - targets) / ((1 + x) * tf.exp(x))
    f = tf.compile([targets], [roots, *tf.gradients(roots, targets)], backend)
    exact = lambertw(TARGETS).real
    assert_close(f(TARGETS), [exact, exact / (TARGETS * (1 + exact))])
    assert f.explain(TARGETS).fallbacks == []
