import collections
import functools
import itertools

import numpy as np
import pytest

import autodiff as tf
from autodiff.datasets import cursors, stages

Dataset = tf.data.Dataset
Point = collections.namedtuple("Point", "x y")


def plain(element):
    return tf.nest.map_structure(lambda x: np.asarray(x, object).tolist(), element)


def elements(dataset, most=10_000, feeds=None):
    iterator = dataset.make_initializable_iterator()
    element, found = iterator.get_next(), []
    with tf.Session(backend="numpy") as session:
        session.run(iterator.initializer, feeds)
        for _ in range(most):
            try:
                found.append(plain(session.run(element)))
            except tf.errors.OutOfRangeError:
                break
    return found


@pytest.mark.parametrize("bounds", [(4,), (2, 5), (5, -3, -3), (3, 3), (0, 7, 3), (5, 1)])
def test_range_is_pythons(bounds):
    assert elements(Dataset.range(*bounds)) == list(range(*bounds))


def test_tuples_and_dicts_nest_but_a_list_is_one_tensor():
    data = Dataset.from_tensor_slices(([[1, 2], [3, 4]], {"p": Point(["a", "b"], [0.5, 1.5])}))
    assert data.output_types == (tf.int32, {"p": Point(tf.string, tf.float32)})
    assert data.output_shapes[0] == [2]
    assert elements(data) == [([1, 2], {"p": Point(b"a", 0.5)}), ([3, 4], {"p": Point(b"b", 1.5)})]
    assert elements(data.batch(2))[0][1] == {"p": Point([b"a", b"b"], [0.5, 1.5])}
    assert elements(Dataset.from_tensors(([1, 2], "a")).repeat(2)) == [([1, 2], b"a")] * 2


def chunks(items, size):
    return [items[k : k + size] for k in range(0, len(items), size)]


STEPS = [
    (lambda d: d.repeat(2), lambda x: x * 2),
    (lambda d: d.repeat(0), lambda x: []),
    (lambda d: d.take(5), lambda x: x[:5]),
    (lambda d: d.take(-1), lambda x: x),
    (lambda d: d.skip(2), lambda x: x[2:]),
    (lambda d: d.shard(3, 1), lambda x: x[1::3]),
    (lambda d: d.shuffle(1).cache().prefetch(tf.data.AUTOTUNE), lambda x: x),
    (lambda d: d.map(lambda v: v * 3 + 1), lambda x: [v * 3 + 1 for v in x]),
    (lambda d: d.filter(lambda v: v % 2 > 0), lambda x: [v for v in x if v % 2]),
    (lambda d: d.concatenate(Dataset.range(2)), lambda x: [*x, 0, 1]),
]


@pytest.mark.parametrize(("first", "second"), list(itertools.product(STEPS, STEPS)))
def test_any_two_steps_do_what_lists_do(first, second):
    data, expected = second[0](first[0](Dataset.range(11))), second[1](first[1](list(range(11))))
    assert elements(data.batch(4)) == chunks(expected, 4)


def test_the_last_batch_is_short_unless_it_is_dropped():
    kept, dropped = Dataset.range(5).batch(2), Dataset.range(5).batch(2, drop_remainder=True)
    assert (kept.output_shapes.as_list(), dropped.output_shapes.as_list()) == ([None], [2])
    assert elements(dropped.batch(2)) == [[[0, 1], [2, 3]]]
    assert elements(Dataset.range(3).repeat().batch(2), 3) == [[0, 1], [2, 0], [1, 2]]
    assert elements(Dataset.range(0).repeat()) == elements(Dataset.range(3).skip(-1)) == []


def test_zip_ends_with_the_shortest_and_keeps_pairs_through_a_shuffle():
    tens = Dataset.range(100).map(lambda x: (10 * x, tf.as_string(x)))
    data = Dataset.zip({"a": Dataset.range(9), "b": tens}).shuffle(4, seed=0)
    (batch,) = elements(data.batch(20))
    assert sorted(batch["a"]) == list(range(9)) != batch["a"]
    assert batch["b"] == ([10 * x for x in batch["a"]], [b"%d" % x for x in batch["a"]])
    assert [x["a"] for x in elements(data)] == batch["a"]
    assert elements(Dataset.range(5, 7).enumerate(1)) == [(1, 5), (2, 6)]


