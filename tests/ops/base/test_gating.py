import pytest

import autodiff as tf


def test_each_result_of_tuple_waits_for_all(run):
    v = tf.Variable(0)
    run(v.initializer)
    one, _, op, nothing = tf.tuple([1, v.assign_add(1), tf.no_op(), None])
    assert (run(one), run(op), nothing, run(v)) == (1, None, None, 2)


def test_tuple_keeps_indexed_slices(run):
    table = tf.ones([3, 2])
    (rows,) = tf.tuple(tf.gradients(tf.gather(table, [2]), [table]))
    assert isinstance(rows, tf.IndexedSlices)
    assert run(rows.indices).tolist() == [2]


def test_tuple_needs_something_to_wait_for():
    with pytest.raises(ValueError, match="at least one"):
        tf.tuple([None])


def test_group_takes_nests_and_nothing(run):
    a, b = tf.Variable(1), tf.Variable(2)
    run([tf.group({"a": a.initializer}, [b.initializer]), tf.group()])
    assert run(a + b) == 3
