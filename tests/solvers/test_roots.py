"""`find_root` and `fixed_point`, against closed forms and SciPy."""

import numpy as np
import pytest
import scipy.optimize
import scipy.special

import autodiff as tf
from tests.samples import numbers

Failure = tf.errors.InvalidArgumentError


def double(value):
    return tf.constant(value, tf.float64)


def three_orders(y, x):
    found = [y]
    for _ in range(3):
        found += tf.gradients(found[-1], x)
    return found


def newtons_root(residual, guess):
    def step(z):
        return z - residual(z) / tf.gradients(residual(z), z)[0]

    return tf.while_loop(lambda z: abs(residual(z)) > 1e-13, step, [guess])


SQUARE_ROOTS = {
    "newton": lambda x: tf.find_root(lambda z: z * z - x, 1.0),
    "bracket": lambda x: tf.find_root(lambda z: z * z - x, None, bracket=(0.0, 10.0)),
    "own": lambda x: tf.find_root(lambda z: z * z - x, double(1), solver=newtons_root),
    "anderson": lambda x: tf.fixed_point(lambda z: (z + x / z) / 2, double(1)),
}


@pytest.mark.parametrize("method", SQUARE_ROOTS)
def test_a_square_root_has_its_derivatives_also_from_an_exact_guess(session, method):
    x = tf.placeholder(tf.float64, [])
    y = SQUARE_ROOTS[method](x)
    (tangent,) = tf.jvp(y, x, 1.0)
    fetches = [*three_orders(y, x), tangent, *tf.jvp(tangent, x, 1.0), *tf.gradients(tangent, x)]
    for a in (1.0, 7.0):
        slope, curvature = a**-0.5 / 2, -(a**-1.5) / 4
        want = [a**0.5, slope, curvature, 3 * a**-2.5 / 8, slope, curvature, curvature]
        np.testing.assert_allclose(session.run(fetches, {x: a}), want, 1e-11)


@pytest.mark.parametrize(
    ("residual", "guess", "want"),
    [
        (lambda z: tf.atan(z - 1), 30.0, 1.0),
        (lambda z: tf.exp(z) - 2, -30.0, np.log(2)),
        (lambda z: tf.log(z) + 3, 5.0, np.exp(-3)),
        (lambda z: z * z - 2, 0.0, np.sqrt(2)),
        (lambda z: z * z - 1e-30, 1.0, 1e-15),
        (lambda z: z * z - 1e30, 1.0, 1e15),
        (lambda z: 1e-200 * (z**3 - 8), 1.0, 2.0),
        (lambda z: tf.exp(z) - 1, 1.0, 0.0),
        (lambda z: tf.sin(z) + z**3, 0.7, 0.0),
        (lambda z: z + tf.nn.relu(z - 1) * 3 - 1, 4.0, 1.0),
        (lambda z: tf.sin(z - 1e9) - 0.5, 1e9, 1e9 + np.pi / 6),
    ],
)
def test_newton_needs_no_tuning(run, residual, guess, want):
    got = run(tf.find_root(residual, double(guess)))
    np.testing.assert_allclose(got, want, 1e-13, 0 if want else 1e-15)


@pytest.mark.parametrize(
    ("residual", "guess"),
    [
        (lambda m, z: m.stack([10 * (z[1] - z[0] ** 2), 1 - z[0]]), [-1.2, 1.0]),
        (
            lambda m, z: m.stack([1e4 * z[0] * z[1] - 1, m.exp(-z[0]) + m.exp(-z[1]) - 1.0001]),
            [0.0, 1.0],
        ),
        (lambda m, z: m.stack([z[0] + z[1] - 3, z[0] ** 2 + z[1] ** 2 - 9]), [1.0, 5.0]),
    ],
)
def test_hard_systems_agree_with_scipy(run, residual, guess):
    want = scipy.optimize.fsolve(lambda z: residual(np, z), guess, xtol=1e-13)
    got = run(tf.find_root(lambda z: residual(tf, z), np.array(guess)))
    np.testing.assert_allclose(got, want, 1e-9, 1e-12)


