import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import autodiff as tf
from autodiff.ops.state.persistent_map import PersistentMap

DenseHashTable = tf.lookup.experimental.DenseHashTable


def whole(*arguments):
    return DenseHashTable(*arguments, initial_num_buckets=4)


def sharded(*arguments):
    return tf.lookup.ShardedHashTable(*arguments, num_shards=3)


@pytest.fixture(params=[whole, sharded])
def make(request):
    return request.param


@pytest.fixture
def table(make):
    return make(tf.int64, tf.int64, -1, 1000, 1001)


@pytest.mark.parametrize("key_shape", [(), (2,)])
@pytest.mark.parametrize("value_shape", [(), (3,)])
@pytest.mark.parametrize("dtype", [tf.int64, tf.string])
def test_a_table_does_what_a_dict_does(run, make, key_shape, value_shape, dtype):
    def typed(numbers):
        text = np.char.encode(np.asarray(numbers).astype(str)).astype(object)
        return text if dtype is tf.string else np.asarray(numbers)

    def rows(array):
        return list(map(tuple, array.reshape(len(array), -1).tolist()))

    default, empty = typed(np.full(value_shape, 77)), typed(np.full(key_shape, 99))
    table = make(dtype, dtype, default, empty, typed(np.full(key_shape, 98)))
    keys, values = tf.placeholder(dtype), tf.placeholder(dtype)
    insert, remove, lookup = table.insert(keys, values), table.remove(keys), table.lookup(keys)
    generator, expected = np.random.default_rng(0), {}
    for _ in range(6):
        added, removed, asked = (
            typed(generator.integers(-4, 5, (n, *key_shape))) for n in (9, 3, 20)
        )
        given = typed(generator.integers(0, 50, (9, *value_shape)))
        run(insert, {keys: added, values: given})
        run(remove, {keys: removed})
        expected.update(zip(rows(added), rows(given), strict=True))
        expected = {key: value for key, value in expected.items() if key not in rows(removed)}
        found = run(lookup, {keys: asked})
        assert found.shape == (20, *value_shape)
        assert rows(found) == [expected.get(key, rows(default[None])[0]) for key in rows(asked)]
    all_keys, all_values = run(table.export())
    is_used = (all_keys != empty).any(axis=1)
    assert dict(zip(rows(all_keys[is_used]), rows(all_values[is_used]), strict=True)) == expected
    assert run(table.size()) == len(expected)


def test_keys_may_come_in_any_shape(run, table):
    run(table.insert([[1, 2]], [[10, 20]]))
    assert table.lookup([[2], [3]]).shape == [2, 1]
    assert run(table.lookup([[2], [3]])).tolist() == [[20], [-1]]
    assert run(table[1]) == 10
    assert run(table.lookup(np.zeros(0, int))).shape == (0,)


def test_export_has_a_row_for_each_bucket_and_doubles_them(run):
    table = whole(tf.int32, tf.float32, 0.5, -1, -2)
    run(table.insert([7], [1.5]))
    assert [x.tolist() for x in run(table.export())] == [
        [[7], [-1], [-1], [-1]],
        [[1.5], [0], [0], [0]],
    ]
    run(table.insert([1, 2, 3], [0.0] * 3))
    assert len(run(table.export()[0])) == 8


def test_a_key_goes_to_the_shard_of_its_remainder(run):
    table = tf.lookup.ShardedHashTable(tf.int64, tf.int64, -1, 0, num_shards=2)
    run(table.insert([10, -11, 12], [2, 3, 4]))
    keys, values = run(table.export_sharded())
    assert [set(x.flat) for x in keys] == [{0, 10, 12}, {0, -11}]
    assert [set(x.flat) for x in values] == [{0, 2, 4}, {0, 3}]


def test_reads_come_before_writes_unless_they_depend_on_them(session, table):
    first, second = table.insert([1], [5]), table.insert([1], [6])
    before = table.lookup([1])
    with tf.control_dependencies([second, first]):
        after = table.lookup([1])
    assert session.run([before, after]) == [[-1], [6]]


