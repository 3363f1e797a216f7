import numpy as np
import pytest

import autodiff as tf
from tests import differences
from tests.samples import numbers
from tests.samples.linalg.spectra import spread

TURN = np.linalg.qr(numbers(3, 3))[0]


def with_eigenvalues(*values):
    """A symmetric matrix in which equal eigenvalues differ by rounding."""
    return TURN @ np.diag(np.array(values, float)) @ TURN.T


def on_lower(grad):
    return np.tril(grad + grad.T) - np.diag(np.diag(grad))


@pytest.fixture
def gradient(run):
    def at(function, point):
        x = tf.placeholder(point.dtype, point.shape)
        return run(tf.gradients(function(x), x)[0], {x: point})

    return at


EIGENVALUES = [tf.self_adjoint_eigvals, lambda x: tf.self_adjoint_eig(x)[0]]
SINGULAR_VALUES = [
    lambda x: tf.svd(x, compute_uv=False),
    lambda x: tf.svd(x)[0],
    lambda x: tf.svd(x, full_matrices=True)[0],
]
TIED = [np.eye(3), np.zeros((3, 3)), with_eigenvalues(2, 2, 5)]


@pytest.mark.parametrize("values", EIGENVALUES)
@pytest.mark.parametrize("point", TIED)
def test_equal_eigenvalues_alone_have_their_gradient(gradient, values, point):
    got = gradient(lambda x: values(x) ** 3 + values(x), point)
    np.testing.assert_allclose(got, on_lower(3 * point @ point + np.eye(3)), atol=1e-12)


@pytest.mark.parametrize("values", SINGULAR_VALUES)
@pytest.mark.parametrize("point", [*TIED, 2 * np.eye(5, 2), np.ones((3, 5))])
def test_equal_singular_values_alone_have_their_gradient(gradient, values, point):
    got = gradient(lambda x: tf.square(values(x)), point)
    np.testing.assert_allclose(got, 2 * point, atol=1e-12)


@pytest.mark.parametrize("values", EIGENVALUES + SINGULAR_VALUES)
@pytest.mark.parametrize("point", TIED)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_second_derivative_at_equal_values_is_nan(gradient, values, point, dtype):
    got = gradient(lambda x: tf.gradients(tf.square(values(x)), x)[0][1, 0], point.astype(dtype))
    assert np.isnan(got[1, 0])


@pytest.mark.parametrize("vectors", [lambda x: tf.self_adjoint_eig(x)[1], lambda x: tf.svd(x)[2]])
def test_vectors_of_equal_values_give_nan_in_their_own_matrix_only(gradient, vectors):
    points = np.array([with_eigenvalues(1, 2, 2), with_eigenvalues(1, 2, 3)])
    tied, apart = gradient(lambda x: vectors(x)[..., 1], points)
    assert np.isnan(tied[np.tril_indices(3)]).all() and np.isfinite(apart).all()


@pytest.mark.parametrize(
    "largest",
    [
        lambda v: v[:, -1],
        lambda v: tf.transpose(v)[2],
        lambda v: tf.gather(v, 2, axis=1),
        lambda v: tf.slice(v, [0, 2], [3, 1])[:, 0],
    ],
)
def test_a_simple_eigenvector_has_its_gradient_though_other_eigenvalues_are_equal(
    gradient, largest
):
    point, weights = with_eigenvalues(0, 0, 3), numbers(3)
    got = gradient(lambda x: largest(tf.self_adjoint_eig(x)[1]) ** 2 * weights, point)
    want = differences.gradient(lambda x: np.linalg.eigh(x)[1][:, -1] ** 2 @ weights, [point], 0)
    np.testing.assert_allclose(got, want, atol=1e-9)


@pytest.mark.parametrize(
    ("point", "column"),
    [(np.outer(numbers(4), numbers(3)), 0), (spread(4, 2) @ spread(2, 3), 2), (spread(2, 3), 2)],
    ids=["leading_of_rank_1", "null_of_tall", "null_of_wide"],
)
def test_a_simple_singular_vector_has_its_gradient_below_full_rank(gradient, point, column):
    weights = numbers(3)
    got = gradient(lambda x: tf.svd(x, full_matrices=True)[2][:, column] ** 2 * weights, point)
    want = differences.gradient(lambda x: np.linalg.svd(x)[2][column] ** 2 @ weights, [point], 0)
    np.testing.assert_allclose(got, want, atol=1e-8)


def test_a_cotangent_that_merely_happens_to_be_zero_does_not_hide_equal_eigenvalues(gradient):
    def rebuilt(x):
        values, vectors = tf.self_adjoint_eig(x)
        return tf.matmul(vectors * values, vectors, transpose_b=True)[1, 0]

    assert np.isnan(gradient(rebuilt, np.diag([0.0, 0, 1]))[1, 0])


def test_forward_mode_gives_nan_for_just_the_vectors_of_equal_eigenvalues(run):
    x = tf.constant(with_eigenvalues(1, 1, 3))
    vectors = tf.self_adjoint_eig(x)[1]
    dummy = tf.zeros_like(vectors)
    (tangent,) = run(tf.gradients(tf.gradients(vectors, x, dummy), dummy, tf.ones_like(x)))
    assert np.isnan(tangent[:, :2]).all() and np.isfinite(tangent[:, 2]).all()


