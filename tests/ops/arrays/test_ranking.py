import numpy as np
import pytest

import autodiff as tf


@pytest.mark.parametrize("dtype", [np.float32, np.uint8])
def test_ties_keep_their_order_for_every_k(session, dtype):
    rows = np.random.default_rng(0).integers(0, 9, (20, 50)).astype(dtype)
    x, counts = tf.placeholder(dtype, rows.shape), [1, 2, 5, 17, 50]
    found = session.run([tf.nn.top_k(x, k).indices for k in counts], {x: rows})
    order = np.argsort(-rows.astype(int), kind="stable")
    for k, indices in zip(counts, found, strict=True):
        np.testing.assert_array_equal(indices, order[:, :k])


def test_nan_is_the_largest(session):
    x = tf.placeholder(tf.float64, [None])
    indices = tf.nn.top_k(x, 4, index_type=tf.int64).indices
    found = session.run(indices, {x: [1, np.nan, np.inf, np.nan, *[0] * 40]})
    assert (found.tolist(), found.dtype) == ([1, 3, 2, 0], np.int64)


def test_k_must_fit_the_last_axis(session):
    with pytest.raises(ValueError, match="only 2 elements"):
        tf.nn.top_k([1, 2], 3)
    k = tf.placeholder(tf.int32, [])
    for wrong in -1, 3:
        with pytest.raises(tf.errors.InvalidArgumentError, match=f"k .*is {wrong}"):
            session.run(tf.nn.top_k([1, 2], k), {k: wrong})


def test_in_top_k_needs_a_target_for_each_row():
    with pytest.raises(ValueError, match="1 rows of predictions, but 2 targets"):
        tf.nn.in_top_k([[1.0, 2.0]], [0, 1], 1)