def test_a_failed_run_leaves_the_table_as_it_was(run, table):
    run(table.insert([1, 2], [10, 20]))
    with tf.control_dependencies([table.insert([1, 3], [11, 33]), table.remove([2])]):
        failing = tf.assert_equal(table.size(), np.int64(0))
    with pytest.raises(tf.errors.InvalidArgumentError):
        run(failing)
    assert run(table.lookup([1, 2, 3])).tolist() == [10, 20, -1]


@pytest.mark.parametrize("checkpoints", [None, 2])
def test_each_iteration_sees_the_last_ones_insert_and_so_does_the_gradient(session, checkpoints):
    table = whole(tf.int32, tf.float64, 1.0, -1, -2)
    x = tf.constant(1.0, tf.float64)

    def body(i, y):
        factor = table.lookup(0)
        with tf.control_dependencies([table.insert(0, factor + 1)]):
            return i + 1, y * factor

    _, y = tf.while_loop(lambda i, _: i < 5, body, [0, x], checkpoints=checkpoints)
    assert session.run([y, *tf.gradients(y, x)]) == [120, 120]
    assert session.run(table.lookup(0)) == 6


def test_threads_lose_no_update(run, table):
    count = table.insert([1], table.lookup([1]) + 1)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: run(count), range(100)))
    assert run(table.lookup(1)) == 99


def test_an_insert_allocates_for_its_keys_and_not_for_the_table(run):
    table, keys = whole(tf.int64, tf.int64, 0, -1, -2), tf.placeholder(tf.int64)
    insert = table.insert(keys, keys)
    run(insert, {keys: np.arange(50_000)})
    run(insert, {keys: [1]})
    tracemalloc.start()
    for k in range(200):
        run(insert, {keys: [k]})
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 100_000


def test_tables_belong_to_a_session_and_pickle_with_a_function(run):
    table, keys = whole(tf.int64, tf.int64, 0, -1, -2), tf.placeholder(tf.int64)
    variables = [tf.Variable(1), tf.Variable(2)]
    run([tf.variables_initializer(variables), table.insert([1], [5])])
    assert tf.Session().run(table.size()) == 0
    assert pickle.loads(pickle.dumps(tf.compile([keys], table.lookup(keys))))(1) == 5


@pytest.mark.parametrize("key", [1000, 1001])
def test_a_reserved_key_is_refused(run, table, key):
    for op in (table.lookup([1, key]), table.insert([1, key], [1, 2]), table.remove([key])):
        with pytest.raises(tf.errors.InvalidArgumentError, match="_key is reserved"):
            run(op)
    assert run(table.size()) == 0


def test_wrong_shapes_are_refused_while_building_or_in_the_run(run, make):
    table, fed = make(tf.int64, tf.int64, [0, 0], [9, 9], [8, 8]), tf.placeholder(tf.int64)
    with pytest.raises(ValueError, match=r"need values of shape \(1, 2\), not \(2, 1\)"):
        table.insert([[1, 2]], [[1], [2]])
    with pytest.raises(tf.errors.InvalidArgumentError, match="need values of shape"):
        run(table.insert([[1, 2]], fed), {fed: [[1], [2]]})
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"do not end in the table's \(2,\)"):
        run(table.lookup(fed), {fed: [[1], [2]]})
    with pytest.raises(ValueError, match="Expected int64"):
        table.lookup(tf.constant([[1, 2]]))


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((tf.float32, tf.int32, 0, 1, 2), TypeError, "integers or strings"),
        ((tf.int32, tf.int32, [[0]], 1, 2), ValueError, "default_value must be a scalar"),
        ((tf.int32, tf.int32, 0, 1, 1), ValueError, "deleted_key must be another"),
        ((tf.int32, tf.int32, 0, 1, 2, 12), ValueError, "power of 2"),
    ],
)
def test_a_bad_table_is_refused(arguments, error, message):
    with pytest.raises(error, match=message):
        DenseHashTable(*arguments)


def saver_of(table):
    saver = tf.train.Saver()
    return lambda path: saver.save(tf.get_default_session(), path), lambda path: saver.restore(
        tf.get_default_session(), path
    )


def checkpoint_of(table):
    checkpoint = tf.train.Checkpoint(table=table)
    return (
        checkpoint.write,
        lambda path: checkpoint.restore(path).assert_consumed().run_restore_ops(),
    )