@pytest.mark.parametrize("basis", [lambda x: tf.qr(x, True)[0], lambda x: tf.svd(x, True)[1]])
def test_several_extra_columns_of_a_full_basis_give_nan(gradient, basis):
    assert np.isnan(gradient(lambda x: basis(x)[:, 3], spread(4, 2))).all()


@pytest.mark.parametrize("point", [np.zeros((3, 2)), np.outer(numbers(3), [1, 0.3])])
def test_qr_of_dependent_columns_gives_nan(gradient, point):
    assert np.isnan(gradient(lambda x: tf.qr(x).q, point)).all()


def test_qr_takes_columns_of_very_different_sizes(gradient):
    point = spread(3, 2) * [1, 1e-30]
    np.testing.assert_allclose(gradient(lambda x: tf.qr(x).r ** 2, point), 2 * point, 1e-12)


@pytest.mark.parametrize("function", [tf.cholesky, tf.self_adjoint_eigvals])
def test_the_upper_triangle_is_not_read_and_has_no_gradient(gradient, function):
    point = with_eigenvalues(1, 2, 4)
    got = gradient(function, np.where(np.tri(3), point, np.nan))
    np.testing.assert_array_equal(got, np.tril(gradient(function, point)))


def test_a_symmetric_matrix_made_from_parameters_gets_the_textbook_gradient(gradient):
    point = with_eigenvalues(1, 2, 4)
    got = gradient(lambda x: tf.log(tf.diag_part(tf.cholesky(x + tf.transpose(x)))), point)
    np.testing.assert_allclose(got, np.linalg.inv(2 * point), 1e-12)


@pytest.mark.full
def test_third_derivatives_of_a_rebuilt_matrix_are_those_of_the_matrix(run):
    t = tf.placeholder(tf.float64, [])
    wide = spread(2, 3) + t * numbers(2, 3)
    square = tf.matmul(wide, wide, transpose_b=True)
    (s, u, v), (q, r), factor = tf.svd(wide), tf.qr(wide), tf.cholesky(square)
    values, vectors = tf.self_adjoint_eig(square)
    for rebuilt, matrix in [
        (tf.matmul(u * s, v, transpose_b=True), wide),
        (q @ r, wide),
        (tf.matmul(factor, factor, transpose_b=True), square),
        (tf.matmul(vectors * values, vectors, transpose_b=True), square),
    ]:
        ys = [tf.sin(rebuilt), tf.sin(matrix)]
        for _ in range(3):
            ys = [tf.gradients(y, t)[0] for y in ys]
        np.testing.assert_allclose(*run(ys, {t: 0}), 1e-10)


def test_gradients_pass_through_decompositions_in_a_loop(session):
    def step(i, x):
        s, u, v = tf.svd(x)
        return i + 1, tf.matmul(u * s * s, v, transpose_b=True) / 4

    def reference(x):
        u, s, vt = np.linalg.svd(x, full_matrices=False)
        return np.sum((u * s**4 / 64) @ vt)

    x = tf.placeholder(tf.float64, [None, None])
    (grad,) = tf.gradients(tf.while_loop(lambda i, _: i < 2, step, [0, x])[1], x)
    want = differences.gradient(reference, [spread(3, 2)], 0)
    np.testing.assert_allclose(session.run(grad, {x: spread(3, 2)}), want, 1e-7)


def test_a_matrix_that_is_not_finite_spoils_only_its_own_factors(run):
    x = np.array([[[np.inf, 1], [1, 1]], [[3, 0], [0, 2]]])
    for factor in run([*tf.svd(x), *tf.qr(x), tf.svd(x, compute_uv=False)]):
        assert np.isnan(factor[0]).all() and np.isfinite(factor[1]).all()


@pytest.mark.parametrize(
    "shape", [(0, 3, 3), (3, 3), pytest.param((2, 0, 0), marks=pytest.mark.full)]
)
def test_every_function_takes_float16_and_empty_batches(run, shape):
    point = np.broadcast_to(np.diag([1.0, 2, 4][: shape[-1]]), shape)
    names = "cholesky det eigh eigvalsh expm inv qr slogdet svd"
    solvers = "cholesky_solve lstsq solve triangular_solve"
    results = []
    for dtype in (tf.float16, tf.float64):
        x = tf.constant(point, dtype)
        ys = [getattr(tf.linalg, name)(x) for name in names.split()]
        ys = tf.nest.flatten(ys + [getattr(tf.linalg, name)(x, x) for name in solvers.split()])
        results.append(run(ys + [tf.gradients(y, x)[0] for y in ys]))
    for narrow, wide in zip(*results, strict=True):
        np.testing.assert_allclose(narrow, wide.astype(np.float16), 5e-3, 5e-3, strict=True)


def test_the_r_of_small_complex64_matrices_is_numpys(session):
    point = (spread(2, 4, 2) + 0.1j * numbers(2, 4, 2)).astype(np.complex64)
    x = tf.placeholder(point.dtype, point.shape)
    np.testing.assert_allclose(session.run(tf.qr(x).r, {x: point}), np.linalg.qr(point).R, 1e-5)
