"""`matrix_function`, `polar`, `pinv`, `sqrtm` and `logm`, where eigenvalues meet."""

import pickle

import mpmath
import numpy as np
import pytest
from scipy import linalg

import autodiff as tf
from tests.ops.linalg import along_lines as lines
from tests.ops.linalg.along_lines import GAPS, assert_matches, compiled, exact, like, weighted
from tests.samples import numbers

full = pytest.mark.full
matrix_function = tf.linalg.matrix_function


def of_eigenvalues(f, a):
    values, vectors = mpmath.eigh(a)
    return vectors * mpmath.diag([f(value) for value in values]) * vectors.H


def check_function(f, reference, spectra, dtype=float, tolerance=1e-9):
    direction, weights = lines.hermitian(like(dtype, 3, 3, seed=1)), like(complex, 3, 3, seed=2)
    ours = compiled(lambda a: tf.cast(matrix_function(f, a), tf.complex128) * weights, direction, 2)
    for values in spectra:
        point = lines.with_eigenvalues(values, dtype)
        want = exact(lambda a: weighted(weights, of_eigenvalues(reference, a)), point, direction, 2)
        assert_matches(ours(point), want, tolerance)


def closing(at, gaps=GAPS):
    """Two eigenvalues that meet, and three."""
    return [[at, at + gap, third] for gap in gaps for third in (at + 2.5, at + 2.3 * gap)]


def test_two_orders_are_right_as_eigenvalues_meet():
    check_function(tf.exp, mpmath.exp, closing(0.5, GAPS[::3]))


SMOOTH = {
    "exp": (tf.exp, mpmath.exp, 0.5),
    "log": (tf.log, mpmath.log, 0.3),
    "power": (lambda e: e**-1.5, lambda e: e**-1.5, 0.7),
    "cancelling": (lambda e: tf.exp(e) - 1 - e, lambda e: mpmath.exp(e) - 1 - e, 0),
    "offset": (lambda e: 100 + tf.sin(e), lambda e: 100 + mpmath.sin(e), 1),
    "steep": (lambda e: tf.tanh(30 * e), lambda e: mpmath.tanh(30 * e), 0.02),
    "wave": (lambda e: tf.exp(-9j * tf.cast(e, tf.complex128)), lambda e: mpmath.expj(-9 * e), 1),
}


@full
@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("name", SMOOTH)
def test_they_are_right_for_every_gap(name, dtype):
    f, reference, at = SMOOTH[name]
    check_function(f, reference, closing(at), dtype)


KINKED = {
    "relu": (tf.nn.relu, lambda e: max(e, 0)),
    "abs": (tf.abs, abs),
    "sign": (tf.sign, mpmath.sign),
    "clip": (lambda e: tf.clip_by_value(e, 0, 0.01), lambda e: min(max(e, 0), mpmath.mpf(0.01))),
    "where": (
        lambda e: tf.where(e > 0, tf.sqrt(e), 2 * tf.zeros_like(e)),
        lambda e: mpmath.sqrt(max(e, 0)),
    ),
}


@pytest.mark.parametrize("name", [pytest.param(k, marks=[full] * (k != "clip")) for k in KINKED])
def test_eigenvalues_may_lie_on_both_sides_of_a_kink_or_a_jump(name):
    spectra = [[-1, -1, 2], [-1, 2, 2 + 1e-9], [-1e-3, 1e-3, 1e-3], [-2e-9, -1e-9, 1e-9]]
    check_function(*KINKED[name], spectra)


@pytest.mark.parametrize(
    ("f", "reference"),
    [
        (tf.log, mpmath.log),
        pytest.param(tf.sqrt, mpmath.sqrt, marks=full),
        pytest.param(lambda e: 1 / e, lambda e: 1 / e, marks=full),
    ],
)
def test_eigenvalues_may_lie_close_to_a_pole(f, reference):
    direction, weights = lines.hermitian(numbers(3, 3, seed=1)), numbers(3, 3, seed=2)
    ours = compiled(lambda a: matrix_function(f, a) * weights, direction, 2)
    for ratio in (1, 1 + 1e-9, 1.003, 2, 1e6):
        point = np.diag([1e-15, ratio * 1e-15, 1])
        want = exact(lambda a: weighted(weights, of_eigenvalues(reference, a)), point, direction, 2)
        assert_matches(ours(point), want, 1e-9)


