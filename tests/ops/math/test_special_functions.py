"""The special functions against mpmath. Each result is held to its own size."""

import functools
import itertools
import math

import numpy as np
import pytest
from mpmath import mp
from scipy import special

import autodiff as tf
from tests.ops.math import exact_special as exact
from tests.ops.math.exact_special import UNARY, built_derivatives, orders

full = pytest.mark.full
NATIVE_IN_FULL = ["numpy", pytest.param("native", marks=full)]
THREE_ORDERS = [(), *orders(1, 3)]


def computed(function, points, wanted, engine="numpy", dtype=np.float64):
    """A row for each derivative, and a column for each point."""
    arrays = np.array(points, dtype).reshape(len(points), -1).T
    xs = [tf.placeholder(dtype, x.shape) for x in arrays]
    compiled = tf.compile(xs, built_derivatives(function, xs, wanted), engine)
    assert dtype is np.float16 or compiled.explain(*arrays).fallbacks == []
    return np.array(compiled(*arrays))


def assert_within(got, want, allowance, points):
    with np.errstate(invalid="ignore"):
        is_close = (got == want) | (abs(got - want) <= allowance + 1e-300)
    assert [(k, points[n], got[k, n], want[k, n]) for k, n in np.argwhere(~is_close)] == []


def check_unary(name, points, engine):
    case, size = UNARY[name], np.abs(points)
    most = 3 + case.oscillates
    want = np.transpose([exact.unary_derivatives(name, float(x), most) for x in points])
    scale = abs(want[:4]) + (abs(want[1:]) * size * (size > 1) if case.oscillates else 0)
    allowance = np.where(np.isinf(scale), 0, 2e-13 * scale)
    assert_within(
        computed(case.function, points, THREE_ORDERS, engine), want[:4], allowance, points
    )


@pytest.mark.parametrize("name", UNARY)
def test_three_orders_keep_their_digits_at_the_hardest_points(name):
    check_unary(name, UNARY[name].hard, "numpy")


@full
@pytest.mark.parametrize("name", UNARY)
def test_three_orders_keep_their_digits_over_the_whole_range(name, backend):
    check_unary(name, UNARY[name].points, backend)


@full
@pytest.mark.parametrize("name", UNARY)
def test_six_orders_are_right(name):
    points = [0.3, 0.9] if name in ("ndtri", "erfinv") else [0.9, 1.9, 7.5, 29.0]
    want = np.transpose([exact.unary_derivatives(name, x, 6)[4:] for x in points])
    got = computed(UNARY[name].function, points, orders(1, 6)[3:])
    np.testing.assert_allclose(got, want, 1e-10)


def around(mean, deviation, distances, end=math.inf):
    return [x for k in distances if 0 < (x := mean + k * deviation) < end]


def gamma_points(shapes):
    anywhere = [1e-60, 1e-9, 0.01, 0.7, 1.1, 3.2, 40, 600]
    distances = [-20, -5, -0.6, 0.1, 1.3, 5, 20]
    return [(a, x) for a in shapes for x in anywhere + around(a, a**0.5, distances)]


def beta_points(shapes):
    def near_mean(a, b):
        deviation = math.sqrt(a * b / (a + b + 1)) / (a + b)
        return around(a / (a + b), deviation, [-6, -0.7, 0.2, 6], 1)

    pairs = itertools.product(shapes, repeat=2)
    return [(a, b, x) for a, b in pairs for x in [1e-12, 0.3, 0.6, 1 - 1e-9, *near_mean(a, b)]]


def check_partials(function, reference, points, wanted, engine, tolerance):
    want = np.transpose([exact.partial_derivatives(reference, p, tuple(wanted)) for p in points])
    allowance = np.array([tolerance(*point) for point in points]) * abs(want)
    assert_within(computed(function, points, wanted, engine), want, allowance, points)


def up_to_two_by_shapes(arity, most):
    """In every order of differentiation that takes another path through the rules."""
    x = arity - 1
    found = [by for by in orders(arity, most) if len(by) - by.count(x) <= 2]
    return [*found, *(by[::-1] for by in found if x in by and by[0] != x)]


def gamma_tolerance(a, x):
    """Rounding x alone moves a result by sqrt(a) units."""
    return 3e-13 + 2e-14 * math.sqrt(a)


def beta_tolerance(a, b, x):
    """Where one shape is tiny, so is the slope by the other, and its terms are not."""
    return 2e-12 + 1e-15 / min(a, b)


