"""Elementwise rules at zeros, ties and singularities, and at large and tiny arguments."""

import math

import mpmath
import numpy as np
import pytest
import sympy

import autodiff as tf

INF, NAN = np.inf, np.nan


def derivatives(y, x, order):
    """`y` and that many derivatives, element by element."""
    results = [y]
    for _ in range(order):
        results += tf.gradients(results[-1], x, unconnected_gradients="zero")
    return results


def fed(*arrays, dtype=tf.float64):
    """Placeholders, so that no constant is folded, and their feeds."""
    inputs = [tf.placeholder(dtype, np.shape(array)) for array in arrays]
    return *inputs, dict(zip(inputs, arrays, strict=True))


def partial(y, *xs):
    for x in xs:
        (y,) = tf.gradients(y, x)
    return y


@pytest.mark.parametrize("is_constant", [True, False])
def test_whole_powers_have_five_right_derivatives_at_zero_tiny_and_negative_bases(
    session, is_constant
):
    bases, powers = np.meshgrid([0.0, -0.0, 1e-200, -1e-320, -1.5, 2.0], np.arange(5.0))
    x, y, feeds = fed(bases, powers)
    got = session.run(derivatives(x ** (powers if is_constant else y), x, 5), feeds)
    for order, result in enumerate(got):
        factors = np.array([[math.perm(n, order)] for n in range(5)])
        np.testing.assert_allclose(
            result, factors * bases ** np.maximum(powers - order, 0), 1e-14, 1e-318
        )


def test_a_scalar_power_is_right_at_zero_and_infinite_where_it_should_be(session):
    x, feeds = fed(0.0)
    got = session.run([derivatives(x**power, x, 3) for power in (0, 1, 2, 0.5, 2.5, -1)], feeds)
    assert got == [
        [1, 0, 0, 0],
        [0, 1, 0, 0],
        [0, 0, 2, 0],
        [0, INF, -INF, INF],
        [0, 0, 0, INF],
        [INF, -INF, INF, -INF],
    ]


def test_zero_to_a_positive_power_is_constant_in_the_power(session):
    x, y, feeds = fed([0.0, 0.0, 0.0, INF], [0.5, 1.0, 3.0, -1.0])
    np.testing.assert_array_equal(session.run(derivatives(x**y, y, 3), feeds), np.zeros((4, 4)))


def test_mixed_derivatives_of_pow_at_a_zero_base_show_their_singularity(session):
    """They go as x**(y - 1) * (1 + y log x), and then as x**(y - 2) * log x."""
    x, y, feeds = fed([0.0, 0.0, 0.0], [1.0, 2.0, 3.0])
    orders = [(x, y), (y, x), (x, x, y), (x, y, x), (y, x, x)]
    got = session.run([partial(x**y, *order) for order in orders], feeds)
    np.testing.assert_array_equal(got[:2], [[-INF, 0, 0]] * 2)
    for third in got[2:]:
        assert not np.isfinite(third[0]) and third[1:].tolist() == [-INF, 0]


def test_a_negative_base_has_no_slope_in_the_power_and_keeps_its_own(session):
    x, y, feeds = fed(-2.0, 3.0)
    np.testing.assert_array_equal(session.run(tf.gradients(x**y, [x, y]), feeds), [12, NAN])


@pytest.mark.parametrize("op", [tf.maximum, tf.minimum], ids=lambda op: op.__name__)
def test_a_tie_goes_to_the_first_operand_and_counts_once_at_every_order(session, op):
    x, y, feeds = fed(2.0, 2.0)
    fetches = [tf.gradients(op(x, y), [x, y]), derivatives(op(x**3, x * x * x), x, 3)]
    assert session.run(fetches, feeds) == [[1, 0], [8, 12, 12, 6]]


def test_only_a_side_that_clearly_lost_hides_its_singularity(session):
    x, feeds = fed(0.0)
    lost, tied = tf.maximum(tf.sqrt(x), 1), tf.maximum(0, tf.sqrt(x))
    got = session.run([derivatives(lost, x, 2), partial(tied, x)], feeds)
    assert got[0] == [1, 0, 0] and not np.isfinite(got[1])


