"""Each program here is compiled once for all sizes, and then meets many matrices."""

import functools
import subprocess
import sys

import mpmath
import numpy as np
import pytest
import scipy.linalg

import autodiff as tf
from autodiff.base import blas
from autodiff.compiler.c import host
from autodiff.compiler.executable import Executable
from tests import differences, sample_graphs
from tests.samples import complex_numbers, numbers
from tests.samples.linalg.tridiagonal import dense

full = pytest.mark.full
DTYPES = [np.float64, pytest.param(np.float32, marks=full)]


@pytest.fixture
def for_any_sizes(monkeypatch):
    sample_graphs.name_sizes(monkeypatch, shared=False)
    general, versions = Executable.version, {}

    def version(self, shapes):
        if self not in versions:
            versions[self] = general(self, shapes)
        return versions[self]

    monkeypatch.setattr(Executable, "version", version)

    def compiled(build, dtype, *ranks):
        inputs = [tf.placeholder(dtype, [None] * rank) for rank in ranks]
        return [tf.compile(inputs, build(*inputs), backend) for backend in ("numpy", "native")]

    return compiled


def assert_close(got, want, roundings=100):
    floor = roundings * np.finfo(got.dtype).eps * np.abs(want).max(initial=0)
    assert got.shape == want.shape
    np.testing.assert_allclose(got, want, 0, floor)


def assert_identical(got, want):
    for x, y in zip(got, want, strict=True):
        np.testing.assert_array_equal(x, y, strict=True)


