"""Sizes that only the run knows: in a loop, and from one call to the next."""

import itertools

import numpy as np
import pytest

import autodiff as tf
from autodiff.compiler.c import cache
from autodiff.compiler.executable import MOST_VERSIONS
from tests.sample_graphs import name_sizes
from tests.samples import numbers

X = numbers(6)


def in_c(feeds, fetches, *arrays):
    function = tf.compile(feeds, fetches, "native")
    explanation = function.explain(*arrays)
    assert (len(explanation.regions), explanation.fallbacks) == (1, [])
    return function


def looped(count, term):
    start = 0, tf.zeros([], tf.float64)
    return tf.while_loop(lambda i, _: i < count, lambda i, y: (i + 1, y + term(i)), start)[1]


def test_any_slice_is_cut_as_python_cuts_it():
    x, start, stop = tf.placeholder(tf.float64, [6]), *(tf.placeholder(tf.int64, []) for _ in "ab")
    keys = [lambda a, b: np.s_[a:b], lambda a, b: np.s_[a:b:2], lambda a, b: np.s_[a:b:-2]]
    keys += [lambda a, b: np.s_[:b], lambda a, b: np.s_[a::-1]]
    function = in_c([x, start, stop], [x[key(start, stop)] for key in keys], X, 0, 0)
    for a, b in itertools.product([-(2**63), -7, -6, -2, 0, 1, 5, 6, 9, 2**63 - 1], repeat=2):
        assert [y.tolist() for y in function(X, a, b)] == [X[key(a, b)].tolist() for key in keys]


PARTS = {
    "prefix": lambda m, x, i: x[:i],
    "window": lambda m, x, i: x[2 * i - 3 : 2 * i],
    "mask": lambda m, x, i: (
        x[np.arange(6) % 4 < i] if m is np else tf.boolean_mask(x, tf.range(6) % 4 < i)
    ),
    "range": lambda m, x, i: x[np.arange(i)] if m is np else tf.gather(x, tf.range(i)),
}


def test_a_loop_over_parts_has_two_derivatives_in_c():
    x, count = tf.placeholder(tf.float64, [6]), tf.placeholder(tf.int32, [])
    fetches, expected = [], []
    for part in PARTS.values():
        y = looped(count, lambda i, part=part: tf.reduce_sum(tf.exp(part(tf, x, i))))
        slope = tf.convert_to_tensor(tf.gradients(y, x)[0])
        fetches += [y, slope, tf.convert_to_tensor(tf.gradients(slope, x)[0])]
        uses = sum(np.bincount(part(np, np.arange(6), i), minlength=6) for i in range(6))
        expected += [uses @ np.exp(X), uses * np.exp(X), uses * np.exp(X)]
    for got, want in zip(in_c([x, count], fetches, X, 6)(X, 6), expected, strict=True):
        np.testing.assert_allclose(got, want)


def test_a_loop_variable_grows_and_an_array_of_unknown_size_is_stacked():
    x, count = tf.placeholder(tf.float64, []), tf.placeholder(tf.int32, [])

    def body(i, powers, array):
        return i + 1, tf.concat([[1], x * powers], 0), array.write(i, tf.reduce_sum(powers))

    start = 0, tf.ones([1], tf.float64), tf.TensorArray(tf.float64, 0, dynamic_size=True)
    shapes = tf.TensorShape([]), tf.TensorShape([None]), tf.TensorShape(None)
    _, powers, array = tf.while_loop(lambda i, *_: i < count, body, start, shapes)
    function = in_c([x, count], [powers, 2 * array.stack(), *tf.gradients(powers, x)], 0.5, 3)
    for n in (3, 0, 300):
        got, k = function(0.5, n), np.arange(n + 1)
        np.testing.assert_allclose(got[0], 0.5**k)
        np.testing.assert_allclose(got[1], 2 * np.cumsum(0.5**k)[:-1])
        np.testing.assert_allclose(got[2], np.sum(k * 0.5 ** (k - 1.0)))