@pytest.mark.parametrize(
    ("build", "text"),
    [
        (lambda: tf.find_root(lambda z: z * z + 1, double(0.5)), "did not converge"),
        (lambda: tf.find_root(lambda z: z * z + 1e-30, double(0.5)), "did not converge"),
        (lambda: tf.find_root(tf.exp, double(0.5)), "did not converge"),
        (lambda: tf.find_root(lambda z: z**3 - 2, double(50), max_steps=3), r"in \[3\] steps"),
        (lambda: tf.find_root(lambda z: z * z, double(0)), "singular"),
        (lambda: tf.find_root(lambda z: z * z, double(1)), "singular"),
        (lambda: tf.find_root(lambda z: (z - 1) ** 2, double(3)), "singular"),
        (lambda: tf.find_root(lambda z: z * z - 2 * z + 1, double(3)), "singular"),
        (lambda: tf.find_root(lambda z: (z - 1) ** 3, double(0), bracket=(0, 3)), "singular"),
        (lambda: tf.find_root(lambda z: tf.stack([z[0] + z[1]] * 2), double([1, -1])), "singular"),
        (lambda: tf.find_root(lambda z: 1 / z, double(1), bracket=(-1, 2)), "did not converge"),
        (lambda: tf.find_root(tf.cos, double(1), bracket=(0, 1)), "must change its sign"),
        (lambda: tf.find_root(tf.cos, double(1), solver=lambda f, z: z), "by its solver"),
        (lambda: tf.fixed_point(lambda z: z + 1, double(1), max_steps=50), "did not converge"),
        (lambda: tf.fixed_point(lambda z: z * z + 1, double(1), max_steps=99), "did not converge"),
        (lambda: tf.fixed_point(lambda z: z, double(1)), "singular"),
        (lambda: tf.fixed_point(lambda z: z + 1, double([1e13] * 70), max_steps=50), "converge"),
        (lambda: tf.find_root(lambda z: z * z - [2, -1, 4], double([1, 1, 1])), "converge"),
        (
            lambda: tf.find_root(
                lambda z: [z[0] - 1e9, z[1] ** 2 + 1, 1e-12 * (z[2] - 1)], double([1, 0.7, 0])
            ),
            "no solution",
        ),
    ],
)
def test_no_last_iterate_passes_as_an_answer(run, build, text):
    with pytest.raises(Failure, match=text) as caught:
        run(build())
    assert "residual" in caught.value.message
    assert "test_roots.py" in caught.value.message


@pytest.mark.parametrize(("dtype", "root"), [(tf.float32, 1e-9), (tf.float64, 1e-40)])
def test_a_bracket_may_be_far_wider_than_its_root(run, dtype, root):
    x = tf.constant(root, dtype)
    z = tf.find_root(lambda z: z * z - x * x, None, bracket=(tf.zeros_like(x), 1e3))
    np.testing.assert_allclose(run([z, *tf.gradients(z, x)]), [root, 1], 1e-6)


@pytest.mark.parametrize("shape", [(0, 2), (300, 200)])
def test_elementwise_equations_are_each_damped_and_need_no_matrix(session, shape):
    x, a = tf.placeholder(tf.float64, [None, None]), 300 * numbers(*shape)
    z = tf.find_root(lambda z: tf.atan(z - x) - 0.5 * tf.ones_like(z), tf.zeros_like(x))
    got, slope = session.run([z, *tf.gradients(z * z, x)], {x: a})
    np.testing.assert_allclose([got, slope / 2], [a + np.tan(0.5)] * 2, 1e-12, 1e-12)


def test_a_small_unknown_of_a_fixed_point_gets_digits_of_its_own(run):
    z = tf.fixed_point(lambda z: (z[0] / 2 + 1e6, 1e-9 * tf.cos(z[1] / 1e-9)), (double(0), 0.0))
    np.testing.assert_allclose(run(z), [2e6, 0.7390851332151607e-9], 1e-5)


def test_a_failure_in_c_gives_the_residual():
    x = tf.placeholder(tf.float64, [])
    root = tf.find_root(lambda z: z - x, double(1), solver=lambda f, z: z)
    with pytest.raises(Failure, match=r"(?s)the residual is \[2\.5\] .*tf\.find_root\(lambda"):
        tf.compile([x], root, backend="native")(3.5)


