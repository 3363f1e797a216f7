"""`odeint` and `odeint_until`, against closed forms and SciPy."""

import tracemalloc

import numpy as np
import pytest
import scipy.integrate
import scipy.linalg

import autodiff as tf
from tests.samples import numbers

Failure = tf.errors.InvalidArgumentError
ADAPTIVE = ["dopri5", "stiff"]


def double(value):
    return tf.constant(value, tf.float64)


def assert_close(got, want, tolerance):
    for found, expected in zip(got, want, strict=True):
        np.testing.assert_allclose(found, expected, atol=tolerance * np.abs(expected).max())


def all_derivatives(solution, xs):
    loss = tf.reduce_sum(tf.sin(solution))
    first, along = tf.gradients(loss, xs), [tf.cos(x) for x in xs]
    (tangent,) = tf.jvp(loss, xs, along)
    second = [*tf.hvp(loss, xs, along), *tf.jvp(first, xs, along), *tf.gradients(tangent, xs)]
    return [solution, *first, tangent, *second]


def logistic(rate, first, times):
    """The solution of y' = rate * t * y * (1 - y)."""
    return 1 / (1 + (1 / first - 1) * tf.exp(-rate * (times**2 - times[0] ** 2)[:, None] / 2))


@pytest.mark.parametrize(
    ("method", "times"),
    [
        ("dopri5", [0.3, 0.3, 1.0, 1.0, 1.1, 2.5]),
        ("dopri5", [2.0, 1.0, -0.5]),
        pytest.param("stiff", [0.3, 1.0, 2.5], marks=pytest.mark.full),
        pytest.param("stiff", [2.0, 1.0, -0.5], marks=pytest.mark.full),
        ("rk4", np.linspace(0.3, 1, 40)),
    ],
)
def test_two_orders_in_both_modes_by_parameters_state_and_times(run, method, times):
    xs = rate, first, grid = double(1.3), double([0.1, 0.6]), double(times)
    y = tf.odeint(lambda y, t: rate * t * y * (1 - y), first, grid, method=method)
    assert_close(*run([all_derivatives(x, list(xs)) for x in (y, logistic(*xs))]), 1e-5)


@pytest.mark.parametrize("method", ADAPTIVE)
def test_the_gradient_meets_the_tolerance_from_rest(session, method):
    force, first = double(0), double([0, 0])

    def spring(y, t):
        return tf.stack([y[1], force - 4 * y[0]])

    y = tf.odeint(spring, first, [0.0, 20.0], method=method)[1]
    fetches = [y, *tf.gradients(y[0], [force, first]), *tf.jvp(y, force, 1.0)]
    rest, *got = session.run(fetches)
    assert rest.tolist() == [0, 0]
    rise, wave = (1 - np.cos(40)) / 4, np.sin(40) / 2
    assert_close(got, [rise, [np.cos(40), wave], [rise, wave]], 3e-5)


def robertson(m, y, k):
    flows = k[0] * y[0], k[1] * y[1] ** 2, k[2] * y[1] * y[2]
    return m.stack([flows[2] - flows[0], flows[0] - flows[1] - flows[2], flows[1]])


def robertson_with_sensitivities(k, times):
    """By SciPy, with the derivatives by the logarithms of the rates from a complex step."""

    def rates(t, both):
        y, s = both[:3], both[3:].reshape(3, 3)
        moved = robertson(np, y[:, None] + 1e-30j * s, k[:, None] * (1 + 1e-30j * np.eye(3)))
        return np.concatenate([robertson(np, y, k), moved.imag.ravel() * 1e30])

    found = scipy.integrate.solve_ivp(
        rates, times[[0, -1]], np.eye(12)[0], "LSODA", times, rtol=1e-11, atol=1e-15
    ).y.T
    return found[:, :3], found[:, 3:].reshape(-1, 3, 3)


