"""Programs that run partly as C and partly on NumPy."""

import tracemalloc

import numpy as np
import pytest

import autodiff as tf

TABLE = np.arange(1.0, 7.0).reshape(3, 2)


def test_a_view_is_copied_before_its_tensor_is_updated(backend):
    x, keep = tf.placeholder(tf.float64, [3, 2]), tf.placeholder(tf.bool, [3])
    rows = tf.boolean_mask(x, keep) * 2
    outputs = [rows[0], tf.tensor_scatter_nd_update(rows, [[0]], -np.ones((1, 2)))]
    old, new = tf.compile([x, keep], outputs, backend)(TABLE, [True, False, True])
    assert (old.tolist(), new.tolist()) == ([2, 4], [[-1, -1], [10, 12]])


def test_an_assertion_fails_before_what_it_guards(session):
    index = tf.placeholder(tf.int32, [])
    earlier = tf.py_func(lambda: np.int32(0), [], tf.int32)
    with tf.control_dependencies([tf.Assert(index < 3, ["my own message"])]):
        row = tf.gather(TABLE, index)
    with pytest.raises(tf.errors.InvalidArgumentError, match="my own message"):
        session.run([earlier, row], {index: 3})


def test_a_transposed_feed_is_laid_out_for_c_once_and_not_in_each_iteration():
    xs, peaks = tf.placeholder(tf.float64, [1000, 50]), []

    def note(*_):
        peaks.append(tracemalloc.get_traced_memory()[1] - tracemalloc.get_traced_memory()[0])
        tracemalloc.reset_peak()
        return np.int32(1)

    def step(i, total, text):
        total = tf.foldl(lambda t, j: t + tf.reduce_sum(xs[i + j]), tf.range(2), total)
        return i + tf.reshape(tf.py_func(note, [total, text], tf.int32), []), total, text + "a"

    total = tf.while_loop(lambda i, *_: i < 4, step, (0, np.float64(0), ""))[1]
    function, fed = tf.compile([xs], total, "native"), np.ones((50, 1000)).T
    assert function(fed) == 400 and function.explain(fed).regions
    peaks.clear()
    tracemalloc.start()
    function(fed)
    tracemalloc.stop()
    assert max(peaks) < fed.nbytes / 4


def windows(start, stop):
    """A loop that adds up the cubes of some slices, with two derivatives and the slices' sizes."""
    x, count = tf.placeholder(tf.float64, [6]), tf.placeholder(tf.int32, [])

    def step(i, total, sizes):
        part = x[start(i) : stop(i)]
        return i + 1, total + tf.reduce_sum(part**3), sizes + tf.size(x[start(i) : stop(i)])

    _, y, sizes = tf.while_loop(lambda i, *_: i < count, step, (0, np.float64(0), 0))
    (slope,) = tf.gradients(y, x)
    return tf.compile([x, count], [sizes, y, slope, *tf.gradients(slope, x)], "native")


def assert_right(function, start, stop, count):
    x, uses = np.arange(6.0), np.zeros(6)
    for i in range(count):
        uses[start(i) : stop(i)] += 1
    for got, want in zip(
        function(x, count), [uses.sum(), uses @ x**3, 3 * uses * x**2, 6 * uses * x], strict=True
    ):
        np.testing.assert_allclose(got, want)


@pytest.mark.parametrize(
    ("start", "stop"),
    [(lambda i: i, lambda i: i + 2), (lambda i: i % 3 * 2, lambda i: (i % 3 + 1) * 2)],
)
def test_a_slice_of_constant_length_runs_in_c(start, stop):
    function = windows(start, stop)
    assert_right(function, start, stop, 5)
    assert function.explain(np.ones(6), 5).fallbacks == []


@pytest.mark.parametrize(
    "start", [lambda i: 2 * i, lambda i: i - 4], ids=["past the end", "negative"]
)
def test_a_slice_that_leaves_its_tensor_is_cut_short_as_in_python(start):
    function = windows(start, lambda i: start(i) + 3)
    for _ in range(2):
        assert_right(function, start, lambda i: start(i) + 3, 5)
    assert function.explain(np.ones(6), 5).fallbacks == []


def test_a_slice_whose_size_alone_is_used_still_checks_itself():
    x, i = tf.placeholder(tf.float64, [6]), tf.placeholder(tf.int32, [])
    assert tf.compile([x, i], tf.size(x[i : i + 3]) + i, "native")(np.ones(6), 5) == 1 + 5


def test_c_updates_an_array_of_numpys_in_place_and_hands_back_views_of_it_in_their_shapes(session):
    x = tf.placeholder(tf.float64, [6, 6])
    from_numpy = tf.cast(tf.cast(x, tf.float16) / 4, tf.float64)
    updated = tf.tensor_scatter_nd_add(from_numpy, [[0, 1]], [5.0])
    fetches = [tf.reshape(updated, [-1]), updated[2:], updated]
    want = np.eye(6) / 2
    want[0, 1] = 5
    results = session.run(fetches, {x: 2 * np.eye(6)})
    for got, expected in zip(results, [want.ravel(), want[2:], want], strict=True):
        np.testing.assert_array_equal(got, expected, strict=True)
        got[...] = -1
