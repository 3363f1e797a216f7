"""Solvers of r exp(r) = a. The exact root has the slope 1 / ((1 + r) exp(r))."""

import numpy as np
import pytest
from scipy import optimize

import autodiff as tf
from tests.checking.planting import custom, overriding, repeat

check = tf.test.check_gradients
TARGETS = [0.3, 1.1, 2.5]


def full(*values):
    return pytest.param(*values, marks=pytest.mark.full)


def excess(r, a):
    return r * tf.exp(r) - a


def slope(r):
    return (1 + r) * tf.exp(r)


def halved(a, low, high):
    middle = (low + high) / 2
    is_above = excess(middle, a) > 0
    return tf.where(is_above, low, middle), tf.where(is_above, middle, high)


def narrowed(step, tolerance, low, high):
    return tf.while_loop(
        lambda low, high: tf.reduce_any(high - low > tolerance), step, (low, high)
    )[0]


def halvings(tolerance):
    return int(np.log2(4 / tolerance)) + 1


def bisection(a, tolerance):
    """Its stairs are flat."""
    return narrowed(lambda *ends: halved(a, *ends), tolerance, 0 * a, 0 * a + 4)


def bisection_from_target(a, tolerance):
    """Its stairs slope, since the bracket moves with the target."""
    return narrowed(lambda *ends: halved(a, *ends), tolerance, 0 * a, a)


def counted_bisection(a, tolerance):
    return repeat(halvings(tolerance), lambda i, ends: halved(a, *ends), (0 * a, 0 * a + 4))[0]


def mapped_bisection_with_branches(targets, tolerance):
    def root(a):
        def step(low, high):
            middle = (low + high) / 2
            return tf.cond(excess(middle, a) > 0, lambda: (low, middle), lambda: (middle, high))

        return narrowed(step, tolerance, 0 * a, a + 1)

    return tf.map_fn(root, targets)


def bisection_that_holds_finished_elements(a, tolerance):
    def step(low, high):
        ends = zip(halved(a, low, high), (low, high), strict=True)
        return tuple(tf.where(high - low > tolerance, new, old) for new, old in ends)

    return narrowed(step, tolerance, 0 * a, a)


def unrolled_bisection(a, tolerance):
    ends = 0 * a, 0 * a + 4
    for _ in range(halvings(tolerance)):
        ends = halved(a, *ends)
    return ends[0]


def scipy_bisection(a, tolerance):
    root = np.vectorize(
        lambda a: optimize.bisect(lambda r: r * np.exp(r) - a, 0, 4, xtol=tolerance)
    )
    return tf.reshape(tf.py_func(root, [a], a.dtype), a.shape)


def iterated(step, a, tolerance, start):
    return tf.while_loop(lambda r: tf.reduce_any(abs(excess(r, a)) > tolerance), step, [start])


def newton(a, tolerance):
    return iterated(lambda r: r - excess(r, a) / slope(r), a, tolerance, 0 * a + 1)


def relaxation(a, tolerance):
    return iterated(lambda r: 0.7 * r + 0.3 * a * tf.exp(-r), a, tolerance, 0 * a + 1)


def counted_relaxation(a, tolerance):
    return repeat(halvings(tolerance), lambda i, r: 0.7 * r + 0.3 * a * tf.exp(-r), 0 * a + 1)


def secant(a, tolerance):
    def step(p, q):
        return q, q - excess(q, a) * (q - p) / (excess(q, a) - excess(p, a))

    start = 0 * a + 1.2, 0 * a + 0.5
    return tf.while_loop(lambda p, q: tf.reduce_all(abs(p - q) > tolerance), step, start)[1]


def implicit(solver, tolerance, factor=1.0):
    @tf.custom_gradient
    def root(a):
        r = solver(a, tolerance)
        return r, lambda grad: factor * grad / slope(r)

    return root


SOLVERS = [
    (bisection, 1e-9),
    (bisection_from_target, 1e-2),
    (relaxation, 1e-3),
    full(bisection_that_holds_finished_elements, 1e-8),
    full(bisection, 1e-4),
    full(bisection_from_target, 1e-14),
    full(counted_bisection, 1e-4),
    full(counted_bisection, 1e-17),
    full(mapped_bisection_with_branches, 1e-3),
    full(mapped_bisection_with_branches, 1e-12),
    full(unrolled_bisection, 1e-7),
    full(unrolled_bisection, 1e-14),
    (scipy_bisection, 1e-8),
    full(newton, 1e-2),
    full(counted_relaxation, 1e-4),
    full(secant, 1e-2),
]


