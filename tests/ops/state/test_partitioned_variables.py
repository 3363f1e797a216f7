import numpy as np
import pytest

import autodiff as tf
from autodiff.graph.tensor import tensor_of

TABLE = np.arange(30, dtype=np.float32).reshape(10, 3)


def partitioned(shards=4, axis=0, name="table", **how):
    how = how or {"initializer": TABLE}
    return tf.get_variable(name, partitioner=tf.fixed_size_partitioner(shards, axis), **how)


def test_the_first_shards_take_the_extra_rows():
    assert [(shard.name, shard._save_slice_info.spec) for shard in partitioned()] == [
        ("table/part_0:0", "10 3 0,3:0,3"),
        ("table/part_1:0", "10 3 3,3:0,3"),
        ("table/part_2:0", "10 3 6,2:0,3"),
        ("table/part_3:0", "10 3 8,2:0,3"),
    ]


@pytest.mark.parametrize("axis", [0, 1])
def test_it_acts_as_one_tensor_and_takes_writes(run, axis):
    table = partitioned(axis=axis)
    run(tf.global_variables_initializer())
    np.testing.assert_array_equal(run(table * 2), TABLE * 2)
    run(table.assign((-TABLE).tolist()))
    run(table.assign_add([2 * shard for shard in table]))
    run(tf.assign_sub(table, table / 3))
    np.testing.assert_array_equal(run(table), -2 * TABLE)


@pytest.mark.parametrize(
    ("strategy", "axis", "rows"),
    [("div", 0, [9, 0, 4]), ("mod", 0, [5, 0, 1]), ("mod", 1, [9, 0, 4])],
)
def test_embedding_lookup_finds_the_rows(run, strategy, axis, rows):
    found = tf.nn.embedding_lookup(partitioned(axis=axis), [9, 0, 4], strategy)
    run(tf.global_variables_initializer())
    np.testing.assert_array_equal(run(found), TABLE[rows])


def test_a_scope_partitions_all_but_scalars_and_reuse_needs_no_partitioner():
    with tf.variable_scope("s", partitioner=tf.fixed_size_partitioner(2)):
        table, scalar = tf.get_variable("table", [4]), tf.get_variable("scalar", [])
    with tf.variable_scope("s", reuse=True):
        assert tf.get_variable("table") is table
    assert tf.trainable_variables() == [*table, scalar]


@pytest.mark.parametrize(
    "initializer",
    [
        tf.glorot_uniform_initializer(seed=1),
        tf.orthogonal_initializer(seed=1),
        tf.constant_initializer(TABLE),
        lambda shape, dtype, partition_info: tf.constant_initializer(TABLE)(
            shape, dtype, partition_info
        ),
    ],
)
def test_shards_start_as_the_whole_would(run, initializer):
    whole = tf.get_variable("whole", [10, 3], initializer=initializer)
    table = partitioned(shape=[10, 3], initializer=initializer)
    run(tf.global_variables_initializer())
    np.testing.assert_array_equal(run(tensor_of(table)), run(whole))


def test_shards_made_in_a_body_that_is_called_twice_are_made_once(run):
    def body(rows):
        table = partitioned(2, shape=[10, 3], initializer=tf.constant_initializer(TABLE))
        return tf.concat([rows, tf.nn.embedding_lookup(table, [7], "div")], 0)

    rows = tf.while_loop(lambda rows: tf.shape(rows)[0] < 2, body, [tf.zeros([0, 3])])
    run(tf.global_variables_initializer())
    np.testing.assert_array_equal(run(rows), TABLE[[7, 7]])
    assert len(tf.global_variables()) == 2


def test_a_constant_serves_as_the_value_in_a_body(run):
    result = tf.while_loop(lambda x: x < 1, lambda x: x + partitioned()[1, 0], [0.0])
    run(tf.global_variables_initializer())
    assert run(result) == 3


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ({"name": "table", "partitioner": tf.fixed_size_partitioner(2)}, "partitions"),
        ({"name": "table", "shape": [9, 3]}, "shape"),
        ({"name": "whole", "partitioner": tf.fixed_size_partitioner(2)}, "not partitioned"),
        ({"shape": [4, 4], "partitioner": lambda shape, dtype: [2, 2]}, "one axis"),
        ({"shape": [4], "partitioner": lambda shape, dtype: [5]}, "too small"),
        ({"shape": [None], "partitioner": tf.fixed_size_partitioner(2)}, "fully known"),
        ({"shape": [4], "partitioner": 2}, "function"),
    ],
)
def test_mistakes_are_named(how, message):
    partitioned(), tf.get_variable("whole", [4])
    with tf.variable_scope("", reuse=tf.AUTO_REUSE), pytest.raises(ValueError, match=message):
        tf.get_variable(**{"name": "new"} | how)