def test_a_real_singularity_stays_visible(run):
    a = tf.constant(np.diag([0.0, 1]))
    assert not np.isfinite(run(tf.gradients(matrix_function(tf.sqrt, a), a)[0])[0, 0])


@pytest.mark.parametrize("dtype", [float, pytest.param(complex, marks=full)])
def test_gradients_reach_what_f_uses_and_mix_with_those_of_the_matrix(run, dtype):
    a, rates = tf.constant(lines.with_eigenvalues([1, 1, 2], dtype)), tf.constant(like(dtype, 2))
    weights, found = like(dtype, 3, 3), []
    lower = tf.matrix_band_part(a, -1, 0)
    whole = lower + tf.linalg.adjoint(lower) - tf.diag(tf.cast(tf.real(tf.diag_part(a)), a.dtype))
    ours = matrix_function(lambda e: rates[0] * tf.exp(rates[1] * tf.cast(e, a.dtype)), a)
    for y in (ours, rates[0] * tf.linalg.expm(rates[1] * whole)):
        by_rates, by_matrix = tf.gradients(tf.real(y * weights), [rates, a])
        second = tf.gradients(tf.real(by_rates * by_rates), [rates, a])
        found.append(run([by_rates, *second, *tf.jvp(by_matrix, [rates], [like(dtype, 2)])]))
    for got, want in zip(*found, strict=True):
        np.testing.assert_allclose(got, want, 1e-11, 1e-11)


def test_what_f_uses_may_have_a_batch_of_its_own(run):
    a, times = lines.with_eigenvalues([1, 1, 2]), tf.placeholder(tf.float64, [None])
    waves = matrix_function(lambda e: tf.exp(tf.complex(0 * e, times[:, None] * e)), a)
    want = [linalg.expm(1j * t * a) for t in (0.5, 2)]
    np.testing.assert_allclose(run(waves, {times: [0.5, 2]}), want, atol=1e-14)


def test_the_third_order_raises_with_the_line():
    a = tf.constant(np.eye(2))
    y = matrix_function(tf.exp, a)
    for _ in range(2):
        (y,) = tf.gradients(y * y, a)
    for differentiate in (tf.gradients, lambda y, a: tf.jvp(y, a, a)):
        with pytest.raises(LookupError, match=r"(?s)up to order 2.*test_matrix_functions\.py"):
            differentiate(y, a)


@tf.custom_gradient
def with_rule(x):
    return x * 1, lambda grad: grad


@pytest.mark.parametrize(
    ("f", "message"),
    [
        (tf.nn.softmax, "not elementwise"),
        (lambda e: e - tf.reduce_max(e), "not elementwise"),
        (lambda e: e[::-1], "not elementwise"),
        (lambda e: tf.cond(tf.constant(True), lambda: e, lambda: -e), "not elementwise"),
        (lambda e: e * np.array([1.0, 2]), "all eigenvalues alike"),
        (with_rule, "rule of your own"),
    ],
)
def test_a_function_that_is_not_elementwise_is_refused(f, message):
    with pytest.raises(ValueError, match=message):
        matrix_function(f, np.eye(2))


def test_a_weight_for_each_eigenvalue_is_refused_when_it_is_fed(run):
    weights = tf.placeholder(tf.float64)
    with pytest.raises(tf.errors.InvalidArgumentError, match="all eigenvalues alike"):
        run(matrix_function(lambda e: e * weights, np.eye(2)), {weights: [1, 2]})


def cases(quick, shapes):
    slow = [pytest.param(shape, d, 3, marks=full) for shape in shapes for d in (float, complex)]
    return pytest.mark.parametrize(("shape", "dtype", "order"), [(quick, float, 2), *slow])


