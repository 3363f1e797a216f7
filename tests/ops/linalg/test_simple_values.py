"""A simple eigenvalue or singular value, and its vectors, have all their derivatives."""

import mpmath
import numpy as np
import pytest

import autodiff as tf
from tests.ops.linalg import along_lines as lines
from tests.ops.linalg.along_lines import assert_matches, compiled, exact, like
from tests.samples import numbers

full = pytest.mark.full
BOTH_KINDS = [float, pytest.param(complex, marks=full)]
ORDERS = [2, pytest.param(3, marks=full)]
LAST = np.outer([1.0, 0, 0], [0, 0, 1])


def in_a_loop(v):
    step = lambda k, total: (k + 1, total + v[0, k] ** 2)  # noqa: E731
    return tf.while_loop(lambda k, _: k < 3, step, [2, tf.zeros([], v.dtype)])[1]


def carried(v):
    return tf.while_loop(lambda k, _: k < 1, lambda k, w: (k + 1, w * w), [0, v])[1][0, -1]


PICKS = {
    "slice_first": lambda v: v[0, -1] ** 2,
    "slice_last": lambda v: (v**2)[0, -1],
    "one_hot": lambda v: tf.reduce_sum(v * v * LAST),
    "where": lambda v: tf.reduce_sum(tf.where(LAST > 0, v**2, tf.zeros_like(v))),
    "gather": lambda v: tf.gather(v**2, 2, axis=1)[0],
    "unstack": lambda v: tf.unstack(tf.square(v), axis=1)[2][0],
    "product": lambda v: (v[:, -1:] @ tf.transpose(v[:, -1:]))[0, 0],
    "in_a_loop": in_a_loop,
    "carried": carried,
    "map": lambda v: tf.map_fn(tf.square, tf.transpose(v))[2, 0],
    "branch": lambda v: tf.cond(v[0, -1] < 2, lambda: v[0, -1] ** 2, lambda: v[0, 0]),
}
VECTORS = {"eigh": lambda a: tf.linalg.eigh(a)[1], "svd": lambda a: tf.svd(a)[2][:, ::-1]}


def assert_is_first_share(run, function):
    """The function of x is x[0]² / |x|²."""
    x = tf.constant(np.array([1.0, 2, 2]))
    found = []
    for y in (function(x), x[0] ** 2 / tf.reduce_sum(x * x)):
        slopes = [tf.jacobian(y, x, mode) for mode in ("reverse", "forward")]
        curvatures = [tf.jacobian(g, x, mode) for g in slopes for mode in ("reverse", "forward")]
        found.append(run([*slopes, *curvatures, tf.hessians(y, x)[0]]))
    for got, want in zip(*found, strict=True):
        np.testing.assert_allclose(got, want, atol=1e-13)


def quick_first(*tables):
    names = [(a, b) for a in tables[0] for b in tables[1]]
    return [pytest.param(*pair, marks=[full] * (k >= 3)) for k, pair in enumerate(names)]


@pytest.mark.parametrize(("vectors", "pick"), quick_first(VECTORS, PICKS))
def test_any_way_of_picking_a_simple_vector_leaves_the_others_out(run, vectors, pick):
    def share(x):
        return PICKS[pick](VECTORS[vectors](tf.eye(3, dtype=x.dtype) + x[:, None] * x))

    assert_is_first_share(run, share)


@full
def test_a_decomposition_in_a_loop_leaves_them_out_too(session):
    def share(x):
        def step(k, total):
            vectors = tf.linalg.eigh(tf.eye(3, dtype=x.dtype) * (1 + total) + x[:, None] * x)[1]
            return k + 1, total + (vectors**2)[0, -1] / 2

        return tf.while_loop(lambda k, _: k < 2, step, [0, tf.zeros([], x.dtype)])[1]

    assert_is_first_share(session.run, share)


def test_a_zero_factor_of_an_undetermined_vector_has_no_quiet_slope(run):
    x, weights = tf.constant(lines.with_eigenvalues([1, 1, 3])), tf.constant(LAST)
    (slope,) = tf.gradients(weights * tf.linalg.eigh(x)[1] ** 2, x)
    slope, mixed = run([slope, tf.gradients(slope[1, 0], weights)[0]])
    assert np.isfinite(slope).all()
    assert np.isnan(mixed[:, :2]).all() and np.isfinite(mixed[:, 2]).all()


@pytest.mark.parametrize("vectors", [*VECTORS.values(), lambda a: tf.linalg.eig(a)[1]])
@pytest.mark.parametrize("order", [1, pytest.param(2, marks=full)])
def test_an_undetermined_vector_is_nan_at_every_order_in_every_mode(vectors, order):
    ours = compiled(lambda a: vectors(a)[0, 0], lines.hermitian(numbers(3, 3)), order)
    assert np.isnan(np.concatenate(ours(lines.with_eigenvalues([1, 1, 3]))[1:])).all()


def with_phase(v):
    """An mpmath vector, scaled as the docs say."""
    sizes = [abs(element) for element in v]
    pivot = next(x for x, size in zip(v, sizes, strict=True) if size >= 0.9 * max(sizes))
    return v * (abs(pivot) / pivot / mpmath.norm(v))