@pytest.mark.parametrize(("solver", "tolerance"), SOLVERS)
def test_an_implicit_rule_is_judged_by_the_exact_root(solver, tolerance):
    a = tf.constant(TARGETS, tf.float64)
    tf.test.assert_gradients(tf.sin(implicit(solver, tolerance)(a)), [a])
    roots = implicit(solver, tolerance, 1.03)(a)
    assert check(tf.sin(roots), [a]).culprit is roots.op


@pytest.mark.parametrize("solver", [bisection, full(unrolled_bisection), full(scipy_bisection)])
def test_a_rule_that_gives_the_zero_slope_of_a_stair_is_wrong(solver):
    a = tf.constant(TARGETS, tf.float64)
    roots = implicit(solver, 1e-6, 0.0)(a)
    assert check(roots, [a]).culprit is roots.op


@pytest.mark.parametrize(
    "solver",
    [unrolled_bisection, full(scipy_bisection), full(bisection_that_holds_finished_elements)],
)
def test_stairs_that_are_too_coarse_to_measure_make_no_rule_wrong(solver):
    a = tf.constant(TARGETS, tf.float64)
    report = check(implicit(solver, 1e-2)(a), [a])
    assert report.verdict == "inconclusive" and "staircase with jumps of about" in report.reason


@pytest.mark.parametrize("tolerance", [1e-2, 1e-6, full(1e-10)])
@pytest.mark.parametrize(
    "solver",
    [
        bisection,
        bisection_from_target,
        full(counted_bisection),
        full(unrolled_bisection),
        full(mapped_bisection_with_branches),
    ],
)
def test_the_gradient_through_a_bisection_is_not_ok(solver, tolerance):
    a = tf.constant(TARGETS, tf.float64)
    report = check(solver(a, tolerance), [a])
    assert report.verdict == "inconclusive" and "fine staircase" in report.reason


def from_a_constant_bracket(a, count):
    def halve(i, low, high):
        middle = (low + high) / 2
        is_above = middle**3 > a
        return i + 1, tf.where(is_above, low, middle), tf.where(is_above, middle, high)

    _, low, high = tf.while_loop(lambda i, *_: i < count, halve, [0, np.float64(0), np.float64(4)])
    return (low + high) / 2


@pytest.mark.parametrize("count", [40, 60])
@pytest.mark.parametrize("join", [tf.add, tf.multiply, lambda r, a: tf.stack([r, a])])
def test_the_op_after_a_bisection_is_not_blamed_for_its_jumps(count, join):
    a = tf.constant(2.0, tf.float64)
    assert check(join(from_a_constant_bracket(a, count), 0.1 * a), [a]).verdict == "inconclusive"


def test_a_bisection_is_found_beside_a_far_larger_term():
    a, b = tf.constant(2.0), tf.constant(1.0)
    assert "fine staircase" in check(bisection(a, 1e-4) + 1e4 * b, [a, b]).reason


def test_the_gradient_through_a_solver_that_starts_at_its_solution_is_not_ok():
    a = tf.constant(np.e, tf.float64)
    root = iterated(lambda r: r - excess(r, a) / slope(r), a, 1e-8, 0 * a + 1)
    assert "fine staircase" in check(root, [a]).reason


@pytest.mark.parametrize("solver", [newton, relaxation])
def test_the_gradient_through_a_smooth_solver_is_ok(solver):
    a = tf.constant(TARGETS, tf.float64)
    tf.test.assert_gradients(solver(a, 1e-8), [a])


def test_a_wrong_rule_after_a_bisection_is_blamed_and_not_the_implicit_one():
    a = tf.constant(TARGETS, tf.float32)
    y = custom(tf.sin, lambda r, grad: 1.03 * grad * tf.cos(r))(implicit(bisection, 1e-5)(a))
    assert check(y, [a]).culprit is y.op


@pytest.mark.full
@pytest.mark.parametrize(("factor", "verdict"), [(1.0, "ok"), (1.03, "wrong")])
def test_an_implicit_rule_in_a_scan(factor, verdict):
    a, root = tf.constant(TARGETS, tf.float64), implicit(bisection, 1e-5, factor)
    assert check(tf.scan(lambda r, a: root(a + r), a), [a]).verdict == verdict