SHAPES = [(3, 3), (4, 3), (3, 4)]


@cases((4, 3), SHAPES)
def test_polar_is_right_as_singular_values_meet(shape, dtype, order):
    direction, weights = like(dtype, *shape, seed=1), like(dtype, *shape, seed=2)
    others = like(dtype, shape[1], shape[1])

    def loss(a):
        u, p = tf.linalg.polar(a)
        return tf.reduce_sum(u * weights) + tf.reduce_sum(p * others)

    def reference(a):
        u, s, vh = mpmath.svd(a)
        return weighted(weights, u * vh) + weighted(others, vh.H * mpmath.diag(s) * vh)

    ours = compiled(loss, direction, order)
    for values in closing(1, GAPS[:: 6 if order == 2 else 1]):
        point = lines.with_singular_values(values, shape, dtype)
        assert_matches(ours(point), exact(reference, point, direction, order), 1e-11)


def test_polar_of_a_nearly_singular_square_matrix_keeps_its_digits():
    direction, weights = numbers(3, 3, seed=1), numbers(3, 3, seed=2)
    point = lines.with_singular_values([1, 1, 1e-12], (3, 3))
    ours = compiled(lambda a: tf.linalg.polar(a).u * weights, direction, 2, modes="r")

    def reference(a):
        u, _, vh = mpmath.svd(a)
        return weighted(weights, u * vh)

    assert_matches(ours(point), exact(reference, point, direction, 2), 1e-11)


@pytest.mark.parametrize(("shape", "values"), [((3, 3), [1, 0, 0]), ((3, 2), [1, 0])])
def test_polar_below_full_rank_has_no_derivative(shape, values):
    ours = compiled(lambda a: tf.linalg.polar(a).u, numbers(*shape), 1)
    assert np.isnan(ours(lines.with_singular_values(values, shape))[1]).all()


@cases((3, 4), SHAPES)
def test_pinv_is_right_at_equal_and_at_dropped_singular_values(shape, dtype, order):
    direction, weights = like(dtype, *shape, seed=1), like(dtype, *shape[::-1], seed=2)

    def reference(a):
        u, s, vh = mpmath.svd(a)
        return weighted(weights, vh.H * mpmath.diag([1 / x if x > 0.6 else 0 for x in s]) * u.H)

    ours = compiled(lambda a: tf.linalg.pinv(a, 0.3) * weights, direction, order)
    for values in ([2, 2, 2], [2, 2, 0], [2, 0, 0], [2, 2 - 1e-9, 0.5], [2, 0.4, 0.4]):
        point = lines.with_singular_values(values, shape, dtype)
        assert_matches(ours(point), exact(reference, point, direction, order), 1e-11)


def test_pinv_takes_a_cutoff_for_each_matrix(session):
    got = session.run(tf.linalg.pinv(np.array([np.diag([2.0, 1])] * 2), [0.1, 0.7]))
    np.testing.assert_allclose(got, [np.diag([0.5, 1]), np.diag([0.5, 0])])


JORDAN = np.array([[2.0, 1, 0], [0, 2, 1], [0, 0, 2]])
TURNING = np.array([[-1.0, -0.5, 1], [0.5, -1, 0], [0, 0, 30]])
INVERSES = [(tf.linalg.sqrtm, lambda x: x @ x), (tf.linalg.logm, tf.linalg.expm)]


@pytest.mark.parametrize(("function", "inverse"), INVERSES)
@pytest.mark.parametrize(("dtype", "order"), [(float, 2), pytest.param(complex, 3, marks=full)])
def test_roots_and_logarithms_are_undone_at_every_order(function, inverse, dtype, order):
    direction, weights = like(dtype, 3, 3, seed=1), like(dtype, 3, 3, seed=2)
    ours = compiled(lambda a: inverse(function(a)) * weights, direction, order)
    basis = like(dtype, 3, 3) + 4 * np.eye(3)
    for point in (np.eye(3), JORDAN, basis @ JORDAN @ np.linalg.inv(basis), TURNING):
        want = [np.sum(x * weights).real for x in (point, direction)] + [0] * (order - 1)
        assert_matches(ours(point.astype(dtype)), want, 1e-10)


