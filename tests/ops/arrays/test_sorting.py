import numpy as np

import autodiff as tf


def test_a_sort_is_stable_and_puts_nan_above_every_number(session):
    keys = np.random.default_rng(0).choice([-np.inf, -0.0, 0.0, 1.0, np.inf, np.nan], (37, 2))
    x = tf.placeholder(tf.float64, keys.shape)
    up, down = session.run([tf.argsort(x, 0), tf.argsort(x, 0, "DESCENDING")], {x: keys})
    ranks = np.nan_to_num(keys, nan=3, posinf=2, neginf=-1)
    np.testing.assert_array_equal(up, np.argsort(ranks, 0, kind="stable"))
    np.testing.assert_array_equal(down, np.argsort(-ranks, 0, kind="stable"))


def test_a_search_agrees_with_the_sort_on_nan(session):
    line, values = [1.0, 3.0, np.inf, np.nan], [np.nan, np.inf, 3.0]
    lines = tf.placeholder(tf.float64, [1, 4])
    found = [tf.searchsorted(lines, [values], side)[0] for side in ("left", "right")]
    assert [x.tolist() for x in session.run(found, {lines: [line]})] == [[3, 2, 1], [4, 3, 2]]


def test_a_number_equal_to_a_boundary_is_above_it_in_every_dtype(run):
    for dtype in (tf.float32, tf.float64):
        assert run(tf.math.bucketize(tf.constant([0.1, 0.7], dtype), [0.1, 0.7])).tolist() == [1, 2]
    assert run(tf.math.bucketize([0, 1], [0.5])).tolist() == [0, 1]
    assert run(tf.math.bucketize([0, 1], [])).tolist() == [0, 0]


def test_each_nan_is_distinct_and_a_repeated_value_has_slope_one(run):
    x = tf.constant([2.0, np.nan, 2.0, np.nan])
    y, numbers = tf.unique(x)
    assert run(numbers).tolist() == [0, 1, 0, 2]
    assert run(tf.convert_to_tensor(tf.gradients(y, x)[0])).tolist() == [1, 1, 0, 1]