GAMMA_POINTS = gamma_points([1e-8, 1e-3, 0.3, 1, 2, 7.5, 30, 1e3, 1e5, 1e6])
BETA_POINTS = beta_points([1e-6, 0.3, 1.1, 2.5, 30, 1e3])
ZETA_POINTS = [
    (s, q)
    for s in [1 + 1e-9, 1.1, 2, 3.7, 9, 20, 35, 120]
    for q in [0.01, 0.4, 1.1, 2.3, 11, 30, 1000.5, 1e9 + 0.5]
    if s * math.log(q) < 600
]


def test_igamma_has_its_slopes_for_tiny_and_large_shapes():
    points = [(1e-8, 0.7), (1e-8, 40), (1, 1e-9), (7.5, 3.2), (1e4, 9500), (1e4, 10130)]
    wanted = up_to_two_by_shapes(2, 2)
    check_partials(tf.igamma, exact.igamma, points, wanted, "numpy", gamma_tolerance)


@full
def test_igamma_has_its_derivatives_over_the_whole_range(backend):
    wanted = up_to_two_by_shapes(2, 3)
    check_partials(tf.igamma, exact.igamma, GAMMA_POINTS, wanted, backend, gamma_tolerance)


def test_betainc_has_its_slopes_in_both_tails():
    points = [(0.3, 2.5, 1e-12), (30, 0.3, 0.6), (2.5, 30, 0.3), (1e3, 30, 0.99)]
    wanted = up_to_two_by_shapes(3, 2)
    check_partials(tf.betainc, exact.betainc, points, wanted, "numpy", beta_tolerance)


@full
def test_betainc_has_its_derivatives_over_the_whole_range(backend):
    wanted = up_to_two_by_shapes(3, 3)
    check_partials(tf.betainc, exact.betainc, BETA_POINTS, wanted, backend, beta_tolerance)


def test_zeta_has_its_slopes_by_both_arguments():
    points, wanted = [(1 + 1e-9, 0.4), (20, 11)], [(), *orders(2, 2)]
    check_partials(tf.zeta, exact.zeta, points, wanted, "numpy", lambda s, q: 1e-13)


@full
def test_zeta_has_three_orders_over_the_whole_range(backend):
    wanted = [(), *orders(2, 3)]
    check_partials(tf.zeta, exact.zeta, ZETA_POINTS, wanted, backend, lambda s, q: 1e-13)


@full
def test_the_incomplete_functions_have_their_values_over_the_whole_range(backend):
    with mp.workprec(1200):
        lower = [exact.igamma(*map(mp.mpf, point)) for point in GAMMA_POINTS]
        masses = [exact.betainc(*map(mp.mpf, p)) + (p[2] > 0.5) for p in BETA_POINTS]
        cases = [(tf.igamma, GAMMA_POINTS, lower), (tf.betainc, BETA_POINTS, masses)]
        cases.append((tf.igammac, GAMMA_POINTS, [1 - x for x in lower]))
    for function, points, values in cases:
        want = np.array([values], float)
        assert_within(computed(function, points, [()], backend), want, 1e-11 * want, points)


def test_igamma_is_right_far_below_a_large_shape():
    """SciPy's own is 4% off here."""
    point = (1e7, 1e7 - 4.6 * 1e7**0.5)
    with mp.workprec(120):
        want = float(exact.igamma(*map(mp.mpf, point)))
    np.testing.assert_allclose(computed(tf.igamma, [point], [()]), want, 1e-11)
    np.testing.assert_allclose(computed(tf.igammac, [point], [()]), 1 - want, 1e-15)


def test_the_slopes_of_igammac_are_those_of_igamma_negated():
    points, wanted = [(0.3, 0.1), (2, 600)], orders(2, 2)
    np.testing.assert_array_equal(
        computed(tf.igammac, points, wanted), -computed(tf.igamma, points, wanted)
    )


@pytest.mark.parametrize("engine", NATIVE_IN_FULL)
def test_igamma_at_zero_has_the_derivatives_of_its_power_series(engine):
    """igamma(a, x) = x**a / gamma(a + 1) - a * x**(a + 1) / gamma(a + 2) + ..."""
    inf, points = math.inf, [(a, 0) for a in (0.5, 1, 1.5, 2, 3, 1000)]
    want = [[inf, 1, 0, 0, 0, 0], [-inf, -1, inf, 1, 0, 0], [inf, 1, -inf, -2, 1, 0], [0] * 6]
    got = computed(tf.igamma, points, [(1,), (1, 1), (1, 1, 1), (0,)], engine)
    np.testing.assert_allclose(got, want, 1e-14)