def test_robertsons_stiff_system_agrees_with_scipy():
    k, times = np.array([0.04, 3e7, 1e4]), np.array([0, 1e-3, 0.4, 40, 4e3, 4e5, 4e7])
    rates, weights = tf.placeholder(tf.float64, [3]), numbers(7, 3) * [1, 1e4, 1]
    y = tf.odeint(
        lambda y, t: robertson(tf, y, rates), [1.0, 0, 0], times, method="stiff", atol=1e-12
    )
    fetches = [y, *tf.gradients(y * weights, rates), *tf.jvp(y, rates, k * [0, 1, 0])]
    got, slope, tangent = tf.compile([rates], fetches, backend="native")(k)
    want, sensitivities = robertson_with_sensitivities(k, times)
    np.testing.assert_allclose(got, want, 1e-5, 1e-11)
    np.testing.assert_allclose(slope * k, np.einsum("ti,tij->j", weights, sensitivities), 1e-5)
    np.testing.assert_allclose(tangent, sensitivities[..., 1], 1e-4, 1e-8)


def test_a_very_stiff_system_is_right_between_its_steps(run):
    omega, times = double(1), np.linspace(0, 6, 25)

    def rates(y, t):
        return -1e8 * (y - tf.sin(omega * t)) + omega * tf.cos(omega * t)

    y = tf.odeint(rates, double(0), times, method="stiff", rtol=1e-5, atol=1e-6)
    assert_close(run([y, *tf.gradients(y[-1], omega)]), [np.sin(times), 6 * np.cos(6)], 3e-5)


def test_a_large_stiff_system_uses_its_sparsity(session):
    count = 80
    matrix = count**2 * (np.eye(count, k=1) + 0.5 * np.eye(count, k=-1) - 1.5 * np.eye(count))
    first, speed = double(np.sin(np.linspace(0, 3, count))), double(1)
    y = tf.odeint(
        lambda y, t: speed * tf.linalg.matvec(matrix, y), first, [0, 0.01], method="stiff"
    )
    got = session.run([y[1], *tf.gradients(y[1], [first, speed])])
    flow, start = scipy.linalg.expm(0.01 * matrix), session.run(first)
    assert_close(got, [flow @ start, flow.sum(0), 0.01 * np.sum(matrix @ flow @ start)], 1e-5)


def test_stiff_elementwise_rates_need_no_matrix(session):
    rates, a = tf.placeholder(tf.float64, [None]), np.array([0.5, 2, 1e7])
    y = tf.odeint(lambda y, t: rates * (1 - y), 0 * rates, [0.0, 1.0], method="stiff")[1]
    got = session.run([y, *tf.gradients(y, rates)], {rates: a})
    assert_close(got, [1 - np.exp(-a), np.exp(-a)], 1e-6)


def test_the_stiff_method_may_start_where_the_slope_is_infinite(run):
    y = tf.odeint(lambda y, t: 1 - tf.sqrt(y), double(0), [0, 2 * np.log(2) - 1], method="stiff")
    np.testing.assert_allclose(run(y[1]), 0.25, 1e-6)


@pytest.mark.parametrize(
    ("height", "drift", "options"), [(1, 0, {}), (0, 0, {}), (1, 1, {"max_step_size": 1})]
)
def test_no_step_passes_over_a_pulse(run, height, drift, options):
    a = double(height)
    y = tf.odeint(lambda y, t: drift + a * tf.exp(-((t - 50) ** 2)), double(0), [0, 100], **options)
    area = np.sqrt(np.pi)
    want = [100 * drift + height * area, area, area]
    assert_close(run([y[1], *tf.gradients(y[1], a), *tf.jvp(y[1], a, 1.0)]), want, 1e-5)


def test_a_tiny_atol_holds_for_the_derivatives_too(run):
    force = double(0)
    y = tf.odeint(lambda y, t: 1e-20 * force * tf.cos(t), double(0), [0, 400], atol=1e-29)[1]
    got = run([*tf.gradients(y, force), *tf.jvp(y, force, 1.0)])
    assert_close(got, [1e-20 * np.sin(400)] * 2, 2e-4)