@pytest.mark.parametrize(
    ("step", "guess", "want"),
    [
        (tf.cos, 1.0, 0.7390851332151607),
        (
            lambda z: tf.tanh(2 * z),
            0.1,
            scipy.optimize.brentq(lambda z: np.tanh(2 * z) - z, 0.5, 1),
        ),
        (lambda z: 0.9999 * z + 1, 0.0, 1e4),
        (lambda z: 3 * z + 2, 5.0, -1.0),
        (lambda z: 4 - 3 * z, 5.0, 1.0),
        (lambda z: tf.sin(z) / 2, 1.0, 0.0),
    ],
)
def test_a_fixed_point_is_the_limit_of_its_iteration_if_there_is_one(run, step, guess, want):
    np.testing.assert_allclose(run(tf.fixed_point(step, double(guess))), want, 1e-9, 1e-20)


@pytest.mark.parametrize("count", [5, 90])
def test_an_equilibrium_has_the_gradient_of_the_theorem(session, count):
    w, b, weights = numbers(count, count) / (3 * count**0.5), numbers(count), numbers(count, seed=1)
    matrix, bias = tf.constant(w), tf.constant(b)
    z = tf.fixed_point(lambda z: tf.tanh(tf.linalg.matvec(matrix, z) + bias), 0 * bias)
    loss = tf.reduce_sum(z * weights)
    got, to_w, to_b, along = session.run(
        [z, *tf.gradients(loss, [matrix, bias]), tf.jvp(loss, bias, b)]
    )
    np.testing.assert_allclose(got, np.tanh(w @ got + b), atol=1e-11)
    slopes = 1 - got**2
    want = slopes * np.linalg.solve((np.eye(count) - slopes[:, None] * w).T, weights)
    np.testing.assert_allclose(to_b, want, atol=1e-9)
    np.testing.assert_allclose(to_w, np.outer(want, got), atol=1e-9)
    np.testing.assert_allclose(along, [want @ b], 1e-9)


def laplacian(m, u):
    padded = m.pad(u, [[1, 1]] * len(u.shape))
    if len(u.shape) == 1:
        return padded[2:] + padded[:-2] - 2 * u
    return padded[2:, 1:-1] + padded[:-2, 1:-1] + padded[1:-1, 2:] + padded[1:-1, :-2] - 4 * u


SPARSE = {
    "line": ((300,), lambda m, u: 0),
    "square": ((12, 14), lambda m, u: 0),
    "ring": ((200,), lambda m, u: 0.1 * m.roll(u, 1, 0) - 0.1 * u),
    "arrow": (
        (450,),
        lambda m, u: 1e-6 * (m.concat([(u[None] @ np.ones((450, 1)))[0], u[1:] * 0], 0) + u[0]),
    ),
}


@pytest.mark.parametrize("name", SPARSE)
def test_large_sparse_systems_agree_with_dense_algebra(session, name):
    shape, more = SPARSE[name]
    a, h = numbers(*shape), 1 / (shape[0] + 1) ** 2
    source = tf.constant(a)
    u = tf.find_root(lambda u: laplacian(tf, u) + more(tf, u) + h * (source - u**3), 0 * source)
    got, slope = session.run([u, *tf.gradients(u * u, source)])

    def linear(u):
        return laplacian(np, u) + more(np, u)

    np.testing.assert_allclose(linear(got) + h * (a - got**3), 0, atol=1e-14)
    matrix = np.stack([linear(e.reshape(shape)).ravel() for e in np.eye(a.size)], 1)
    matrix -= np.diag(3 * h * got.ravel() ** 2)
    np.testing.assert_allclose(
        slope.ravel(), -h * np.linalg.solve(matrix.T, 2 * got.ravel()), 1e-7, 1e-14
    )


def test_states_may_be_nests_of_any_sizes(session):
    x = tf.placeholder(tf.float64, [None])

    def residual(z):
        return z["w"] * tf.exp(z["w"]) - x, z["total"] - tf.reduce_sum(z["w"])

    found = tf.find_root(residual, {"w": tf.ones_like(x), "total": 0.0})
    a = numbers(4, low=0.5)
    got, (slope,) = session.run([found, tf.gradients(found["total"], x)], {x: a})
    w = scipy.special.lambertw(a).real
    np.testing.assert_allclose([*got["w"], got["total"]], [*w, w.sum()], 1e-13)
    np.testing.assert_allclose(slope, w / (a * (1 + w)), 1e-12)