def test_betainc_at_its_ends_has_the_derivatives_of_its_polynomial():
    """betainc(2, 2, x) = 3 x**2 - 2 x**3, and betainc(1, 3, x) = 1 - (1 - x)**3."""
    points = [(2, 2, 0), (2, 2, 1), (1, 3, 0), (1, 3, 1)]
    got = computed(tf.betainc, points, [(2,), (2, 2), (0,), (1,)])
    np.testing.assert_allclose(got, [[0, 0, 3, 0], [6, -6, -6, 0], [0] * 4, [0] * 4], 1e-14)


def test_betainc_tends_to_igamma_for_a_huge_second_shape():
    by_a, by_b = computed(tf.betainc, [(2, 1e100, 1e-100)], [(0,), (1,)])
    want = exact.partial_derivatives(exact.igamma, (2, 1), ((0,), (1,)))
    np.testing.assert_allclose([*by_a, *by_b * 1e100], want, 1e-12)


@pytest.mark.parametrize(
    ("function", "points"),
    [
        (tf.igamma, [(-1, 2), (2, -1), (np.nan, 2), (2, np.nan)]),
        (tf.betainc, [(2, -1, 0.3), (2, 3, 1.5), (2, 3, np.nan)]),
        (tf.zeta, [(0.5, 2), (2.5, -1.5), (np.nan, 2)]),
        (tf.math.ndtri, [-0.1, 1.1, np.nan]),
        (tf.math.special.bessel_k0e, [-1, -9, np.nan]),
    ],
)
def test_outside_the_domain_the_derivatives_are_nan_too(function, points):
    assert np.isnan(computed(function, points, [(), *orders(np.size(points[0]), 2)])).all()


def test_a_shape_too_large_for_any_digits_gives_nan_and_no_wrong_slope():
    slopes = computed(tf.igamma, [(1e40, 1e40), (1e40, 2)], [(0,)])
    np.testing.assert_array_equal(slopes, [[np.nan, 0]])
    assert np.isnan(computed(tf.betainc, [(1e40, 1e40, 0.5)], [(0,)])).all()


def test_a_jump_at_zero_gives_the_mean_of_its_sides():
    """i0e(x) = 1 - |x| + 3 x**2 / 4 - ..., and i1e(x) = x / 2 - x |x| / 2 + 5 x**3 / 16 - ..."""
    assert computed(tf.math.bessel_i0e, [0], THREE_ORDERS).ravel().tolist() == [1, 0, 1.5, 0]
    assert computed(tf.math.bessel_i1e, [0], THREE_ORDERS).ravel().tolist() == [0, 0.5, 0, 15 / 8]


def test_the_ends_of_a_range_have_their_limits():
    inf = math.inf
    for function, points, want in [
        (tf.math.log_ndtr, [-inf, inf], [[inf, 0], [-1, 0]]),
        (tf.math.ndtri, [0, 1], [[inf, inf], [-inf, inf]]),
        (tf.math.special.bessel_y1, [0, -0.0, 1e-310], [[inf] * 3, [-inf] * 3]),
        (tf.math.bessel_i1, [1e-310, 1e308], [[0.5, inf], [3.75e-311, inf]]),
    ]:
        np.testing.assert_allclose(computed(function, points, orders(1, 2)), want, 1e-9)


@full
@pytest.mark.parametrize("name", [*UNARY, "igamma", "igammac", "betainc", "zeta"])
def test_the_back_ends_agree_on_odd_arguments(name):
    function = UNARY[name].function if name in UNARY else getattr(tf, name)
    arity = 1 if name in UNARY else 3 if name == "betainc" else 2
    odd = [np.nan, np.inf, -np.inf, 0, 1, -1, -1.5, 0.4, 3, 800, 1e-310, 1e300]
    points, wanted = list(itertools.product(odd, repeat=arity)), [(), *orders(arity, 1)]
    results = [computed(function, points, wanted, engine) for engine in ("numpy", "native")]
    is_modest = [all(x not in (1e-310, 1e300) for x in point) or arity == 1 for point in points]
    np.testing.assert_allclose(*(x[:, is_modest] for x in results), 1e-11, 1e-15)


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_narrow_floats_round_only_the_result(dtype):
    want = np.transpose([exact.unary_derivatives("log_ndtr", x, 3) for x in (-40.0, 0.0)])
    got = computed(tf.math.log_ndtr, [-40, 0], THREE_ORDERS, dtype=dtype)
    np.testing.assert_array_equal(got, want.astype(dtype), strict=True)