def test_an_atol_below_the_range_of_float32_does_no_harm(run):
    first = tf.constant(2.0)
    y = tf.odeint(lambda y, t: -y, first, [0, 1], atol=1e-300)[1]
    assert_close(run(tf.jvp(y, first, 1.0)), [np.exp(-1)], 1e-5)


@pytest.mark.parametrize(
    "f",
    [
        lambda y, t, a: a + tf.sign(y) / 2,
        lambda y, t, a: tf.cond(y > 0, lambda: a, lambda: a / 2),
        lambda y, t, a: tf.cast(t > 2 * a, tf.float64),
    ],
)
def test_a_derivative_that_would_miss_a_jump_raises(session, f):
    a = double(1)
    y = tf.odeint(lambda y, t: f(y, t, a), double(-1), [0, 3])[1]
    assert session.run(y) > -0.1
    for slope in tf.gradients(y, a), tf.jvp(y, a, 1.0):
        with pytest.raises(Failure, match=r"(?s)jump moves, near the time \[(2|1\.99).*test_odes"):
            session.run(slope)


@pytest.mark.parametrize("share", [1e-2, 1e-4])
@pytest.mark.parametrize(
    "stair", [lambda x: tf.cast(x > 0, tf.float64), lambda x: tf.floor(x / 9), lambda x: x % 9]
)
def test_a_small_jump_in_a_changing_rate_is_found(run, stair, share):
    level = double(2)
    y = tf.odeint(lambda y, t: y * (1 + share * stair(y - level)), double(1), [0, 1])[1]
    with pytest.raises(Failure, match=r"jump moves, near the time \[0\.(6|70)"):
        run(tf.gradients(y, level))


@pytest.mark.parametrize("dtype", [tf.float32, tf.float64])
def test_a_condition_between_pieces_that_meet_is_no_jump(run, dtype):
    level = tf.constant(1, dtype)
    y = tf.odeint(lambda y, t: tf.where(y > level, y, level), tf.constant(0, dtype), [0, 2])[1]
    assert_close(run(tf.gradients(y, level)), [np.e], 1e-3)


def test_a_kink_and_a_jump_at_a_fixed_time_have_a_first_derivative(run):
    first = double(-1)
    y = tf.odeint(lambda y, t: tf.cast(t > 1, tf.float64) + tf.nn.relu(y), first, [0, 3])[1]
    (slope,) = tf.gradients(y, first)
    assert_close(run([y, slope]), [np.e - 1, np.e], 1e-3)
    with pytest.raises(Failure, match="jump moves"):
        run(tf.gradients(slope, first))


def test_a_contracting_system_is_never_run_backwards(run):
    level = double(2)
    y = tf.odeint(lambda y, t: 30 * (level - y**3), double(5), [0.0, 1.0])
    assert_close(run(tf.gradients(y[1], level)), [2 ** (-2 / 3) / 3], 1e-5)


def test_rk4_has_the_fourth_order(run):
    ends = [
        tf.odeint(lambda y, t: t * y, double(1), np.linspace(0, 1, n), method="rk4")[-1]
        for n in (21, 41)
    ]
    coarse, fine = np.array(run(ends)) - np.exp(0.5)
    assert 14 < coarse / fine < 18


@pytest.mark.parametrize("method", ["dopri5", "rk4"])
def test_checkpoints_change_no_gradient(session, method):
    rate, times = double(1.3), np.linspace(0, 3, 12)

    def slope(**options):
        y = tf.odeint(lambda y, t: tf.sin(rate * y + t), double(1), times, method=method, **options)
        return tf.gradients(y * y, rate)

    np.testing.assert_allclose(*session.run([slope(checkpoints=3), slope()]), 1e-12)