def test_sizes_that_may_be_one_broadcast_and_others_raise(backend):
    x, m, n = tf.placeholder(tf.float64, [6]), *(tf.placeholder(tf.int32, []) for _ in "mn")
    y = looped(1, lambda _: tf.reduce_sum(x[:m] * x[6 - n :]))
    function = tf.compile([x, m, n], [y, *tf.gradients(y, x)], backend)
    for a, b in [(3, 3), (1, 4), (4, 1), (0, 1), (1, 0)]:
        left, right = np.broadcast_arrays(np.arange(a), np.arange(6 - b, 6))
        slope = np.bincount(left, X[right], 6) + np.bincount(right, X[left], 6)
        got = function(X, a, b)
        np.testing.assert_allclose([got[0], *got[1]], [X[left] @ X[right], *slope])
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"(?s)\(2,\).*\(3,\).*iteration 0"):
        function(X, 2, 3)


MISTAKES = [
    (lambda x, n: tf.slice(x, [2], [n]), 5, "not within"),
    (lambda x, n: tf.reshape(x, [n, 2]), 4, "shape"),
    (lambda x, n: tf.fill([n], x[0]), -1, "negative"),
    (lambda x, n: x[:n][3], 3, "out of bounds"),
    (lambda x, n: tf.gather(x[:n], [0]), 0, r"not in \[0, 0\)"),
    (lambda x, n: tf.matmul(x[None, :n], x[:, None]), 5, "inner sizes, 5 and 6"),
]


def test_a_size_that_does_not_fit_raises(backend):
    x, n, which = tf.placeholder(tf.float64, [6]), *(tf.placeholder(tf.int32, []) for _ in "nw")
    cases = [lambda f=f: tf.reduce_sum(f(x, n)) for f, *_ in MISTAKES]
    function = tf.compile([x, n, which], looped(1, lambda _: tf.switch_case(which, cases)), backend)
    for position, (_, size, message) in enumerate(MISTAKES):
        with pytest.raises(tf.errors.InvalidArgumentError, match=message):
            function(X, size, position)


def test_sizes_whose_product_wraps_round_are_refused(backend):
    n = tf.placeholder(tf.int32, [])
    function = tf.compile([n], tf.fill([n, n, n, 16], 1.0), backend)
    assert function(1).shape == (1, 1, 1, 16)
    with pytest.raises(tf.errors.ResourceExhaustedError):
        function(2**20)


@pytest.mark.parametrize("shared", [True, pytest.param(False, marks=pytest.mark.full)])
def test_a_product_takes_any_rows_depth_and_columns(monkeypatch, shared):
    a, b, c = (tf.placeholder(tf.float64, shape) for shape in ([None, None], [None, None], [None]))
    function = tf.compile([a, b, c], tf.matmul(a, b) + c, "native")
    if shared:
        for k in range(MOST_VERSIONS):
            function.explain(numbers(k, 2 * k), numbers(2 * k, 3 * k), numbers(3 * k))
    else:
        name_sizes(monkeypatch, shared=False)
    for rows, depth, columns in itertools.product([0, 1, 7, 100], [0, 1, 300], [1, 3, 16, 37]):
        left, right, bias = numbers(rows, depth), numbers(depth, columns), numbers(columns)
        np.testing.assert_allclose(function(left, right, bias), left @ right + bias, atol=1e-11)


def test_changing_shapes_are_compiled_once_more_and_stay_in_c(monkeypatch):
    xs, ys = tf.placeholder(tf.float64, [None, 2]), tf.placeholder(tf.float64, [None])
    y = tf.reduce_sum(tf.scan(tf.add, xs)[:, 0] * ys[1:])
    function, built, build = (
        tf.compile([xs, ys], [y, *tf.gradients(y, xs)], "native"),
        [],
        cache.loading,
    )
    for n in range(2, 2 + MOST_VERSIONS):
        function.explain(numbers(n, 2), numbers(n + 1))
    monkeypatch.setattr(cache, "loading", lambda *given: built.append(given) or build(*given))
    for n in [*range(20, 60), 1000, 21, 21]:
        x, w = numbers(n, 2), numbers(n + 1)
        value, slope = function(x, w)
        np.testing.assert_allclose(value, np.cumsum(x[:, 0]) @ w[1:])
        np.testing.assert_allclose(slope.T, [np.cumsum(w[:0:-1])[::-1], np.zeros(n)])
    assert (len(built), function.explain(x, w).fallbacks) == (1, [])
    # Sizes that have always changed together may yet part.
    np.testing.assert_allclose(function(x, w[:2])[0], np.cumsum(x[:, 0]).sum() * w[1])
    with pytest.raises(tf.errors.InvalidArgumentError):
        function(x, w[:3])


