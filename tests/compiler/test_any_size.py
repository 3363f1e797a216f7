"""One compiled function meets many sizes, op by op."""

import itertools

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import autodiff as tf
from autodiff.ops.base.logic import SELECT
from tests.compiler.test_open_sizes import in_c
from tests.sample_graphs import name_sizes
from tests.samples import numbers

SIZES = list(itertools.product([0, 1, 2, 37, 70], repeat=2))
full = pytest.mark.full


@pytest.fixture(autouse=True)
def _own_names(monkeypatch):
    name_sizes(monkeypatch, shared=False)


def inputs(*arrays):
    return [tf.placeholder(np.asarray(x).dtype, [None] * np.ndim(x)) for x in arrays]


def check(build, reference, cases):
    cases = list(cases)
    feeds = inputs(*cases[-1])
    function = in_c(feeds, build(*feeds), *cases[-1])
    for arrays in cases:
        for got, want in zip(function(*arrays), reference(*arrays), strict=True):
            assert got.shape == np.shape(want)
            np.testing.assert_allclose(got, want, 1e-5 if got.dtype == np.float32 else 1e-9, 1e-11)
    return function


def slope(y, x, weights=None):
    return tf.convert_to_tensor(tf.gradients(y, x, weights)[0])


@full
def test_elements_are_accumulated_moved_and_sorted():
    def build(x, k):
        return [
            tf.cumsum(x),
            tf.cumprod(x, 1, reverse=True),
            tf.reverse(x, [1]),
            tf.roll(x, [k, -3], [0, 1]),
            tf.pad(x, [[k, 1], [0, k]], constant_values=7),
            tf.sort(x, 0),
            tf.searchsorted(tf.sort(x), x[:, :3], "right"),
            tf.nn.top_k(x, tf.minimum(k, tf.shape(x)[1])).values,
        ]

    def reference(x, k):
        return [
            np.cumsum(x, 0),
            np.cumprod(x[:, ::-1], 1)[:, ::-1],
            x[:, ::-1],
            np.roll(x, [k, -3], [0, 1]),
            np.pad(x, [[k, 1], [0, k]], constant_values=7),
            np.sort(x, 0),
            (x[:, None] <= x[:, :3, None]).sum(2),
            -np.sort(-x)[:, :k],
        ]

    function = check(build, reference, ((numbers(*n), np.int32(k)) for n in SIZES for k in (0, 3)))
    with pytest.raises(tf.errors.InvalidArgumentError, match="paddings must not be negative"):
        function(numbers(2, 2), -1)