@pytest.mark.full
def test_checkpoints_bound_the_memory():
    rates = tf.placeholder(tf.float64, [2000])

    def peak(**options):
        y = tf.odeint(lambda y, t: rates * tf.cos(t) * y, rates, [0.0, 25.0], **options)
        slope = tf.compile([rates], tf.gradients(y, rates), backend="numpy")
        tracemalloc.start()
        slope(numbers(2000))
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    assert peak(checkpoints=8) < peak() / 2


def test_nests_float32_and_sizes_that_only_the_run_knows(session):
    first, times = tf.placeholder(tf.float32, [None, 2]), tf.placeholder(tf.float32, [None])
    y = tf.odeint(lambda y, t: {"x": -y["x"], "clock": 1.0}, {"x": first, "clock": 0.0}, times)
    a, t = numbers(3, 2), np.array([0, 0.5, 2])
    got = session.run([y["x"], y["clock"], *tf.gradients(y["x"], first)], {first: a, times: t})
    assert_close(got, [np.exp(-t)[:, None, None] * a, t, np.exp(-t).sum() + 0 * a], 1e-5)


def test_a_single_time_gives_the_first_state(run):
    first = double([1, 2])
    y = tf.odeint(lambda y, t: y, first, [3.0])
    assert np.array(run([y[0], *tf.gradients(y, first)])).tolist() == [[1, 2], [1, 1]]


def test_each_mapped_solution_takes_its_own_steps(session):
    a = numbers(12, low=0.1, high=8)
    rates = double(a)
    y = tf.vmap(lambda k: tf.odeint(lambda y, t: tf.cos(k * t), double(0), [0.0, 1.0])[1])(rates)
    want = [np.sin(a) / a, np.cos(a) / a - np.sin(a) / a**2]
    assert_close(session.run([y, *tf.gradients(y, rates)]), want, 1e-5)


def test_building_a_gradient_changes_no_value(run):
    rate = double(1.3)
    y = tf.odeint(lambda y, t: tf.sin(rate * y), double(1), [0.0, 2.0])
    before = run(y)
    assert run([y, tf.gradients(y, rate), tf.jvp(y, rate, 1.0)])[0].tolist() == before.tolist()


@pytest.mark.parametrize(
    ("f", "times", "options", "text"),
    [
        (lambda y, t: y * y, [0, 2], {}, r"step size .* at the time \[(1|0\.9999)"),
        (lambda y, t: tf.sqrt(0.5 - t), [0, 2], {}, r"step size .* at the time \[0\.(5|4999)"),
        (lambda y, t: -1e6 * y, [0, 2], {"max_steps": 30}, r"its \[30\] steps at the time .*stiff"),
        (lambda y, t: y, [0, 2, 1], {}, "rise or fall"),
    ],
)
def test_a_failure_gives_the_time_reached(session, f, times, options, text):
    with pytest.raises(Failure, match=f"(?s){text}.*test_odes.py"):
        session.run(tf.odeint(f, double(1), times, **options))


def test_the_contributed_form_has_tensorflows_arguments(run):
    y = tf.contrib.integrate.odeint(
        lambda y, t: -tf.cast(t, tf.float32) * y, [1.0, 2.0], [0, 1], 1e-7
    )
    np.testing.assert_allclose(run(y), np.outer([1, np.exp(-0.5)], [1, 2]), 1e-6)


@pytest.mark.parametrize("method", ["dopri5", pytest.param("stiff", marks=pytest.mark.full)])
def test_derivatives_pass_through_the_time_of_an_event(run, method):
    xs = rate, first, start, level = double(0.7), double(3), double(0.5), double(1.2)
    found = tf.odeint_until(
        lambda y, t: (-rate * y[0], y[0]),
        (first, 0.0),
        start,
        lambda y, t: y[0] - level,
        method=method,
    )
    exact = start + tf.log(first / level) / rate, (level, (first - level) / rate)
    results = [tf.stack(tf.nest.flatten(x)) for x in (found, exact)]
    assert_close(*run([all_derivatives(x, list(xs)) for x in results]), 2e-5)


def fall(y, t):
    return tf.stack([y[1], double(-2)])