def test_sizes_that_wrap_round_in_int64_are_refused(backend):
    a, b, which = (tf.placeholder(dtype, []) for dtype in (tf.int64, tf.int64, tf.int32))
    cases = [lambda: tf.range(a, b), lambda: tf.range(a, b, -2), lambda: tf.tile([a] * 4, [b])]
    function = tf.compile([a, b, which], tf.switch_case(which, cases), backend)
    assert function(2**63 - 3, 2**63 - 1, 0).tolist() == [2**63 - 3, 2**63 - 2]
    for arguments in [(2**63 - 1, -(2**63), 0), (0, 1 - 2**63, 1), (0, 2**62, 2)]:
        with pytest.raises(tf.errors.OpError):
            function(*arguments)


@pytest.mark.parametrize("steps", [30, pytest.param(600, marks=pytest.mark.full)])
def test_long_integer_arithmetic_may_give_a_size(steps):
    def size(n, total):
        mean, none_set = total(n), 1
        for k in range(1, steps):
            mean = (mean + total(n + k % 3)) // 2
            none_set = none_set * (1 - n // k % 2)
        return mean + none_set

    x, n = tf.placeholder(tf.float64, [6]), tf.placeholder(tf.int32, [])
    function = tf.compile([x, n], x[: size(n, lambda n: tf.size(x[:n]))], "native")
    for k in (0, 3):
        assert function(X, k).tolist() == X[: size(k, lambda n: len(X[:n]))].tolist()


def test_a_buffer_that_doubles_is_written_in_place():
    def body(i, y):
        y = tf.cond(i < tf.size(y), lambda: y, lambda: tf.concat([y, y], 0))
        return i + 1, tf.cond(i % 3 > 0, lambda: tf.slice_update(y, i, i), lambda: y)

    count, shapes = tf.placeholder(tf.int32, []), (tf.TensorShape([]), tf.TensorShape([None]))
    _, y = tf.while_loop(lambda i, _: i < count, body, (0, tf.zeros([3], tf.int32)), shapes)
    # With a copy in each iteration, this would move terabytes.
    got, k = in_c([count], y, 1)(3 << 19), np.arange(3 << 19)
    np.testing.assert_array_equal(got, np.where(k % 3, k, 0))


def test_both_sides_of_a_branch_give_one_derived_size():
    x, n = tf.placeholder(tf.float64, [6]), tf.placeholder(tf.int32, [])
    y = tf.cond(n > 2, lambda: x[:n], lambda: -x[:n])
    function = in_c([x, n], y, X, 0)
    assert [function(X, k).tolist() for k in (2, 3)] == [(-X[:2]).tolist(), X[:3].tolist()]


@pytest.mark.full
def test_an_element_that_keeps_growing_takes_memory_in_proportion():
    resource, count = pytest.importorskip("resource"), tf.placeholder(tf.int32, [])
    array = tf.TensorArray(tf.int32, 1, infer_shape=False, element_shape=[None]).write(0, [0])
    body = lambda i, a: (i + 1, a.write(0, tf.concat([a.read(0), [i]], 0)))  # noqa: E731
    _, array = tf.while_loop(lambda i, _: i < count, body, (1, array))
    function = in_c([count], array.read(0), 1)
    function(1)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    np.testing.assert_array_equal(function(30_000), np.arange(30_000))  # All versions: 1.8 GB.
    assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss < 1.2 * before


def test_one_element_takes_a_part_whose_size_has_a_large_bound():
    x, n = tf.placeholder(tf.float64, [1]), tf.placeholder(tf.int32, [])
    part = x[:n]
    (slope,) = tf.gradients(part, x, tf.fill([n], x[0]))
    function = in_c([x, n], slope, [3], 1)
    assert [function([3], k).tolist() for k in (0, 1)] == [[0], [3]]