def test_padded_batch_pads_to_the_longest_or_to_the_given_size():
    data = Dataset.range(1, 3).map(lambda n: (tf.range(n), tf.fill([n], "a"), tf.as_string(n)))
    padded = data.padded_batch(2, ([3], [None], []), (np.int64(-1), "_", ""))
    assert elements(padded) == [
        ([[0, -1, -1], [0, 1, -1]], [[b"a", b"_"], [b"a", b"a"]], [b"1", b"2"])
    ]
    assert elements(data.padded_batch(2))[0][0] == [[0, 0], [0, 1]]
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"pad the shape \(2,\) to \(1,\)"):
        elements(data.padded_batch(2, ([1], [-1], [])))
    with pytest.raises(tf.errors.InvalidArgumentError, match="padded_batch"):
        elements(data.batch(2))


@pytest.mark.parametrize("size", [2, 7, 5000, 10**12])
def test_a_shuffle_is_a_permutation_that_looks_no_further_than_its_buffer(size):
    (order,) = elements(Dataset.range(9000).shuffle(size, seed=1).batch(9000))
    assert sorted(order) == list(range(9000)) != order
    assert max(np.array(order) - np.arange(9000)) < size


def test_a_shuffle_gives_one_order_however_its_source_is_read():
    rows, computed = Dataset.range(60), Dataset.range(60).map(tf.identity)
    assert elements(rows.shuffle(7, seed=3)) == elements(computed.shuffle(7, seed=3))


def test_a_full_shuffle_makes_all_orders_equally_likely():
    (batch,) = elements(Dataset.range(3).shuffle(3, seed=0).repeat(1200).batch(3).batch(1200))
    counts = collections.Counter(map(tuple, batch))
    assert len(counts) == 6
    assert all(abs(count - 200) < 4 * (1200 / 6 * 5 / 6) ** 0.5 for count in counts.values())


def test_seeds_decide_the_order():
    def passes(**options):
        return Dataset.range(30).shuffle(30, **options).batch(30).repeat(2)

    first, second = elements(passes(seed=1))
    assert first != second
    assert [first, second] == elements(passes(seed=tf.constant(1))) != elements(passes(seed=-2))
    same = elements(passes(reshuffle_each_iteration=False))
    assert same[0] == same[1]
    unseeded = passes()
    assert elements(unseeded) != elements(unseeded)
    tf.set_random_seed(5)
    seeded = passes()
    assert elements(seeded) == elements(seeded) != elements(passes())


def test_a_shuffled_batch_of_rows_takes_no_step_for_each_element(monkeypatch):
    reads, read = [], cursors.Counting.read
    monkeypatch.setattr(cursors.Counting, "read", lambda *a: reads.append(1) or read(*a))
    monkeypatch.delattr(stages.Rows, "element")
    x, y = map(Dataset.from_tensor_slices, (np.arange(5000), -np.arange(5000)))
    batches = elements(Dataset.zip((x, y)).shuffle(1000).repeat(2).batch(500))
    assert [np.add(a, b).any() for a, b in batches] == [False] * 20
    assert len(reads) < 40


def test_map_unpacks_only_a_plain_tuple_and_returns_any_structure():
    data = Dataset.range(2).map(lambda x: [x, 1.5]).map(Point).map(lambda p: {"v": [p.x, p.x]})
    assert elements(data) == [{"v": [0, 0]}, {"v": [1, 1]}]


def test_map_captures_what_the_initializer_was_fed():
    scale, rows = tf.placeholder(tf.int64, []), tf.placeholder(tf.int64, [None, 2])
    width, offset = tf.shape(rows)[1], scale * 100

    def function(row):
        total = tf.while_loop(lambda t: t < offset, lambda t: t + scale, [row[0]])
        return tf.fill([width], total)

    feeds = {scale: 3, rows: [[0, 0], [1, 0]]}
    assert elements(Dataset.from_tensor_slices(rows).map(function), feeds=feeds) == [
        [300, 300],
        [301, 301],
    ]


def test_a_captured_random_tensor_is_drawn_once_and_one_inside_for_each_element():
    outer = tf.random_uniform([], seed=1)
    data = Dataset.range(3).map(lambda _: (outer, tf.random_uniform([], seed=2))).repeat(2)
    found = elements(data)
    assert [len(set(column)) for column in zip(*found, strict=True)] == [1, 6]
    assert elements(data) == found


def test_map_sees_variables_and_tables_as_they_are_now(run):
    offset = tf.Variable(np.int64(0))
    table = tf.contrib.lookup.MutableDenseHashTable(tf.int64, tf.int64, 0, empty_key=-1)
    data = Dataset.range(5).map(lambda x: table.lookup(x) + offset)
    iterator = data.make_initializable_iterator()
    element = iterator.get_next()
    run([offset.initializer, iterator.initializer])
    assert run(element) == 0
    run([offset.assign(100), table.insert([1], [7])])
    assert run(element) == 107