@pytest.mark.parametrize(
    ("function", "value", "slope"),
    [(tf.linalg.sqrtm, 2j, -0.25j), (tf.linalg.logm, np.log(-4 + 0j), -0.25)],
)
def test_a_negative_eigenvalue_is_nan_if_real_and_else_above_the_cut(run, function, value, slope):
    a = tf.constant(lines.with_eigenvalues([-4, -4]) + 0j)
    real, got, tangent = run([function(tf.real(a)), function(a), *tf.jvp(function(a), a, a / -4)])
    assert np.isnan(real).all()
    np.testing.assert_allclose([got, tangent], [value * np.eye(2), slope * np.eye(2)], atol=1e-14)


def test_a_singular_matrix_may_have_a_root_but_no_logarithm_and_no_slope(run):
    a = tf.constant(np.array([np.diag([0.0, 4]), np.zeros((2, 2)), [[0, 1], [0, 0]]]))
    root = tf.linalg.sqrtm(a)
    root, slope, logarithm = run([root, tf.gradients(root, a)[0], tf.linalg.logm(a)])
    np.testing.assert_array_equal(root[:2], [np.diag([0, 2]), np.zeros((2, 2))])
    assert np.isnan(root[2]).all() and np.isnan(slope).all() and np.isnan(logarithm).all()


SMOOTH_AT_TIES = [
    lambda a: matrix_function(lambda e: tf.add_n([tf.log(e), tf.ones_like(e)]), a),
    lambda a: tf.linalg.polar(a).u,
    tf.linalg.pinv,
]


@pytest.mark.parametrize("function", SMOOTH_AT_TIES)
def test_the_checker_agrees_at_equal_eigenvalues(function):
    a = tf.placeholder(tf.float64, [3, 3])
    loss = tf.reduce_sum(function(a) * numbers(3, 3))
    tf.test.assert_gradients(loss, [a], {a: lines.with_eigenvalues([1, 1, 3])})


@pytest.mark.parametrize("function", SMOOTH_AT_TIES)
def test_the_matrices_of_a_batch_stay_apart_in_a_sparse_jacobian(run, function):
    x = tf.constant(np.array([2.0, 0, 1, 3, 3, 1, 0, 2]))
    found = run(tf.sparse_jacobian(tf.reshape(function(tf.reshape(x, [2, 2, 2])), [8]), x))
    assert len(found.indices) and (found.indices[:, 0] // 4 == found.indices[:, 1] // 4).all()


def test_a_compiled_matrix_function_pickles():
    a = tf.placeholder(tf.float64, [None, None])
    function = tf.compile([a], tf.gradients(SMOOTH_AT_TIES[0](a), a)[0], backend="numpy")
    np.testing.assert_allclose(pickle.loads(pickle.dumps(function))(np.eye(2)), [[1, 0], [2, 1]])


@pytest.mark.parametrize("function", [tf.linalg.polar, tf.linalg.pinv])
def test_a_vector_is_refused_with_the_line(function):
    with pytest.raises(ValueError, match=r"(?s)rank 2 or more.*test_matrix_functions\.py"):
        function([1.0, 2.0])


@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize(("function", "f"), [(tf.linalg.sqrtm, np.sqrt), (tf.linalg.logm, np.log)])
def test_negative_eigenvalues_of_a_hermitian_matrix_lie_above_the_cut(run, dtype, function, f):
    values = np.array([-2, -1, -1, -1, 3], complex)
    v = np.linalg.qr(like(dtype, 200, 5, 5))[0]
    a, want = ((v * e) @ v.conj().swapaxes(1, 2) for e in (values, f(values)))
    a = (a + a.conj().swapaxes(1, 2)) / 2
    np.testing.assert_allclose(run(function(a)), want, atol=1e-13)