def test_real_singularities_stay_visible(session):
    x, feeds = fed(0.0)
    ys = [
        *(tf.sqrt(x) ** 2, tf.square(tf.sqrt(x)), tf.exp(tf.log(x)), tf.rsqrt(x), 1 / (1 / x)),
        *(tf.asin(x + 1), tf.acosh(x + 1), tf.atanh(x - 1), tf.atan2(x, x), tf.lgamma(x)),
    ]
    assert not np.isfinite(session.run([partial(y, x) for y in ys], feeds)).any()


def test_abs_and_sign_have_slope_zero_at_zero_and_rounding_has_no_gradient(run):
    x, feeds = fed(0.0)
    assert run([partial(abs(x), x), partial(tf.sign(x), x)], feeds) == [0, 0]
    steps = [tf.floor(x), tf.ceil(x), tf.round(x), tf.rint(x), x // 2, tf.truncatediv(x, 2)]
    assert tf.gradients(steps, x) == [None]


def test_div_no_nan_is_flat_at_every_order_where_the_divisor_is_zero(session):
    x, y, feeds = fed([0.0, 3.0, INF, NAN], [0.0, -0.0, 0.0, 0.0])
    z = tf.div_no_nan(tf.sqrt(x), y)
    orders = [(), (x,), (y,), (x, x), (x, y), (y, x), (y, y), (y, y, x)]
    got = session.run([partial(z, *order) for order in orders], feeds)
    np.testing.assert_array_equal(got, np.zeros((8, 4)))


def test_xlogy_keeps_its_slopes_where_the_factor_is_zero(session):
    x, y, feeds = fed([0.0, 0.0], [2.0, 0.0])
    wanted = {
        (): [0, 0],
        (x,): [np.log(2), -INF],
        (y,): [0, 0],
        (y, y): [0, 0],
        (y, y, y): [0, 0],
        (x, y): [0.5, INF],
        (y, x): [0.5, INF],
        (y, y, x): [-0.25, -INF],
    }
    got = session.run([partial(tf.xlogy(x, y), *order) for order in wanted], feeds)
    np.testing.assert_allclose(got, list(wanted.values()), 1e-15)


@pytest.mark.parametrize("op", [tf.mod, tf.truncatemod], ids=lambda op: op.__name__)
def test_the_slope_of_a_remainder_counts_the_divisors_really_taken(session, op):
    """1 / 0.1 rounds to 10, but 0.1 is a little over a tenth, and fits only 9 times."""
    x, y, feeds = fed([1.0, 3.0], [0.1, INF])
    assert session.run(partial(op(x, y), y), feeds).tolist() == [-9, 0]


T = sympy.Symbol("t")
TINY, LARGE = [1e-30, -1e-9], [-30.0, 30.0]
NEAR_ONE = [1 - 2.0**-20, 2.0**-20 - 1]

# All of these points are in range for float32 too.
EXTREMES = {
    "tanh": (sympy.tanh(T), [*TINY, *LARGE, 1e4, -1e4]),
    "sigmoid": (1 / (1 + sympy.exp(-T)), [*TINY, *LARGE, 1e4, -1e4]),
    "log_sigmoid": (-sympy.log(1 + sympy.exp(-T)), [0.0, *TINY, *LARGE, 1e4, -1e4]),
    "expm1": (sympy.exp(T) - 1, [*TINY, *LARGE, -1e4]),
    "log1p": (sympy.log(1 + T), [*TINY, NEAR_ONE[1], 1e15, 1e30]),
    "log": (sympy.log(T), [1e-15, 1e15, 1e30]),
    "sqrt": (sympy.sqrt(T), [1e-20, 1e20, 1e30]),
    "rsqrt": (1 / sympy.sqrt(T), [1e-14, 1e14, 1e30]),
    "reciprocal": (1 / T, [1e-12, -1e12, 1e30]),
    "tan": (sympy.tan(T), [*TINY, 1.5707963, 1e10]),
    "sinh": (sympy.sinh(T), [*TINY, 89.0]),
    "cosh": (sympy.cosh(T), [*TINY, -89.0]),
    "asin": (sympy.asin(T), TINY + NEAR_ONE),
    "acos": (sympy.acos(T), TINY + NEAR_ONE),
    "atanh": (sympy.atanh(T), TINY + NEAR_ONE),
    "atan": (sympy.atan(T), [*TINY, 1e12, -1e18, 1e30]),
    "asinh": (sympy.asinh(T), [*TINY, 1e15, -1e30]),
    "acosh": (sympy.acosh(T), [1 + 2.0**-20, 1e15, 1e30]),
    "erf": (sympy.erf(T), [*TINY, 8.0, -8.0]),
    "erfc": (sympy.erfc(T), [*TINY, 8.0, -8.0]),
    "lgamma": (sympy.loggamma(T), [1e-15, 1e15, 1e30]),
    "digamma": (sympy.polygamma(0, T), [1e-12, -1e-12, -3 + 2.0**-20, -1000.25, 1e15]),
}


def exactly(formula, points):
    """The value and two derivatives, to many more digits than any rule could lose."""
    function = sympy.lambdify(T, [formula.diff(T, k) for k in range(3)], "mpmath")
    with mpmath.workdps(80):
        return np.array([function(mpmath.mpf(float(point))) for point in points], float).T


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_large_and_tiny_arguments_keep_their_digits_through_two_derivatives(session, dtype):
    *inputs, feeds = fed(*(np.array(points, dtype) for _, points in EXTREMES.values()), dtype=dtype)
    xs = dict(zip(EXTREMES, inputs, strict=True))
    got = session.run(
        {name: derivatives(getattr(tf, name)(x), x, 2) for name, x in xs.items()}, feeds
    )
    limits = np.finfo(dtype)
    for name, (formula, _) in EXTREMES.items():
        want = exactly(formula, feeds[xs[name]])
        np.testing.assert_allclose(got[name], want, 50 * limits.eps, limits.tiny, err_msg=name)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_quotients_and_angles_never_square_an_extreme_operand(session, scale):
    x, y, feeds = fed(3 * scale, 4 * scale)
    got = session.run([tf.gradients(z, [x, y]) for z in (x / y, tf.atan2(x, y))], feeds)
    np.testing.assert_allclose(
        np.multiply(got, scale), [[1 / 4, -3 / 16], [4 / 25, -3 / 25]], 1e-14
    )


def test_functions_that_level_off_have_slope_zero_at_infinity(session):
    x, feeds = fed([-INF, INF])
    ops = [tf.tanh, tf.sigmoid, tf.atan, tf.asinh, tf.erf, tf.erfc, tf.reciprocal]
    got = session.run([partial(op(x), x) for op in ops], feeds)
    np.testing.assert_array_equal(got, np.zeros((len(ops), 2)))


def test_the_entropy_of_a_tiny_probability_has_finite_derivatives(session):
    p, feeds = fed(1e-30, dtype=tf.float32)
    got = session.run(derivatives(tf.xlogy(p, p), p, 2), feeds)
    np.testing.assert_allclose(got, [1e-30 * np.log(1e-30), 1 + np.log(1e-30), 1e30], 1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_lbeta_keeps_its_digits_beside_one_large_argument(session, dtype):
    """The formula takes another form from 32 on."""
    points = np.array([31.9, 32.0, 32.1, 1e3, 1e9], dtype)
    x, feeds = fed(points, dtype=dtype)
    y = tf.lbeta(tf.stack([2.5 + 0 * x, x], 1))
    small = sympy.Rational(5, 2)
    want = exactly(sympy.loggamma(small) + sympy.loggamma(T) - sympy.loggamma(small + T), points)
    np.testing.assert_allclose(
        session.run(derivatives(y, x, 2), feeds), want, 100 * np.finfo(dtype).eps
    )