@pytest.mark.parametrize("keeper_of", [saver_of, checkpoint_of])
def test_a_restore_replaces_the_contents_with_what_was_saved(run, make, keeper_of, tmp_path):
    table = make(tf.string, tf.float32, [0, 0], "", "$")
    save, restore = keeper_of(table)
    run(table.insert(list("abcde"), np.arange(10.0).reshape(5, 2)))
    path = save(tmp_path / "table")
    run([table.remove(["a"]), table.insert(["b", "z"], np.ones((2, 2)))])
    restore(path)
    assert run(table.lookup(list("abz"))).tolist() == [[0, 1], [2, 3], [0, 0]]
    assert run(table.size()) == 5


def test_a_saver_names_a_table_by_its_own_name_or_its_key(run, tmp_path):
    with tf.name_scope("model"):
        table = DenseHashTable(tf.int64, tf.int64, 0, -1, -2, 4, name="words")
    DenseHashTable(tf.int64, tf.int64, 0, -1, -2, checkpoint=False)
    for given, name in [
        (None, "words"),
        ([table], "words"),
        ({"other": table}, "other"),
    ]:
        path = tf.train.Saver(given).save(tf.get_default_session(), tmp_path / "table")
        assert tf.train.list_variables(path) == [
            (f"{name}-keys", [4, 1]),
            (f"{name}-values", [4, 1]),
        ]


def test_tables_of_one_name_are_saved_apart(run, tmp_path):
    first, second = (whole(tf.int64, tf.int64, 0, -1, -2) for _ in range(2))
    run([first.insert([1], [5]), second.insert([1], [6])])
    path = tf.train.Saver().save(tf.get_default_session(), tmp_path / "tables")
    with tf.Session() as other:
        tf.train.Saver().restore(other, path)
        assert other.run([first.lookup(1), second.lookup(1)]) == [5, 6]


def test_a_table_of_another_width_is_not_restored(run, tmp_path):
    wide, narrow = (whole(tf.int64, tf.int64, default, -1, -2) for default in ([0, 0], 0))
    path = tf.train.Saver({"table": wide}).save(tf.get_default_session(), tmp_path / "table")
    run(narrow.insert([1], [5]))
    with pytest.raises((ValueError, tf.errors.InvalidArgumentError), match=r"2[)\]]"):
        tf.train.Saver({"table": narrow}).restore(tf.get_default_session(), path)
    assert run(narrow.lookup(1)) == 5


@pytest.mark.parametrize(("first", "second"), [(sharded, whole), (whole, sharded), (sharded, None)])
def test_a_table_restores_into_any_number_of_shards(run, tmp_path, first, second):
    second = second or (lambda *arguments: tf.lookup.ShardedHashTable(*arguments, num_shards=7))
    old, new = (make(tf.int64, tf.int64, 0, -1, -2) for make in (first, second))
    keys = np.arange(20)
    run([old.insert(keys, keys + 1), new.insert([99], [1])])
    prefix = tf.train.Checkpoint(table=old).write(tmp_path / "table")
    tf.train.Checkpoint(table=new).read(prefix).assert_consumed().run_restore_ops()
    assert (run(new.lookup(keys)).tolist(), run(new.size())) == (list(keys + 1), 20)


def test_the_spare_rows_of_another_empty_key_do_not_become_a_key(run, tmp_path):
    old, new = (DenseHashTable(tf.int64, tf.int64, 7, empty, -2, 4) for empty in (-1, 0))
    path = tf.train.Saver({"table": old}).save(tf.get_default_session(), tmp_path / "table")
    with pytest.raises(tf.errors.InvalidArgumentError, match="another empty_key"):
        tf.train.Saver({"table": new}).restore(tf.get_default_session(), path)


def test_every_version_of_a_persistent_map_keeps_its_contents():
    generator = np.random.default_rng(0)
    versions = [(PersistentMap({}), {})]
    for step in range(300):
        version, expected = versions[generator.integers(len(versions))]
        with version.entries() as entries:
            assert entries == expected
        changes = dict.fromkeys(generator.integers(0, 9, 3), step if step % 3 else None)
        following = {k: v for k, v in (expected | changes).items() if v is not None}
        versions.append((version.changed(changes), following))