def pair_loss(value, vector, weights):
    """For a real matrix the sign of the vector is LAPACK's, so the loss is even in it."""
    along = sum(vector[k] * weight for k, weight in enumerate(weights))
    return value * along * along


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("dtype", BOTH_KINDS)
def test_a_simple_eigenpair_ignores_the_gaps_among_the_others(dtype, order):
    direction, weights = lines.hermitian(like(dtype, 4, 4, seed=1)), like(dtype, 4).tolist()

    def loss(a):
        values, vectors = tf.linalg.eigh(a)
        return pair_loss(values[2], vectors[:, 2], weights)

    def reference(a):
        values, vectors = mpmath.eigh(a)
        return pair_loss(values[2], with_phase(vectors[:, 2]), weights)

    ours = compiled(loss, direction, order)
    for gap in lines.GAPS[:: 4 if order == 2 else 1]:
        point = lines.with_eigenvalues([-1, -1 + gap, 1, 3], dtype)
        assert_matches(ours(point), exact(reference, point, direction, order), 1e-11)


@pytest.mark.parametrize(
    ("shape", "dtype", "order"),
    [((4, 3), float, 2)]
    + [
        pytest.param(s, d, 3, marks=full)
        for s in [(3, 3), (4, 3), (3, 5)]
        for d in (float, complex)
    ],
)
def test_a_simple_singular_triple_ignores_the_gaps_among_the_others(shape, dtype, order):
    direction = like(dtype, *shape, seed=1)
    left, right = (like(dtype, size).tolist() for size in shape)

    def loss(a):
        s, u, v = tf.svd(a)
        s = tf.cast(s, a.dtype)
        return pair_loss(s[0], u[:, 0], left) + pair_loss(1, v[:, 0], right)

    def reference(a):
        u, s, vh = mpmath.svd(a)
        if shape[0] < shape[1]:
            u = with_phase(u[:, 0])
            return pair_loss(s[0], u, left) + pair_loss(1, a.H * u / s[0], right)
        v = with_phase(vh.H[:, 0])
        return pair_loss(s[0], a * v / s[0], left) + pair_loss(1, v, right)

    ours = compiled(loss, direction, order)
    for others in ([1, 1], [1 + 1e-12, 1], [1e-9, 0], [0, 0]):
        point = lines.with_singular_values([3, *others], shape, dtype)
        assert_matches(ours(point), exact(reference, point, direction, order), 1e-11)


@full
@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize(("shape", "least"), [((5, 3), [0]), ((5, 3), [1e-11]), ((2, 3), [])])
def test_a_null_vector_has_every_order_though_its_partner_has_none(shape, least, dtype):
    direction, weights = like(dtype, *shape, seed=1), like(dtype, 3).tolist()
    point = lines.with_singular_values([2, 2, *least], shape, dtype)
    ours = compiled(lambda a: pair_loss(1, tf.svd(a, True)[2][:, 2], weights), direction, 3)

    def reference(a):
        return pair_loss(1, with_phase(mpmath.eigh(a.H * a)[1][:, 0]), weights)

    assert_matches(ours(point), exact(reference, point, direction, 3), 1e-11)


def similar(upper, dtype):
    basis = like(dtype, 3, 3) + 4 * np.eye(3)
    return basis @ upper @ np.linalg.inv(basis)


JORDAN = np.array([[1.0, 1, 2], [0, 1, -1], [0, 0, 3]])


@pytest.mark.parametrize(
    ("order", "backend"),
    [(1, "numpy"), pytest.param(3, "numpy", marks=full), pytest.param(1, "native", marks=full)],
)
@pytest.mark.parametrize("dtype", BOTH_KINDS)
def test_a_simple_eigenpair_of_a_general_matrix_ignores_defective_ones(dtype, order, backend):
    direction, weights = like(dtype, 3, 3, seed=1), like(complex, 3).tolist()

    def loss(a):
        values, vectors = tf.linalg.eig(a)
        return pair_loss(values[2], vectors[:, 2], weights)

    def reference(a):
        values, vectors = mpmath.eig(a)
        k = np.argmax([abs(value) for value in values])
        return pair_loss(values[k], with_phase(vectors[:, int(k)]), weights)

    ours = compiled(loss, direction, order, backend)
    uppers = [JORDAN + np.diag([0, gap, 0]) for gap in (0, 1e-7, 1e-3)] + [np.diag([1.0, 1, 3])]
    for point in [JORDAN.astype(dtype), *(similar(upper, dtype) for upper in uppers)]:
        assert_matches(ours(point), exact(reference, point, direction, order), 1e-10)


def test_a_defective_eigenvalue_that_rounding_has_split_is_nan():
    ours = compiled(lambda a: tf.linalg.eigvals(a)[0], numbers(3, 3), 1)
    for point in (JORDAN, similar(JORDAN, float)):
        assert np.isnan(ours(point)[1]).all()


def test_the_roots_of_a_badly_scaled_companion_matrix_have_their_slopes(run):
    roots = np.arange(1.0, 9)
    row = tf.constant(-np.poly(roots)[1:])
    found = tf.real(tf.linalg.eigvals(tf.concat([row[None], np.eye(7, 8)], 0)))
    want = np.vander(roots) / np.polyval(np.polyder(np.poly(roots)), roots)[:, None]
    np.testing.assert_allclose(run(tf.jacobian(found, row)), want, 1e-7)


def test_eigenvalues_of_one_magnitude_have_one_order(session):
    unitary = lines.orthonormal(complex, 5, 5)
    values, others = session.run([tf.linalg.eigvals(a) for a in (unitary, unitary.T)])
    np.testing.assert_allclose(values, others, atol=1e-14)


def test_complex_vectors_of_a_diagonal_matrix_have_a_smooth_phase():
    point, direction = np.diag([1, 2, 4 + 0j]), lines.hermitian(like(complex, 3, 3))
    ours = compiled(lambda a: tf.linalg.eigh(a)[1][0, 1] * 1j, direction, 1)
    assert_matches(ours(point), [0, -direction[0, 1].imag], 1e-14)
