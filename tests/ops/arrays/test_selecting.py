import numpy as np

import autodiff as tf


def test_long_constant_masks_repeats_and_segment_ids_leave_a_program_native():
    ids = np.arange(1500) // 2
    x, point = tf.placeholder(tf.float64, [1500]), np.arange(1500.0)
    mask = (ids % 3 == 0).reshape(30, 50)
    ys = [tf.reshape(x, [30, 50])[mask], tf.repeat(x, ids % 2), tf.segment_sum(x, ids)]
    f = tf.compile([x], ys, backend="native")
    assert "0 ops outside" in f.explain(point)
    expected = point[mask.ravel()], point.repeat(ids % 2), np.bincount(ids, point)
    for found, wanted in zip(f(point), expected, strict=True):
        np.testing.assert_array_equal(found, wanted)
