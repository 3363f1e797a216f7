"""Complex states and captures, against closed forms and central differences of those."""

import numpy as np
import pytest
import scipy.linalg

import autodiff as tf

PAULI_X, PAULI_Y = np.array([[0, 1], [1, 0j]]), np.array([[0, -1j], [1j, 0]])
HAMILTONIAN = 0.7 * PAULI_X + 0.4 * PAULI_Y + np.diag([0.3, -0.2])
START, WEIGHTS = np.array([0.6, 0.8j]), np.array([1 - 2j, 0.5 + 1j])
TIGHT = {"rtol": 1e-9, "atol": 1e-11}


def run(fetches, feeds=None, backend="numpy"):
    return tf.Session(backend=backend).run(fetches, feeds)


def slope(loss, point):
    """d/dx + i d/dy of a real function."""
    point = np.asarray(point)
    units = [1, 1j] if np.iscomplexobj(point) else [1]
    steps = 1e-6 * np.eye(point.size).reshape(-1, *point.shape)
    found = [sum(u * (loss(point + u * h) - loss(point - u * h)) for u in units) for h in steps]
    return np.reshape(found, point.shape) / 2e-6


def assert_like(solve, exact, *points, tolerance=1e-6, backend="numpy"):
    """The solution, and the gradients of a real function of it."""
    xs = [tf.constant(np.asarray(point)) for point in points]
    y, wanted = solve(*xs), exact(*points)
    weights = np.resize(WEIGHTS, np.shape(wanted))
    loss = tf.reduce_sum(tf.real(tf.cast(y, tf.complex128) * weights))
    found, slopes = run([y, tf.gradients(loss, xs)], backend=backend)
    np.testing.assert_allclose(found, wanted, atol=tolerance)
    for k, got in enumerate(slopes):

        def moved(x, k=k):
            return np.sum(exact(*points[:k], x, *points[k + 1 :]) * weights).real

        np.testing.assert_allclose(got, slope(moved, points[k]), atol=10 * tolerance)


@pytest.mark.parametrize(
    ("method", "backend"),
    [
        ("dopri5", "numpy"),
        pytest.param("dopri5", "native", marks=pytest.mark.full),
        pytest.param("stiff", "numpy", marks=pytest.mark.full),
        pytest.param("rk4", "numpy", marks=pytest.mark.full),
    ],
)
def test_a_schrodinger_equation(method, backend):
    def solve(hamiltonian, start, end):
        times = end * np.linspace(0, 1, 60 if method == "rk4" else 2)

        def rates(psi, _):
            return -1j * tf.linalg.matvec(hamiltonian, psi)

        return tf.odeint(rates, start, times, method=method, **TIGHT)[-1]

    def exact(hamiltonian, start, end):
        return scipy.linalg.expm(-1j * end * hamiltonian) @ start

    assert_like(solve, exact, HAMILTONIAN, START, 1.3, backend=backend)


def test_rates_that_are_not_holomorphic():
    def solve(gain, start):
        def rates(z, _):
            return tf.complex(0 * gain, gain * tf.abs(z) ** 2) * z

        return tf.odeint(rates, start, [0, 1], **TIGHT)[-1]

    assert_like(solve, lambda gain, z: z * np.exp(1j * gain * abs(z) ** 2), 1.5, START)


def test_a_real_state_with_a_complex_capture():
    def solve(c):
        return tf.odeint(lambda y, _: tf.imag(c * c) * y, np.float64(1), [0, 1], **TIGHT)[-1]

    assert_like(solve, lambda c: np.exp((c * c).imag), 0.5 - 0.7j)


def test_a_state_of_real_and_complex_parts_with_sizes_that_the_run_gives():
    start = tf.placeholder(tf.complex64, [None])

    def rates(state, _):
        return (1j - 1) * state[0], tf.reduce_sum(tf.abs(state[0]) ** 2)

    z, total = tf.odeint(rates, (start, 0.0), [0, 1], atol=(1e-7, 1e-8))
    assert (z.dtype, total.dtype, z.shape.as_list()) == (tf.complex64, tf.float32, [2, None])
    z, total = run([z[1], total[1]], {start: START})
    np.testing.assert_allclose(z, START * np.exp(1j - 1), rtol=1e-5)
    np.testing.assert_allclose(total, (1 - np.exp(-2)) / 2, rtol=1e-5)