def test_a_large_cotangent_meets_a_slope_that_float32_cannot_hold(run):
    x = tf.constant(-16.0)
    (slope,) = tf.gradients(tf.math.ndtr(x), x, 2.0**100)
    np.testing.assert_allclose(run(slope), float(mp.npdf(-16) * 2**100), 1e-7)


@pytest.mark.parametrize("name", ["igamma", "igammac", "betainc"])
def test_a_third_order_by_a_shape_names_the_function_and_the_line(name):
    a = tf.constant(2.0)
    y = getattr(tf, name)(*[a] * (1 + (name == "betainc")), 0.5)  # The line to be named.
    second = tf.gradients(tf.gradients(y, a), a)[0]
    message = rf"(?s)2 orders.*{name}.*test_special_functions.py.*The line to be named"
    with pytest.raises(LookupError, match=message):
        tf.gradients(second, a)
    with pytest.raises(LookupError, match=message):
        tf.jvp(second, a, 1.0)


def test_what_is_left_out_adds_nothing_though_it_is_outside_the_domain(run):
    a, x = tf.constant(2.0, tf.float64), tf.constant([-1.0, 0.0, 0.5], tf.float64)
    terms = tf.igamma(a, x) + tf.math.ndtri(x) + tf.zeta(a, x) + tf.math.special.bessel_k0(x)
    reverse = tf.gradients(tf.where(x > 0, terms, tf.zeros_like(x)), [a, x])
    alone = tf.gradients(terms[2], [a, x])
    for masked, sliced in zip(run(reverse), run(alone), strict=True):
        assert np.isfinite(masked).all() and np.array_equal(masked, sliced)


@pytest.mark.parametrize(
    ("function", "of_y"),
    [(tf.math.xlog1py, [math.log(3), 1 / 3, -1 / 9]), (tf.math.xdivy, [1 / 2, -1 / 4, 1 / 4])],
)
def test_a_zero_x_keeps_its_own_slope(function, of_y):
    got = computed(function, [(0, 2)], [(0,), (0, 1), (1, 1, 0), (1, 0), (1,), (1, 1)])
    np.testing.assert_allclose(got.ravel(), [*of_y, of_y[1], 0, 0], 1e-15)


def test_a_zero_x_hides_a_pole_in_y():
    for function, pole in (tf.math.xlog1py, -1), (tf.math.xdivy, 0):
        assert not computed(function, [(0, pole)], [(), (1,), (1, 1)]).any()


@pytest.mark.parametrize(
    ("build", "point"),
    [
        (tf.math.log_ndtr, [-40.0, 0.0]),
        pytest.param(functools.partial(tf.igamma, x=3.0), [0.5, 2.0, 8.0], marks=full),
        pytest.param(lambda x: tf.betainc(x, 2 * x, x / 4), [0.5, 2.0], marks=full),
        pytest.param(lambda x: tf.zeta(x + 1, x), [0.5, 2.0], marks=full),
        pytest.param(tf.math.cumulative_logsumexp, [1.0, 1.0, -3.0], marks=full),
        pytest.param(lambda x: tf.random_gamma([], x, x, seed=1), [0.5, 4.0], marks=full),
    ],
)
def test_the_checker_passes_two_orders(build, point):
    x = tf.placeholder(tf.float32, [len(point)])
    report = tf.test.check_gradients(build(x), [x], {x: point}, order=2)
    assert report, report


def test_only_real_floats_are_taken():
    for build in (lambda: tf.math.erfcx([1, 2]), lambda: tf.igamma(1, 2), lambda: tf.zeta(2, 1)):
        with pytest.raises(TypeError, match="int32"):
            build()


def test_polyval_takes_a_list():
    with pytest.raises(ValueError, match=r"tf\.unstack"):
        tf.math.polyval(tf.constant([1.0, 2.0]), 3.0)


def test_zeta_of_a_negative_q_is_scipys(run):
    s, q = np.array([2.0, 3, 8]), np.array([-0.25, -7.4, -100.1])
    np.testing.assert_allclose(run(tf.zeta(s, q)), special.zeta(s, q), 1e-12)