def test_roots_work_inside_loops_maps_and_one_another(session):
    a = numbers(10, low=0.5)
    x, root = tf.constant(a), SQUARE_ROOTS["newton"]
    looped = tf.while_loop(lambda i, _: i < 2, lambda i, y: (i + 1, root(y)), [0, x[0]])[1]
    nested = tf.find_root(lambda z: root(z) - x[0], double(1))
    got = session.run([three_orders(y, x)[:3] for y in (tf.vmap(root)(x), looped, nested)])
    np.testing.assert_allclose(got[0], [a**0.5, a**-0.5 / 2, -(a**-1.5) / 4], 1e-11)
    first = [[y, slope[0], curvature[0]] for y, slope, curvature in got[1:]]
    b = a[0]
    want = [[b**0.25, b**-0.75 / 4, -3 * b**-1.75 / 16], [b * b, 2 * b, 2]]
    np.testing.assert_allclose(first, want, 1e-11)


def test_the_function_is_called_once_and_its_closure_is_not_read_again(run):
    x, calls, roots = double(1), [], []
    for k in (4.0, 9.0):
        roots.append(tf.find_root(lambda z: calls.append(k) or z * z - k * x, double(1)))  # noqa: B023
    np.testing.assert_allclose(run([tf.gradients(y, x)[0] for y in roots]), [1, 1.5])
    assert calls == [4, 9]


def test_variables_draws_and_branches_inside(session):
    v = tf.Variable(np.float64(3))

    def residual(z):
        noise = tf.random_uniform([], 1, 2, tf.float64)
        return tf.cond(
            z > 0, lambda: z * z - v * noise, lambda: z - tf.random_uniform([], 1, 2, tf.float64)
        )

    root = tf.find_root(residual, double(1))
    session.run(v.initializer)
    got, (slope,) = session.run([root, tf.gradients(root, v)])
    assert 3 <= got**2 <= 6
    np.testing.assert_allclose(slope, got / 6)


def test_a_users_rule_inside_holds_at_every_order(session):
    @tf.custom_gradient
    def exponential(z):
        y = tf.reshape(tf.py_func(np.exp, [z], tf.float64), [])
        return y, lambda grad: grad * y

    x = double(2)
    root = tf.find_root(lambda z: exponential(z) - x, double(0))
    np.testing.assert_allclose(session.run(three_orders(root, x)), [np.log(2), 0.5, -0.25, 0.25])


def test_a_function_with_no_rule_has_a_root_but_no_gradient(run):
    x = double(2)

    def residual(z):
        return tf.reshape(tf.py_func(np.exp, [z], tf.float64), []) - x

    root = tf.find_root(residual, None, bracket=(double(0), 1.0))
    np.testing.assert_allclose(run(root), np.log(2))
    with pytest.raises(LookupError, match="Python function"):
        tf.gradients(root, x)


def test_float32_is_solved_to_its_own_precision(session):
    x = tf.constant(np.float32([0.5, 2, 300]))
    for y in tf.find_root(lambda z: z * z - x, x), tf.fixed_point(lambda z: (z + x / z) / 2, x):
        got = session.run([y, *tf.gradients(y, x)])
        np.testing.assert_allclose(
            got, np.array([0.5, 2, 300]) ** [[0.5], [-0.5]] / [[1], [2]], 1e-5
        )


@pytest.mark.parametrize(
    ("build", "error", "text"),
    [
        (lambda: tf.find_root(lambda z: z[0], [1.0, 2.0]), ValueError, "must be as many"),
        (lambda: tf.find_root(tf.sin, tf.constant(1)), TypeError, "float32 or all float64"),
        (lambda: tf.find_root(tf.sin, [1.0, 2.0], bracket=(0, 1)), ValueError, "one unknown"),
        (lambda: tf.find_root(tf.sin, 1.0, bracket=(0, 1, 2)), ValueError, "a pair"),
        (lambda: tf.find_root(tf.sin, 1.0, tolerance=-1), ValueError, "positive"),
        (lambda: tf.find_root(tf.sin, 1.0, max_steps=2.5), ValueError, "whole"),
        (lambda: tf.find_root(1.0, tf.sin), TypeError, "must be a function"),
        (lambda: tf.fixed_point(lambda z: (z, z), (1.0, 2.0, 3.0)), ValueError, "structure"),
        (lambda: tf.fixed_point(lambda z: z[:1], [1.0, 2.0]), ValueError, "the shape"),
        (lambda: tf.fixed_point(lambda z: tf.Variable(1.0).assign(z), 1.0), ValueError, "write"),
    ],
)
def test_a_mistake_names_the_line(build, error, text):
    with pytest.raises(error, match=f"(?s){text}.*test_roots.py"):
        build()