@full
def test_searches_mirrors_and_the_slope_of_a_running_product():
    def build(x, k):
        mirrors = [tf.pad(x, [[0, 0], [k, 0]], "REFLECT"), tf.pad(x, [[0, 0], [1, k]], "SYMMETRIC")]
        backwards = tf.reverse_sequence(x, tf.fill(tf.shape(x)[:1], k), 1)
        return [tf.argmax(x, 1), *mirrors, backwards, slope(tf.cumprod(x, 1), x)]

    def reference(x, k):
        mirrors = [np.pad(x, [[0, 0], [k, 0]], "reflect"), np.pad(x, [[0, 0], [1, k]], "symmetric")]
        later = np.cumsum(np.cumprod(x, 1)[:, ::-1], 1)[:, ::-1]
        return [x.argmax(1), *mirrors, np.hstack([x[:, :k][:, ::-1], x[:, k:]]), later / x]

    function = check(build, reference, ((numbers(m, n), np.int32(n // 2)) for m, n in SIZES if n))
    for x, k in [(numbers(2, 0), 0), (numbers(2, 3), 3), (numbers(2, 3), -1)]:
        with pytest.raises(tf.errors.InvalidArgumentError):
            function(x, k)


@full
def test_rows_are_grouped_by_their_ids():
    def build(x, ids, count):
        parts = tf.dynamic_partition(x, ids, 3)
        return [
            tf.unsorted_segment_sum(x, ids - 1, count),
            *parts,
            tf.dynamic_stitch([2 * tf.range(tf.size(ids))], [x]),
            tf.repeat(x, ids, 0),
            tf.tensor_scatter_nd_update(tf.zeros([3, tf.shape(x)[1]]), ids[:, None], x),
        ]

    def reference(x, ids, count):
        sums = np.float64(ids - 1 == np.arange(count)[:, None]) @ x
        spread = np.zeros((max(2 * len(x) - 1, 0), x.shape[1]))
        spread[::2] = x
        parts = [x[ids == k] for k in range(3)]
        last = [part[-1] if len(part) else np.zeros(x.shape[1]) for part in parts]
        return [sums, *parts, spread, np.repeat(x, ids, 0), last]

    def case(m, n):
        return np.float32(numbers(m, n) ** 2), np.int32(np.arange(m) * 2 % 3), np.int32(min(m, 4))

    function = check(build, reference, itertools.starmap(case, [*SIZES, (3000, 2)]))
    for ids, count in [([0, 3], 4), ([0, -1], 4), ([0, 2], 1), ([0, 0], -1), ([0], 4)]:
        with pytest.raises(tf.errors.InvalidArgumentError):
            function(np.ones([2, 2]), ids, count)


@full
def test_overwritten_rows_and_sparse_products_have_slopes():
    def build(x, ids, count):
        target = tf.zeros([count, tf.shape(x)[1]], x.dtype)
        places = tf.stack([ids, tf.range(tf.size(ids, out_type=tf.int64))], 1)
        matrix = tf.SparseTensor(
            places, tf.ones_like(ids, x.dtype), [count, tf.size(ids, None, tf.int64)]
        )
        product = tf.sparse_tensor_dense_matmul(matrix, x)
        written = tf.tensor_scatter_nd_update(target, ids[:, None], x)
        return [slope(written, x), product, slope(product, x), tf.segment_max(x, tf.sort(ids))]

    def reference(x, ids, count):
        is_last = np.array([k not in ids[j + 1 :] for j, k in enumerate(ids)], float)
        tops = [x[np.sort(ids) == k].max(0) for k in range(count)]
        sums = np.float64(ids == np.arange(count)[:, None]) @ x
        return [is_last[:, None] + 0 * x, sums, np.ones_like(x), np.reshape(tops, sums.shape)]

    cases = ((numbers(m, n), np.arange(m) % 29, np.int64(min(m, 29))) for m, n in SIZES)
    with pytest.raises(tf.errors.InvalidArgumentError):
        check(build, reference, cases)(numbers(2, 2), [0, 1], 1)


@full
def test_draws_are_those_of_the_other_back_end():
    (x,) = inputs(numbers(1, 1))
    draws = [
        tf.random_normal(tf.shape(x), dtype=x.dtype, seed=1),
        tf.random_uniform(tf.shape(x), 0, 9, tf.int32, seed=2),
        tf.random_shuffle(x, seed=3),
        tf.multinomial(tf.pad(x, [[0, 0], [0, 1]]), tf.shape(x)[0], seed=4),
    ]
    function, other = in_c([x], draws, numbers(1, 1)), tf.compile([x], draws, "numpy")
    for sizes in SIZES:
        for got, want in zip(function(numbers(*sizes)), other(numbers(*sizes)), strict=True):
            np.testing.assert_allclose(got, want, atol=1e-12, strict=True)


def test_an_assertion_shows_the_elements_that_there_are():
    (x,) = inputs(numbers(1, 1))
    with tf.control_dependencies([tf.Assert(tf.size(x) > 99, [x, tf.shape(x)])]):
        function = in_c([x], tf.identity(x), numbers(1, 1))
    for sizes, text in [
        ((0, 2), "[] [0 2]"),
        ((1, 1), "[[0]] [1 1]"),
        ((2, 2), "[[0 1][2...]...]"),
    ]:
        with pytest.raises(tf.errors.InvalidArgumentError) as error:
            function(np.arange(np.prod(sizes)).reshape(sizes))
        assert text in error.value.message


@full
@pytest.mark.parametrize(("padding", "stride"), [("SAME", 1), ("SAME", 2), ("VALID", 2)])
def test_windows_slide_over_any_batch_and_image(padding, stride):
    weights = numbers(3, 2, 2, 5)

    def build(x):
        x = tf.ensure_shape(x, [None, None, None, 2])
        y = tf.nn.conv2d(x, weights, stride, padding)
        means = tf.nn.avg_pool(tf.transpose(x, [0, 3, 1, 2]), [3, 2], stride, padding, "NCHW")
        tops = tf.nn.max_pool(x, [3, 2], stride, padding)
        # Each is homogeneous, so its slope times x adds up to its own sum.
        return [y, means, tops, *(tf.reduce_sum(slope(z, x) * x) for z in (y, means, tops))]

    def reference(x):
        extras = [
            max(n - (size - 1) % stride - 1, 0)
            for n, size in zip((3, 2), x.shape[1:], strict=False)
        ]
        widths = [(0, 0), *((n // 2, n - n // 2) for n in extras), (0, 0)]
        padded = np.pad(x, widths if padding == "SAME" else 0, constant_values=np.nan)
        windows = sliding_window_view(padded, (3, 2), (1, 2))[:, ::stride, ::stride]
        y = np.einsum("bhwcij,ijco->bhwo", np.nan_to_num(windows), weights)
        found = y, np.nanmean(windows, (4, 5)).transpose(0, 3, 1, 2), np.nanmax(windows, (4, 5))
        return [*found, *map(np.sum, found)]

    sides = [(3, 2), (4, 7), (18, 37), *([(1, 1)] if padding == "SAME" else [])]
    function = check(build, reference, ([numbers(n, *hw, 2)] for n in (0, 1, 9) for hw in sides))
    if padding == "SAME":
        assert function(numbers(1, 0, 3, 2))[0].shape[:2] == (1, 0)
    else:
        with pytest.raises(tf.errors.InvalidArgumentError, match="does not fit"):
            function(numbers(1, 2, 2, 2))


def test_an_array_is_split_and_joined_in_blocks_of_any_length():
    def build(x, lengths):
        count = tf.size(lengths)
        blocks, scaled = (tf.TensorArray(x.dtype, count, infer_shape=False) for _ in "ab")
        blocks = blocks.split(x, lengths)

        def body(i, scaled):
            return i + 1, scaled.write(i, blocks.read(i) * tf.cast(i, x.dtype))

        y = tf.while_loop(lambda i, _: i < count, body, (0, scaled))[1].concat()
        return [y, slope(y * y, x)]

    def reference(x, lengths):
        factors = np.repeat(np.arange(len(lengths)), lengths)[:, None]
        return [x * factors, 2 * x * factors**2]

    splits = [[0], [1], [0, 0], [2, 0, 37, 1]]
    cases = ((numbers(sum(k), n), np.int32(k)) for k in splits for n in (0, 1, 19))
    function = check(build, reference, cases)
    for lengths in [1, 1], [4, -1], [2**31 - 1, 2**31 - 1, 5]:
        with pytest.raises(tf.errors.InvalidArgumentError, match="do not add up to the 3 rows"):
            function(numbers(3, 2), lengths)


@full
def test_each_axis_broadcasts_by_itself():
    def build(c, x, y):
        return [tf.where_v2(c > 0, x, y)]

    shapes = [(2, 3, 1, 9), (1, 3, 4, 1), (1, 1, 1, 1), (2, 1, 4, 9)]
    cases = ([numbers(*n) for n in three] for three in itertools.product(shapes, repeat=3))
    function = check(build, lambda c, x, y: [np.where(c > 0, x, y)], cases)
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"\(1, 1, 5, 1\).*do not broadcast"):
        function(numbers(1, 1, 1, 1), numbers(1, 3, 4, 1), numbers(1, 1, 5, 1))


@full
def test_a_diagonal_is_set_only_from_one_of_its_shape():
    def reference(x, d):
        return [np.where(np.eye(*x.shape[2:]), np.eye(x.shape[2], d.shape[2]) @ d[..., None], x)]

    cases = ((numbers(2, 1, m, n), numbers(2, 1, min(m, n))) for m, n in SIZES)
    function = check(lambda x, d: [tf.matrix_set_diag(x, d)], reference, cases)
    with pytest.raises(tf.errors.InvalidArgumentError):
        function(numbers(2, 1, 3, 3), numbers(1, 2, 3))


@full
def test_a_view_whose_size_wraps_round_is_refused():
    x, n = inputs(numbers(0), np.int32(0))
    function = in_c([x, n], tf.reduce_sum(tf.reshape(x, [n, n, n, n])[1:]), numbers(0), 0)
    assert function(numbers(0), 0) == 0
    with pytest.raises(tf.errors.InvalidArgumentError, match="do not fill"):
        function(numbers(0), 2**16)


def test_a_size_keeps_its_name_through_a_check(monkeypatch):
    name_sizes(monkeypatch, shared=True)
    x, lengths = tf.placeholder(tf.float32, [None, 3, 2]), tf.placeholder(tf.int32, [None])
    y, _ = tf.nn.dynamic_rnn(tf.nn.rnn_cell.BasicRNNCell(4), x, lengths, dtype=tf.float32)
    source = in_c([x, lengths], slope(y, x), numbers(5, 3, 2), [1] * 5).c_source(
        numbers(5, 3, 2), [1] * 5
    )
    assert "list_ragged_room(&" not in source


def test_a_shape_check_that_needs_python_is_explained(monkeypatch):
    (x,) = inputs(numbers(2))
    function = tf.compile([x], tf.where(x > 0, x, x), "numpy")
    monkeypatch.setattr(SELECT, "infer", lambda condition, x, y: hash(x.shape) and x)
    assert [origin.type for origin, _ in function.explain(numbers(2)).fallbacks] == ["Select"]