def awkward_batches(dtype, shapes):
    """Among them are repeated values, whose vectors rounding alone decides."""
    extreme = np.finfo(dtype).max ** 0.9
    for rows, columns in shapes:
        x = numbers(rows, columns)
        u, s, vt = scipy.linalg.svd(x, full_matrices=False)
        twice = (u * (1 + np.arange(len(s)) // 2)) @ (u.T if rows == columns else vt)
        scaled = [x * extreme, x / extreme, 0 * x]
        yield np.array([x, twice, np.ones_like(x), np.eye(rows, columns), *scaled], dtype)


def assert_orthonormal(x):
    assert_close(x.mT @ x, np.zeros_like(x.mT @ x) + np.eye(x.shape[-1]))


@pytest.mark.parametrize("dtype", DTYPES)
def test_eigenvectors_have_the_same_signs_on_both_back_ends(for_any_sizes, handed_back, dtype):
    def build(x):
        return [*tf.linalg.eigh(x), tf.linalg.eigvalsh(x)]

    plain, native = for_any_sizes(build, dtype, 3)
    for x in awkward_batches(dtype, [(n, n) for n in (1, 2, 3, 7, 100)]):
        assert_identical(found := native(x), plain(x))
        for a, values, vectors, alone in zip(x, *found, strict=True):
            assert_orthonormal(vectors)
            assert_close(np.tril(vectors * values @ vectors.T), np.tril(a), 100 * len(a))
            assert_close(alone, scipy.linalg.eigvalsh(a.astype(float)))
    assert not handed_back
    for x in (np.zeros((0, 2, 2)), np.zeros((2, 0, 0)), [[[2, np.nan], [1, 2]]]):
        assert_identical(native(x), plain(x))
    with pytest.raises(tf.errors.InvalidArgumentError, match="no eigenvalues"):
        native([[[2, 1], [np.inf, 2]]])


@full
@pytest.mark.parametrize("is_full", [False, True])
@pytest.mark.parametrize("dtype", DTYPES)
def test_qr_and_svd_have_the_same_bits_on_both_back_ends(
    for_any_sizes, handed_back, dtype, is_full
):
    def build(x):
        return [*tf.qr(x, is_full), *tf.svd(x, is_full), tf.svd(x, compute_uv=False)]

    plain, native = for_any_sizes(build, dtype, 3)
    for x in awkward_batches(dtype, [(1, 1), (1, 4), (4, 1), (3, 3), (5, 3), (2, 6), (100, 90)]):
        assert_identical(found := native(x), plain(x))
        for a, q, r, s, u, v, alone in zip(x, *found, strict=True):
            for basis in (q, u, v):
                assert_orthonormal(basis)
            assert_close(q @ np.triu(r), a, 1000)
            assert_close(u[:, : len(s)] * s @ v[:, : len(s)].T, a, 1000)
            assert_close(alone, scipy.linalg.svdvals(a.astype(float)))
    assert not handed_back
    spoiled = np.array([numbers(3, 2), np.full((3, 2), np.inf), np.full((3, 2), np.nan)])
    for x in (spoiled, *map(np.zeros, [(0, 2, 2), (2, 3, 0), (2, 0, 3)])):
        assert_identical(native(x), plain(x))


def exact_exponential(x):
    with mpmath.workdps(60):
        return np.array(mpmath.expm(mpmath.matrix(x.tolist())).tolist(), float)


@pytest.mark.parametrize("dtype", DTYPES)
def test_the_exponential_is_right_to_rounding(for_any_sizes, handed_back, dtype):
    plain, native = for_any_sizes(tf.linalg.expm, dtype, 3)
    for size, scale in [(1, 3), (2, 1e-30), (3, 0.1), (3, 1), (5, 5), (4, 0)]:
        x = (numbers(size, size) * scale).astype(dtype)
        assert_close(native([x, -x])[0], exact_exponential(x), 8 * (1 + size * scale))
    for size in (13, 37, 64):
        x = (numbers(2, size, size) / size).astype(dtype)
        assert_close(native(x), scipy.linalg.expm(x.astype(float)))
    slow_beside_fast = [
        [[1, 1e8], [0, -1]],
        [[-1e10, 0], [1e10, -1e-3]],
        [[-60, 1], [0, 1]],
        [[-1e6, 1], [1e6, -1]],
        [[-1, 1e-12], [1e12, -2]],
    ]
    for x in np.array(slow_beside_fast, dtype):
        np.testing.assert_allclose(native([x])[0], exact_exponential(x), 200 * np.finfo(dtype).eps)
    assert not handed_back
    for x in ([[[np.nan]], [[1]]], [[[800, 1], [0, 1]]], [[[-1e30]]], np.zeros((1, 65, 65))):
        assert_identical([native(x)], [plain(x)])


def numbers_of(dtype, *shape, seed=0):
    make = complex_numbers if np.dtype(dtype).kind == "c" else numbers
    return make(*shape, seed=seed).astype(dtype)


COMPLEX_FIRST = [np.complex128, *(pytest.param(x, marks=full) for x in (np.complex64, np.float64))]


@pytest.mark.parametrize("dtype", COMPLEX_FIRST)
def test_the_gradient_of_the_exponential_is_its_frechet_derivative(
    for_any_sizes, handed_back, dtype
):
    def build(x, grad):
        y = tf.linalg.expm(x)
        return [y, *tf.gradients(y, x, grad)]

    plain, native = for_any_sizes(build, dtype, 2, 2)
    for size, scale in [
        (1, 3),
        (2, 0),
        (3, 1e-30),
        (4, 0.1),
        (4, 3),
        (5, 1),
        (18, 0.2),
        (64, 0.02),
    ]:
        x, grad = numbers_of(dtype, size, size) * scale, numbers_of(dtype, size, size, seed=1)
        value, slope = scipy.linalg.expm_frechet(x.astype(complex).conj().T, grad.astype(complex))
        for got, want in zip(native(x, grad), [value.conj().T, slope], strict=True):
            assert_close(got, want)
    assert not handed_back
    for x, grad in [([[np.nan]], [[1]]), ([[1]], [[np.inf]]), np.ones((2, 65, 65)) / 65]:
        assert_identical(native(x, grad)[1:], plain(x, grad)[1:])


@full
@pytest.mark.parametrize("dtype", [np.complex128, np.complex64])
def test_complex_systems_of_every_size_give_numpys_results(for_any_sizes, dtype):
    def build(a, b):
        solutions = [tf.linalg.solve(a, b, True), tf.linalg.triangular_solve(a, b, adjoint=True)]
        y = tf.linalg.det(a)
        factors = [tf.linalg.inv(a), tf.cholesky(a @ tf.linalg.adjoint(a))]
        return [*solutions, *factors, y, *tf.gradients(tf.real(y), a), *tf.linalg.slogdet(a)]

    functions = for_any_sizes(build, dtype, 2, 2)
    for size in 1, 4, 13, 25, 26, 100, 101:
        a = numbers_of(dtype, size, size) / (4 * size) + (0.6 + 0.9j) * np.eye(size, dtype=dtype)
        b = numbers_of(dtype, size, 35)
        wide, rhs = a.astype(complex), b.astype(complex)
        inverse, determinant = np.linalg.inv(wide), np.linalg.det(wide)
        expected = [
            *(np.linalg.solve(x.conj().T, rhs) for x in (wide, np.tril(wide))),
            *(inverse, np.linalg.cholesky(wide @ wide.conj().T)),
            *(determinant, (determinant * inverse.T).conj(), *np.linalg.slogdet(wide)),
        ]
        for function in functions:
            for got, want in zip(function(a, b), expected, strict=True):
                assert got.dtype == dtype
                assert_close(got, want)


@pytest.mark.parametrize("dtype", COMPLEX_FIRST)
def test_lu_takes_the_rows_that_lapack_does(for_any_sizes, handed_back, dtype):
    plain, native = for_any_sizes(lambda x: list(tf.linalg.lu(x)), dtype, 3)
    for size in 1, 2, 7, 50:
        x = numbers_of(dtype, 2, size, size)
        (packed, order), (want, wanted_order) = native(x), plain(x)
        np.testing.assert_array_equal(order, wanted_order, strict=True)
        assert_close(packed, want)
        product = (np.tril(packed[1], -1) + np.eye(size)) @ np.triu(packed[1])
        assert_close(product.astype(dtype), x[1, order[1]])
    assert not handed_back
    for x in np.random.default_rng(0).integers(-3, 4, (300, 1, 4, 4)):  # These have many ties.
        want, got = outcome(plain, x), outcome(native, x)
        assert got == want if isinstance(want, str) else np.array_equal(got[1], want[1])


@pytest.mark.parametrize("dtype", COMPLEX_FIRST)
def test_a_tridiagonal_solution_leaves_no_residual(for_any_sizes, handed_back, dtype):
    plain, native = for_any_sizes(tf.linalg.tridiagonal_solve, dtype, 3, 3)
    for count, size, columns in [(1, 1, 1), (2, 2, 3), (3, 9, 1), (1, 300, 40), (900, 20, 2)]:
        diagonals, b = numbers_of(dtype, count, 3, size), numbers_of(dtype, 1, size, columns)
        x = native(diagonals, b)
        residual = dense(*np.moveaxis(diagonals, 1, 0)) @ x - b
        assert (abs(residual).max(1) < 50 * np.finfo(dtype).eps * abs(x).max(1)).all()
    assert not handed_back
    for diagonals in np.random.default_rng(0).integers(-3, 4, (300, 1, 3, 4)):  # Many are singular.
        want, got = (function(diagonals, np.ones((1, 4, 1))) for function in (plain, native))
        np.testing.assert_allclose(got, want, 1e-6, 1e-6)


def outcome(function, *arguments):
    try:
        return function(*arguments)
    except tf.errors.InvalidArgumentError as error:
        return error.message.splitlines()[0]


@full
@pytest.mark.parametrize(("dtype", "fast"), [(np.float64, True), (np.float32, False)])
def test_least_squares_is_the_pseudoinverse(for_any_sizes, handed_back, dtype, fast):
    plain, native = for_any_sizes(functools.partial(tf.linalg.lstsq, fast=fast), dtype, 3, 3, 0)
    for left, right in [
        ((1, 1, 1), (1, 1, 1)),
        ((2, 5, 3), (1, 5, 2)),
        ((1, 3, 5), (4, 3, 1)),
        ((2, 70, 40), (2, 70, 80)),
    ]:
        a, b = (numbers(*left) + 3 * np.eye(*left[1:])).astype(dtype), numbers(*right)
        assert_close(native(a, b, 0), np.linalg.pinv(a.astype(float)) @ b, 1000)
        normal = a.mT.astype(float) @ a + 2 * np.eye(left[-1])
        assert_close(native(a, b, 2), np.linalg.solve(normal, a.mT @ b), 1000)
    low, b = np.outer([1.0, 2, 3], [1, -2])[None], numbers(1, 3, 2)
    for scale in () if fast else (1, 1e-30, 1e30, 0):
        assert_close(native(low * scale, b, 0), scipy.linalg.pinv(low[0] * scale) @ b)
    assert not handed_back
    tall = numbers(1, 3, 2)
    for a, rhs in [
        (low, b),
        (low, b[..., :0]),
        (tall[..., :0], b),
        (tall * np.inf, b),
        *((x, np.where(b > 1, bad, b)) for x in (tall, 0 * tall) for bad in (np.nan, np.inf)),
    ]:
        want, got = outcome(plain, a, rhs, 0), outcome(native, a, rhs, 0)
        assert got == want if isinstance(want, str) else np.allclose(got, want, equal_nan=True)


def exact_cofactor_slopes(x, direction):
    def cofactor(t, i, j):
        moved = mpmath.matrix(x.tolist()) + t * mpmath.matrix(direction.tolist())
        moved[i, :] = mpmath.eye(len(x))[j, :]
        return mpmath.det(moved)

    with mpmath.workdps(100):
        step = mpmath.mpf(np.abs(x).max()) / np.abs(direction).max() / 10**30
        slopes = [
            (cofactor(step, *k) - cofactor(-step, *k)) / step / 2 for k in np.ndindex(x.shape)
        ]
    return np.array(slopes, float).reshape(x.shape)


@full
def test_second_derivatives_of_a_determinant_keep_their_digits(for_any_sizes, handed_back):
    def build(x, direction):
        return tf.gradients(tf.gradients(tf.linalg.det(x), x), x, direction)[0]

    _, native = for_any_sizes(build, np.float64, 2, 2)
    for size in (1, 2, 3, 5):
        x, direction = numbers(size, size), numbers(size, size, seed=1)
        assert_close(native(x, direction), exact_cofactor_slopes(x, direction), 1000)
    assert not handed_back
    u, _, vt = scipy.linalg.svd(numbers(3, 3))
    for least in (1e-2, 1e-3, 1e-4, 1e-8, 0):
        x, direction = u * [2, 1, least] @ vt, numbers(3, 3, seed=1)
        assert_close(native(x, direction), exact_cofactor_slopes(x, direction), 3000)
    x, direction = numbers(2, 2), numbers(2, 2, seed=1)
    for scale, step in [(1e150, 1e-100), (1e-150, 1e100), (1e-100, 1e-300), (1e100, 1e300)]:
        assert_close(
            native(x * scale, direction * step) / step, exact_cofactor_slopes(x, direction)
        )


@full
def test_solves_take_any_batch_size_and_right_side(for_any_sizes, handed_back):
    def build(a, b):
        solves = [tf.linalg.solve(a, b, adjoint=True), tf.linalg.triangular_solve(a, b)]
        det = tf.linalg.det(a)
        others = [tf.cholesky(a), det, *tf.gradients(det, a), *tf.linalg.slogdet(a)]
        return [*solves, tf.linalg.inv(a), *others]

    plain, native = for_any_sizes(build, np.float64, 4, 3)
    for left, right in [
        ((1, 1, 1, 1), (1, 1, 1)),
        ((2, 1, 3, 3), (5, 3, 2)),
        ((1, 1001, 4, 4), (1, 4, 1)),
        ((1, 1, 30, 30), (2, 30, 203)),
        ((1, 1, 3, 3), (1, 3, 0)),
        ((2, 1, 101, 101), (3, 101, 2)),
        ((1, 2, 101, 101), (1, 101, 70)),
        ((1, 1, 401, 401), (1, 401, 1)),
        ((0, 1, 3, 3), (1, 3, 2)),
        ((1, 1, 0, 0), (1, 0, 2)),
    ]:
        assert not handed_back or 0 in left
        a, b = np.eye(left[-1]) + numbers(*left) / (4 * left[-1] or 1), numbers(*right)
        for got, want in zip(native(a, b), plain(a, b), strict=True):
            assert_close(got, want, 1000)
    for size, columns in [(3, 1), (3, 0), (101, 1), (101, 0)]:
        a, b = np.ones((1, 1, size, size)), np.ones((1, size, columns))
        assert outcome(native, a, b) == outcome(plain, a, b)


@full
@pytest.mark.parametrize("shape", [(1, 1), (2, 1, 1, 3), (1, 2, 3, 1)])
def test_static_sizes_of_one_give_what_numpy_does(handed_back, shape):
    x = tf.placeholder(tf.float64, shape)
    square = tf.matmul(x, x, transpose_b=True)
    ys = [tf.qr(x, True), tf.svd(x), tf.linalg.eigh(square), tf.linalg.expm(square)]
    ys = tf.nest.flatten([ys, *(tf.linalg.lstsq(x, square, 0.5, fast) for fast in (True, False))])
    plain, native = (tf.compile([x], ys, backend) for backend in ("numpy", "native"))
    for got, want in zip(native(numbers(*shape)), plain(numbers(*shape)), strict=True):
        assert_close(got, want, 1000)
    assert not handed_back


@full
def test_a_loop_over_a_growing_matrix_stays_in_c_with_its_gradient(handed_back):
    singular_values = functools.partial(tf.svd, compute_uv=False)

    def term(x, log, svdvals, lstsq):
        return (log(svdvals(x)) + lstsq(x, x[:, :1] ** 2)[0, 0])[-1]

    def step(i, total):
        return i + 1, total + term(x[:i], tf.log, singular_values, tf.linalg.lstsq)

    def reference(x):
        ways = np.log, scipy.linalg.svdvals, lambda a, b: scipy.linalg.lstsq(a, b)[0]
        return sum(term(x[:i], *ways) for i in range(1, 7))

    x, at = tf.placeholder(tf.float64, [6, 3]), numbers(6, 3) + 4 * np.eye(6, 3)
    y = tf.while_loop(lambda i, _: i < 7, step, [1, np.float64(0)])[1]
    value, slope = tf.compile([x], [y, *tf.gradients(y, x)], "native")(at)
    np.testing.assert_allclose(value, reference(at), 1e-11)
    np.testing.assert_allclose(slope, differences.gradient(reference, [at], 0), 1e-6)
    assert not handed_back


@full
def test_a_numpy_that_lacks_a_routine_still_gives_results(monkeypatch, handed_back):
    monkeypatch.setattr(host, "_inner_loop", lambda name, code: None)
    monkeypatch.setattr(host, "_host", functools.cache(host._host.__wrapped__))
    x = tf.placeholder(tf.float64, [2, 2])
    function = tf.compile([x], tf.linalg.eigvalsh(x), "native")
    assert function([[2, 1], [1, 2]]).tolist() == [1, 3] and handed_back


@full
@pytest.mark.parametrize(("size", "is_held"), [(3, False), (40, True)])
def test_blas_is_held_to_one_thread_around_a_large_matrix(monkeypatch, size, is_held):
    x, holds = tf.placeholder(tf.float64, [size, size]), []
    function = tf.compile([x], tf.linalg.eigvalsh(x), "native")
    monkeypatch.setattr(blas.ONE_THREAD, "_hold", lambda: holds.append(1))
    function(np.eye(size))
    function(np.eye(size))
    assert len(holds) == 2 * is_held


WITHOUT_SCIPY = """
import sys, numpy as np, autodiff as tf
x = tf.placeholder(tf.float64, [3, 3])
tf.compile([x], [tf.svd(x), tf.linalg.expm(x)], "native")(np.eye(3))
assert "scipy.linalg" not in sys.modules
"""


@full
def test_native_linear_algebra_does_not_import_scipy():
    subprocess.run([sys.executable, "-c", WITHOUT_SCIPY], check=True)
