"""In float16 a rule is held to the rounding of its constants, and the gradient to about 1%."""

import numpy as np
import pytest

import autodiff as tf
from tests.checking.planting import custom, repeat, sine

check = tf.test.check_gradients
MATRIX = np.random.default_rng(0).normal(size=(12, 12)).astype(np.float16)


def gelu(x, factor):
    """Its constants are rounded one by one, and its slope cancels to 0 near -0.75."""
    c = (2 / np.pi) ** 0.5

    def rule(x, grad):
        t = tf.tanh(c * (x + 0.044715 * x**3))
        return factor * grad * (1 + t + x * (1 - t * t) * (c + 3 * c * 0.044715 * x * x)) / 2

    return custom(lambda x: x * (1 + tf.tanh(c * (x + 0.044715 * x**3))) / 2, rule)(x)


def product(x, factor):
    rule = lambda x, grad: factor * tf.linalg.matvec(MATRIX.T, grad)  # noqa: E731
    return tf.reduce_sum(tf.tanh(custom(lambda x: tf.linalg.matvec(MATRIX, x), rule)(x) / 8))


def looped(x, factor):
    return repeat(4, lambda i, v: sine(v, factor) + 0.1 * tf.erf(x), x)


def one_element(x, factor):
    return tf.reduce_sum(sine(x, np.where(np.arange(12) == 7, factor, 1)))


@pytest.mark.parametrize("function", [sine, gelu, product, looped, one_element])
@pytest.mark.parametrize(("factor", "verdict"), [(1.0, "ok"), (1.02, "wrong"), (0.99, "wrong")])
def test_a_float16_rule_that_is_one_or_two_percent_off_is_wrong(function, factor, verdict):
    x = tf.constant([-0.752, *np.linspace(-2, 2, 11) + 0.1], tf.float16)
    assert check(function(x, factor), [x]).verdict == verdict


def test_float16_elsewhere_in_the_graph_does_not_excuse_a_float32_rule():
    x = tf.constant([0.3, 0.9], tf.float16)
    sines = sine(tf.cast(x, tf.float32), 1.001)
    assert check(tf.cast(sines, tf.float16), [x]).culprit is sines.op


@pytest.mark.parametrize(("dtype", "offset"), [(tf.float16, 64.0), (tf.float32, 2.0**19)])
@pytest.mark.parametrize("function", [tf.square, tf.exp])
def test_a_gradient_that_its_dtype_rounds_by_two_percent_is_not_ok(function, dtype, offset):
    """The sum with the offset is a multiple of 1/16, so 1.02 becomes 1."""
    x = tf.constant(1.02, dtype)
    report = check(function((x + offset) - offset), [x])
    assert report.verdict == "inconclusive" and f"in {dtype.name} is far" in report.reason


def test_a_float16_gradient_that_vanishes_at_a_minimum_is_ok():
    x = tf.constant([np.pi, -np.pi], tf.float16)
    tf.test.assert_gradients(tf.cos(x * 0.3 + x * 0.7), [x])
