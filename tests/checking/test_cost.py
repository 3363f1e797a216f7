"""What a check of a long loop costs, counted in runs of the graph."""

import numpy as np
import pytest

import autodiff as tf
from tests.checking.planting import repeat, sine


def drift(x, factor, steps):
    return repeat(steps, lambda i, v: v + sine(v * x, factor) / steps, x)


def drowned(x, factor, steps):
    """y cannot show this fault, so only the audit does."""
    return tf.reduce_sum(1e9 * x * x + drift(x, factor, steps))


@pytest.mark.parametrize("steps", [120, pytest.param(1000, marks=pytest.mark.full)])
@pytest.mark.parametrize("function", [drift, drowned])
def test_a_failing_check_takes_at_most_about_twice_the_runs_of_a_passing_one(function, steps):
    x = tf.constant(np.linspace(0.3, 1.2, 20))
    passing, failing = (tf.test.check_gradients(function(x, f, steps), [x]) for f in (1, 1.03))
    assert (passing.verdict, failing.verdict) == ("ok", "wrong")
    assert "1.03 times" in failing.hint
    assert failing.evaluations <= 2.2 * passing.evaluations


def test_a_chaotic_loop_is_given_up_after_one_audit():
    x = tf.constant([0.21, 0.42], tf.float64)
    report = tf.test.check_gradients(repeat(150, lambda i, v: 3.9 * v * (1 - v), x), [x])
    assert report.verdict == "inconclusive" and "noise" in report.reason
    assert report.evaluations <= 50