@pytest.mark.parametrize("solver", [full(bisection), full(bisection_that_holds_finished_elements)])
def test_a_second_derivative_is_right_only_through_the_implicit_rule(solver):
    @tf.custom_gradient
    def root(a):
        return solver(a, 1e-9), lambda grad: grad / slope(root(a))

    a = tf.constant(1.1, tf.float64)
    tf.test.assert_gradients(root(a), [a], order=2)
    bare = custom(lambda a: solver(a, 1e-9), lambda a, grad: grad / slope(solver(a, 1e-9)))
    report = check(bare(a), [a], order=2)
    assert (report.order, "fine staircase" in report.reason) == (2, True)


def test_a_rule_may_solve_for_its_result_to_a_tolerance():
    """The slope of 1 / (1 - x) is the fixed point of g = grad y + x g."""

    def rule(x, grad):
        step = lambda g, _: (grad / (1 - x) + x * g, g)  # noqa: E731
        return tf.while_loop(lambda g, old: abs(g - old) > 1e-2, step, (grad, 0 * grad))[0]

    x = tf.constant(0.5, tf.float64)
    tf.test.assert_gradients(custom(lambda x: 1 / (1 - x), rule)(x), [x])


@pytest.mark.parametrize(("count", "verdict"), [(5, "inconclusive"), (12, "ok")])
def test_the_rule_of_a_limit_is_not_ok_for_a_counted_loop_that_stops_far_from_it(count, verdict):
    """The sum of the first terms of x + x / 2 + x / 4 + ..., whose limit has the slope 2."""
    series = custom(lambda x: repeat(count, lambda i, v: v / 2 + x, 0 * x), lambda x, g: 2 * g)
    x = tf.constant([1.0, 2.0], tf.float64)
    assert check(series(x), [x]).verdict == verdict


@pytest.mark.parametrize("solver", [full(bisection), full(scipy_bisection)])
def test_an_implicit_rule_that_uses_its_result_passes_at_the_second_order(solver):
    a = tf.constant(1.1, tf.float64)
    tf.test.assert_gradients(implicit(solver, 1e-10)(a), [a], order=2)


def test_a_loop_that_never_ends_with_other_rounding_does_not_hang_the_check():
    a = tf.constant(2.0, tf.float64)
    assert check(implicit(relaxation, 1e-15, 1.03)(a), [a]).verdict != "ok"


def quantised(x, levels):
    return tf.round(x * levels) / levels


def passed_through(x, levels):
    with overriding("Round", lambda op, grad: grad):
        return quantised(x, levels)


@pytest.mark.parametrize("levels", [255.0, 2.0**24])
def test_the_zero_slope_of_a_fine_quantiser_is_not_ok(levels):
    x = tf.constant([0.31, 0.87], tf.float64)
    assert "fine staircase" in check(x * quantised(x, levels), [x]).reason


@pytest.mark.parametrize(
    ("levels", "verdict"), [(1.0, "wrong"), (255.0, "inconclusive"), (2.0**24, "ok")]
)
def test_a_straight_through_rule_is_right_for_a_fine_quantiser_only(levels, verdict):
    x = tf.constant([0.31, 0.87], tf.float64)
    straight = custom(lambda x: quantised(x, levels), lambda x, grad: grad)
    assert check(x * straight(x), [x]).verdict == verdict
    assert check(x * passed_through(x, levels), [x]).verdict == verdict


@pytest.mark.parametrize(
    ("function", "point"),
    [
        (lambda x: x * tf.floor(x), 20.5),
        (lambda x: tf.floormod(x, 1.0), 1000.5),
        (lambda x: tf.sin(tf.floormod(1e6 * x, 2 * np.pi)), 0.7),
        (lambda x: x + 2.0**-20 * abs(tf.sin(2.0**20 * x)), 0.7),
        (lambda x: x + tf.clip_by_value(x - 1, -1e-6, 1e-6), 1.0),
    ],
)
def test_coarse_stairs_sawteeth_and_ripples_keep_their_own_slope(function, point):
    x = tf.constant(point, tf.float64)
    tf.test.assert_gradients(function(x), [x])