def test_python_numbers_take_the_precision_of_the_function():
    single = tf.constant(1j, tf.complex64)
    assert tf.odeint(lambda y, _: 1j * y, [1, 1j], [0, 1]).dtype is tf.complex128
    assert tf.odeint(lambda y, _: single * y, [1, 1j], [0, 1]).dtype is tf.complex64
    assert tf.contrib.integrate.odeint(lambda y, _: 1j * y, 1j, [0, 1]).dtype is tf.complex128


@pytest.mark.full
def test_an_event_of_a_complex_state():
    def solve(rate, level):
        time, z = tf.odeint_until(
            lambda z, _: rate * z, 1 + 0j, 0.0, lambda z, _: tf.abs(z) - tf.abs(level), **TIGHT
        )
        return tf.stack([tf.cast(time, z.dtype), z])

    def exact(rate, level):
        time = np.log(abs(level)) / rate.real
        return np.array([time, np.exp(rate * time)])

    assert_like(solve, exact, 0.8 + 2j, 1 - 1.5j)


@pytest.mark.full
def test_no_gradient_misses_the_jump_at_a_branch_cut():
    start = tf.constant(-1 + 0.5j)
    z = tf.odeint(lambda z, _: -2j + 0.3 * tf.log(z), start, [0, 1])[-1]
    with pytest.raises(tf.errors.InvalidArgumentError, match="a jump moves"):
        run(tf.gradients(tf.imag(z), start))


def test_roots_and_fixed_points():
    assert_like(lambda c: tf.find_root(lambda z: z * z - c, [1 + 0j, 1]), np.sqrt, WEIGHTS)
    assert_like(
        lambda a, b: tf.fixed_point(lambda z: a * tf.conj(z) + b, 0j),
        lambda a, b: (b + a * np.conj(b)) / (1 - abs(a) ** 2),
        0.3 - 0.4j,
        1 + 2j,
    )


def test_two_real_equations_give_one_complex_unknown():
    def solve(radius, angle):
        return tf.find_root(lambda z: (tf.abs(z) - radius, tf.angle(z) - angle), 1 + 1j)

    assert_like(solve, lambda radius, angle: radius * np.exp(1j * angle), 2.0, 0.6)


@pytest.mark.parametrize("symmetric", [False, True])
def test_linear_systems(symmetric):
    def solve(matrix, rhs):
        return tf.linear_solve(lambda v: tf.linalg.matvec(matrix, v), rhs, symmetric=symmetric)

    matrix = HAMILTONIAN + 2 * np.eye(2) + (0 if symmetric else np.outer(WEIGHTS, START))
    assert_like(solve, np.linalg.solve, matrix, START)


def test_a_solver_of_the_users_is_given_the_adjoint_for_a_gradient():
    def solve(scale, rhs):
        return tf.linear_solve(lambda v: scale * v, rhs, solver=lambda f, b: b / f(tf.ones_like(b)))

    assert_like(solve, lambda scale, rhs: rhs / scale, WEIGHTS, START)


def test_a_users_rule_in_a_solver_is_not_conjugated_again():
    @tf.custom_gradient
    def square(z):
        return z * z, lambda grad: grad * tf.conj(2 * z)

    assert_like(lambda c: tf.find_root(lambda z: square(z) - c, 1 + 0j), np.sqrt, 1 - 2j)


@pytest.mark.full
def test_the_checker_agrees_to_the_second_order():
    rate = tf.constant(0.3 + 1j, tf.complex64)
    z = tf.odeint(lambda z, _: rate * z + 0.2 * tf.conj(z), 1j, [0, 0.5])[-1]
    tf.test.assert_gradients(tf.find_root(lambda w: w * w * w - z, 1 + 1j), [rate], order=2)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: tf.odeint(lambda y, _: y, 1.0, tf.constant([0, 1j])),
        lambda: tf.odeint(lambda y, _: y, 1j, [0, 1], atol=tf.constant(1j)),
        lambda: tf.odeint(lambda y, _: y, 1j, [0, 1], rtol=tf.constant(1j)),
        lambda: tf.odeint(lambda y, _: tf.complex(y, y), tf.constant(1.0), [0, 1]),
        lambda: tf.odeint(lambda y, _: tf.real(y), 1j, [0, 1]),
        lambda: tf.odeint_until(lambda y, _: y, 1j, 0.0, lambda y, _: y - 2),
        lambda: tf.find_root(lambda z: z, 0.0, bracket=(tf.constant(1j), 1)),
    ],
)
def test_no_imaginary_part_is_dropped(mistake):
    with pytest.raises(TypeError, match="complex"):
        mistake()
