import numpy as np
import pytest

import autodiff as tf
from tests.samples import numbers


def determinant_and_slope(x):
    y = tf.linalg.det(x)
    return [y, *tf.gradients(y, x)]


OPS = [
    lambda a, b: [tf.linalg.solve(a, b)],
    lambda a, b: [tf.linalg.inv(a, adjoint=True)],
    lambda a, b: [tf.linalg.triangular_solve(a, b)],
    lambda a, b: [tf.linalg.triangular_solve(a, b, lower=False)],
    lambda a, b: [tf.cholesky(a)],
    lambda a, b: determinant_and_slope(a),
    lambda a, b: tf.linalg.slogdet(a),
]


def any_op(dtype, left, right, backend):
    """One program for all the ops, since a compilation is the slow part."""
    a, b = tf.placeholder(dtype, left), tf.placeholder(dtype, right)
    choice = tf.placeholder(tf.int32, [])
    room = (
        2 * np.prod(np.broadcast_shapes(left[:-2], right[:-2])) * left[-1] * (left[-1] + right[-1])
    )

    def flat(op):
        joined = tf.concat([tf.reshape(y, [-1]) for y in op(a, b)], 0)
        return tf.pad(joined, [[0, int(room) - joined.shape.as_list()[0]]])

    y = tf.switch_case(choice, [lambda op=op: flat(op) for op in OPS])
    function = tf.compile([a, b, choice], y, backend)
    reasons = {reason for _, reason in function.explain(np.ones(left), np.ones(right), 0).fallbacks}
    is_ours = left[-1] <= 400 and (0 in left or 0 not in right[:-1])
    left = "matrices of this size are left to LAPACK, so C calls it"
    assert reasons == (set() if is_ours else {left})
    return function


def outcome(function, *arguments):
    try:
        return function(*arguments)
    except tf.errors.InvalidArgumentError as error:
        return error.message.splitlines()[0]


def hard_matrices(size, count):
    rng = np.random.default_rng(0)
    for _ in range(count):
        tall, wide = rng.integers(-4, 5, (2, size, size - 1))
        yield from (tall @ wide.T, tall @ tall.T)
    regular = numbers(size, size) + 2 * size * np.eye(size)
    for value in (np.nan, np.inf, -np.inf, 0, -1):
        for place in [(0, 0), (0, -1), (-1, 0), (-1, -1)]:
            spoiled = regular.copy()
            spoiled[place] = value
            yield spoiled
    yield from (regular * scale for scale in (0, 1e-310, 1e-160, 1e160))
    points = np.arange(size)
    for width in np.linspace(2, 5, count):
        yield np.exp(-(((points - points[:, None]) / width) ** 2))


@pytest.mark.parametrize(
    ("size", "count"),
    [(3, 8), *(pytest.param(n, 40, marks=pytest.mark.full) for n in (2, 5, 14, 40))],
)
def test_both_back_ends_refuse_the_same_matrices_and_put_nan_in_the_same_places(size, count):
    shapes = (size, size), (size, 2)
    plain, native = (any_op(tf.float64, *shapes, backend) for backend in ("numpy", "native"))
    regular, b = np.eye(size) + 0.5, numbers(size, 2)
    cases = [(a, b) for a in hard_matrices(size, count)]
    cases += [(regular, np.where(b > 1, value, b)) for value in (np.nan, np.inf)]
    refusals = 0
    for a, b in cases:
        for choice in range(len(OPS)):
            want, got = (outcome(function, a, b, choice) for function in (plain, native))
            if isinstance(want, str) or isinstance(got, str):
                assert got == want
                refusals += 1
            else:
                is_tame = np.isfinite(a).all() and np.linalg.cond(a) < 1e3
                floor = np.abs(want[np.isfinite(want)]).max() * (1e-12 if is_tame else 1e-3)
                np.testing.assert_allclose(got, want, 0, floor)
    assert refusals > count


def slow(*row):
    return pytest.param(*row, marks=pytest.mark.full)


@pytest.mark.parametrize(
    ("dtype", "left", "right", "is_all_c"),
    [
        (np.float32, (2, 1, 47, 47), (2, 47, 69), True),
        slow(np.float64, (1, 1), (1, 1), True),
        slow(np.float64, (0, 3, 3), (3, 2), False),
        slow(np.float64, (3, 3), (3, 0), True),
        slow(np.float64, (1001, 4, 4), (4, 1), True),
        slow(np.float64, (13, 13), (7, 13, 64), True),
        slow(np.float64, (64, 64), (64, 3), True),
        slow(np.float64, (30, 30), (2, 30, 203), True),
        slow(np.float32, (2, 1, 101, 101), (2, 101, 3), True),
        slow(np.float32, (410, 410), (410, 2), False),
    ],
)
def test_regular_matrices_of_every_shape_give_lapacks_results(
    handed_back, dtype, left, right, is_all_c
):
    a, b = numbers(*left) / left[-1] ** 0.5, numbers(*right)
    definite = (a @ a.mT + np.eye(left[-1])) / 2 + np.triu(a, 1) / 4
    plain, native = (any_op(dtype, left, right, backend) for backend in ("numpy", "native"))
    for choice in range(len(OPS)):
        x = definite if choice in (2, 3, 4) else np.roll(definite, 1, -2)  # This needs pivoting.
        want = plain(x, b, choice)
        floor = 200 * np.finfo(dtype).eps * np.abs(want).max(initial=0)
        np.testing.assert_allclose(native(x, b, choice), want, 0, floor, strict=True)
    assert is_all_c == (not handed_back) or not a.size


def test_a_failure_in_a_native_loop_names_the_op_and_the_iteration(backend):
    xs = tf.placeholder(tf.float64, [4, 2, 2])
    ys = tf.map_fn(lambda x: tf.matrix_inverse(x, name="undoing"), xs)
    function, matrices = tf.compile([xs], ys, backend), np.tile(2 * np.eye(2), (4, 1, 1))
    matrices[2] = [[1, 2], [2, 4]]
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"(?s)singular.*undoing.*iteration 2"):
        function(matrices)
    matrices[2] = [[1, 1], [1, 1 + 2.0**-50]]
    inverses = function(matrices)
    np.testing.assert_array_equal(inverses[2], 2.0**50 * np.array([[1 + 2.0**-50, -1], [-1, 1]]))
    np.testing.assert_array_equal(inverses[3], np.eye(2) / 2)


def test_an_interrupt_in_the_numpy_form_ends_the_native_call(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    x = tf.placeholder(tf.float64, [2, 2])
    function = tf.compile([x], tf.linalg.det(x), "native")
    monkeypatch.setattr(np.linalg, "det", interrupt)
    with pytest.raises(KeyboardInterrupt):
        function(np.ones((2, 2)))
    assert function(2 * np.eye(2)) == 4


def test_explain_names_a_solve_that_is_left_to_scipy():
    x = tf.placeholder(tf.float64, [None, None])
    y = tf.matrix_triangular_solve(x, tf.matrix_inverse(x), name="solve")
    function = tf.compile([x], y, "native")
    assert function.explain(np.eye(400)).fallbacks == []
    ((origin, reason),) = function.explain(np.eye(401)).fallbacks
    assert origin.name == "solve" and "LAPACK" in reason
