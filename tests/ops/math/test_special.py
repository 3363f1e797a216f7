import mpmath
import numpy as np
import pytest

import autodiff as tf

INF, NAN = np.inf, np.nan


def polygamma_of(session, orders, points):
    n, x = tf.placeholder(tf.float64, [None, 1]), tf.placeholder(tf.float64, [None])
    return session.run(tf.polygamma(n, x), {n: np.reshape(orders, (-1, 1)), x: points})


def test_polygamma_is_right_on_both_sides_of_zero_and_of_the_switch_to_its_series(session):
    orders = [0, 1, 2, 3, 8, 25]
    points = [-40.7, -2.25, -1e-8, 1e-8, 0.3, 1, 5.5, 11.99, 12, 13, 19.99, 20, 36.9, 37, 1e3, 1e9]
    with mpmath.workdps(60):
        want = [[float(mpmath.polygamma(n, x)) for x in points] for n in orders]
    np.testing.assert_allclose(polygamma_of(session, orders, points), want, 1e-13)


def test_polygamma_far_to_the_left_is_prompt_and_right(session):
    x = -1e15 - 0.5
    got = polygamma_of(session, [0, 1, 2], [x])[:, 0]
    np.testing.assert_allclose(got, [np.log(-x), np.pi**2 + 1 / x, -1 / x**2], 1e-14)


def test_polygamma_at_its_poles_and_at_infinity(session):
    """Where the two sides of a pole disagree it is NaN, but at 0 it is the limit from the right."""
    got = polygamma_of(session, [0, 1, 2], [0.0, -0.0, -3, INF, -INF, NAN])
    want = [
        [-INF, -INF, NAN, INF, NAN, NAN],
        [INF, INF, INF, 0, NAN, NAN],
        [-INF, -INF, NAN, 0, NAN, NAN],
    ]
    np.testing.assert_array_equal(got, want)


def test_polygamma_of_an_order_that_it_lacks_is_nan(session):
    assert np.isnan(polygamma_of(session, [-1, 1.5, 171, 1e300, INF, NAN], [2.0, -0.5])).all()


def test_six_derivatives_of_lgamma_run_natively():
    x = tf.placeholder(tf.float64, [2])
    ys = [tf.lgamma(x)]
    for _ in range(6):
        ys += tf.gradients(ys[-1], x)
    function, points = tf.compile([x], ys[1:], backend="native"), np.array([-0.3, 2.5])
    assert function.explain(points).fallbacks == []
    want = [[float(mpmath.polygamma(n, point)) for point in points] for n in range(6)]
    np.testing.assert_allclose(function(points), want, 1e-13)


def test_the_order_of_polygamma_has_no_gradient():
    order = tf.constant(1.0)
    assert tf.gradients(tf.polygamma(order, 2.0), order) == [None]


def test_lbeta_needs_floats_and_an_axis():
    with pytest.raises(TypeError, match="takes floats"):
        tf.lbeta([1, 2])
    with pytest.raises(ValueError, match="out of range"):
        tf.lbeta(2.0)


def test_the_tail_of_erfc_keeps_its_last_digits(session):
    points = np.linspace(-3, 26.5, 60)
    x = tf.placeholder(tf.float64, points.shape)
    want = [float(mpmath.erfc(point)) for point in points]
    np.testing.assert_allclose(session.run(tf.erfc(x), {x: points}), want, 6 * np.finfo(float).eps)