def test_a_ball_bounces_from_where_it_landed(session):
    height = double(4)
    time, state = 0.0, tf.stack([height, double(0)])
    for _ in range(3):
        time, state = tf.odeint_until(fall, state, time, lambda y, t: y[0])
        state *= [1, -0.5]
    assert_close(session.run([time, *tf.gradients(time, height)]), [5, 5 / 8], 1e-8)


@pytest.mark.parametrize(
    ("f", "event", "want"),
    [
        (fall, lambda y, t: y[0] - (25 - 1e-6), 5 - 1e-3),
        (fall, lambda y, t: abs(y[1] - 3) - 1e-4, 3.5 - 5e-5),
        (lambda y, t: 0 * y, lambda y, t: tf.cos(t - 40) + 1.5 - 0.02 * t, None),
    ],
)
def test_a_short_dip_within_a_long_step_is_found(run, f, event, want):
    if want is None:
        grid = np.linspace(0, 40, 4_000_001)
        want = grid[np.argmax(np.cos(grid - 40) + 1.5 - 0.02 * grid < 0)]
    time, _ = tf.odeint_until(f, double([0, 10]), 0.0, event)
    np.testing.assert_allclose(run(time), want, 1e-6)


@pytest.mark.parametrize("height", [3.0, 3.3, 4.7])
def test_a_ball_bounces_with_its_clock_set_back(run, height):
    _, state = tf.odeint_until(fall, double([height, 0]), 0.0, lambda y, t: y[0])
    time, _ = tf.odeint_until(fall, state * [1, -0.5], 0.0, lambda y, t: y[0])
    np.testing.assert_allclose(run(time), np.sqrt(height), 1e-9)


def test_an_event_soon_after_a_late_start_is_found_in_float32(run):
    time, _ = tf.odeint_until(lambda y, t: (y[1], -2.0), (0.01, 0.0), 1e4, lambda y, t: y[0])
    assert run(time) == np.float32(10000.1)


def test_an_event_that_jumps_over_zero_has_a_time_but_no_derivative(run):
    speed = double(1)
    time, _ = tf.odeint_until(
        lambda y, t: speed, double(0), 0.0, lambda y, t: tf.where(y > 1, t, t - 5)
    )
    np.testing.assert_allclose(run(time), 1)
    with pytest.raises(Failure, match=r"(?s)jumps over zero.*test_odes.py"):
        run(tf.gradients(time, speed))


def test_an_event_that_never_comes_is_an_error(run):
    with pytest.raises(Failure, match=r"(?s)did not cross zero.*test_odes.py"):
        run(tf.odeint_until(fall, double([0, 10]), 0.0, lambda y, t: y[0] - 26))


@pytest.mark.parametrize(
    ("build", "error", "text"),
    [
        (lambda: tf.odeint(tf.add, 1.0, [0, 1], method="euler"), ValueError, "one of"),
        (lambda: tf.odeint(tf.add, 1.0, 1.0), ValueError, "a vector"),
        (lambda: tf.odeint(tf.add, 1.0, []), ValueError, "at least one"),
        (lambda: tf.odeint(tf.add, 1.0, [0, 1], rtol=0), ValueError, "positive"),
        (lambda: tf.odeint(tf.add, 1.0, [0, 1], atol=-1), ValueError, "not negative"),
        (lambda: tf.odeint(tf.add, 1.0, [0, 1], max_step_size=0), ValueError, "max_step_size"),
        (lambda: tf.odeint(tf.add, 1.0, [0, 1], checkpoints=0), ValueError, "checkpoints"),
        (lambda: tf.odeint(lambda t, y: y, [1.0, 2.0], [0, 1]), ValueError, "the shape"),
        (lambda: tf.odeint_until(tf.add, 1.0, 0, lambda y, t: y > 2), TypeError, "one float"),
    ],
)
def test_a_mistake_names_the_line(build, error, text):
    with pytest.raises(error, match=f"(?s){text}.*test_odes.py"):
        build()