def test_the_pass_goes_on_after_an_element_that_raised(run):
    quotients = Dataset.from_tensor_slices([1, 0, 2]).map(lambda x: 4 // x)
    element = Dataset.zip((Dataset.range(3), quotients)).make_one_shot_iterator().get_next()
    assert run(element) == (0, 4)
    with pytest.raises(tf.errors.InvalidArgumentError, match="4 // x"):
        run(element)
    assert run(element) == (2, 2)


def test_a_generator_is_called_for_each_pass_with_its_arguments():
    calls, buffer = [], np.zeros(1)

    def generate(count):
        calls.append(count)
        for k in range(count):
            buffer[0] = k
            yield buffer, {"name": "é" * k}

    types, shapes = (tf.float32, {"name": tf.string}), ([1], {"name": []})
    data = Dataset.from_generator(generate, types, shapes, args=[2])
    batch = [[0.0], [1.0]], {"name": [b"", "é".encode()]}
    assert elements(data.batch(2).repeat(2)) == [batch] * 2
    assert elements(data.cache().batch(2).repeat(3)) == [batch] * 3
    assert calls == [2] * 3


@pytest.mark.parametrize(
    ("values", "error", "message"),
    [
        (lambda: [([1], 2)], tf.errors.InvalidArgumentError, r"shape \(1,\) where .* \(2,\)"),
        (lambda: [([1, 2],)], tf.errors.InvalidArgumentError, "must be nested like"),
        (lambda: [([1, 2], 0.5)], tf.errors.InvalidArgumentError, "int32, but got 0.5"),
        (lambda: (1 / 0 for _ in "a"), tf.errors.UnknownError, "ZeroDivisionError"),
    ],
)
def test_a_bad_generator_is_reported(values, error, message):
    with pytest.raises(error, match=message):
        elements(Dataset.from_generator(values, (tf.int32, tf.int32), ([2], [])))


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda d: Dataset.from_tensor_slices(1), ValueError, "first axis"),
        (lambda d: Dataset.from_tensor_slices(([1], [1, 2])), ValueError, r"\(1,\), \(2,\)"),
        (lambda d: Dataset.zip([d, d]), TypeError, "Expected a tf.data.Dataset"),
        (lambda d: Dataset.from_generator(iter([]), tf.int32), TypeError, "function that yields"),
        (lambda d: d.map(lambda x: None), ValueError, "returned None"),
        (lambda d: d.map(lambda x: tf.placeholder(tf.int32)), ValueError, "Nothing could feed"),
        (lambda d: d.map(tf.Variable(np.int64(0)).assign_add), ValueError, "cannot write"),
        (lambda d: d.filter(lambda x: x), ValueError, "bool scalar"),
        (lambda d: d.batch(1.5), TypeError, "int64"),
        (lambda d: d.concatenate(Dataset.from_tensors(1.0)), TypeError, "types differ"),
        (lambda d: d.interleave, AttributeError, "left out"),
        (list, RuntimeError, "make_one_shot_iterator"),
        (lambda d: elements(d.batch(0)), tf.errors.InvalidArgumentError, "batch_size must be at"),
        (lambda d: elements(d.shuffle(0)), tf.errors.InvalidArgumentError, "buffer_size"),
        (lambda d: elements(d.shard(2, 2)), tf.errors.InvalidArgumentError, "below num_shards"),
        (lambda d: elements(Dataset.range(0, 1, 0)), tf.errors.InvalidArgumentError, "step"),
    ],
)
def test_a_mistake_is_named(build, error, message):
    with pytest.raises(error, match=message):
        build(Dataset.range(3))


def test_any_number_of_datasets_can_be_joined():
    parts = [Dataset.from_tensors(k) for k in range(2)] * 200
    assert elements(functools.reduce(Dataset.concatenate, parts)) == [0, 1] * 200


def test_steps_up_to_the_limit_run_and_one_more_is_refused():
    dataset = Dataset.range(1)
    for _ in range(149):
        dataset = dataset.map(lambda x: x)
    assert elements(dataset) == [0]
    with pytest.raises(ValueError, match="151 steps in a row, and the limit is 150"):
        dataset.batch(1)


def test_a_range_does_not_wrap_around():
    assert elements(Dataset.range(126, 128, output_type=tf.int8)) == [126, 127]
    with pytest.raises(tf.errors.InvalidArgumentError, match="int8 cannot hold"):
        elements(Dataset.range(126, 129, output_type=tf.int8))


def test_a_padded_size_may_be_a_numpy_integer_or_a_constant():
    dataset = Dataset.from_tensors([[1]]).padded_batch(1, [np.int64(-1), tf.constant(2)])
    assert elements(dataset) == [[[[1, 0]]]]
