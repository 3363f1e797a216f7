import numpy as np

import autodiff as tf


def test_negative_batch_dims_are_the_axis_of_gather_but_not_of_batch_gather(run):
    x, indices = np.arange(24).reshape(2, 3, 4), [[0], [1]]
    along_last, along_second = [x[0][:, [0]], x[1][:, [1]]], [x[0][[0]], x[1][[1]]]
    np.testing.assert_array_equal(run(tf.gather(x, indices, batch_dims=-1)), along_last)
    np.testing.assert_array_equal(run(tf.batch_gather(x, indices)), along_second)


def test_rows_are_consumed_by_the_ops_that_take_any_part_of_them():
    rows = tf.IndexedSlices([1.0], [0])
    users = [(-rows.values).op, tf.gather(rows.values, rows.indices).op, (-rows.indices).op]
    assert rows.consumers() == users


def test_batch_dims_of_none_is_no_batch(run):
    table = [[1, 2], [3, 4]]
    assert run(tf.gather(table, [1], axis=1, batch_dims=None)).tolist() == [[2], [4]]
    assert run(tf.gather(table, [1], batch_dims=None)).tolist() == [[3, 4]]
    assert run(tf.gather_nd(table, [1], batch_dims=None)).tolist() == [3, 4]
