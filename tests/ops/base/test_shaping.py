import numpy as np
import pytest

import autodiff as tf


def test_a_fed_size_is_checked_though_only_one_would_fit(session):
    x, n = tf.placeholder(tf.float32, [2, 3]), tf.placeholder(tf.int32, [])
    for y in tf.reshape(x, [n, 3]), tf.broadcast_to(x, [n, 3]) + x:
        assert session.run(y, {x: np.ones((2, 3)), n: 2}).shape == (2, 3)
        with pytest.raises(tf.errors.InvalidArgumentError):
            session.run(y, {x: np.ones((2, 3)), n: 5})


def test_a_size_that_int32_cannot_hold_is_refused(run):
    x = tf.zeros([2**20, 2**20])
    with pytest.raises(ValueError, match="int32 cannot hold the size 1099511627776"):
        tf.size(x)
    assert run(tf.size(x, out_type=tf.int64)) == 2**40


def test_a_count_beyond_int32_does_not_wrap_round(run):
    n = tf.placeholder(tf.int64, [])
    for y in tf.repeat([1, 2], n), tf.repeat([1, 2], [n, 1]), tf.linspace(0.0, 1.0, n):
        with pytest.raises(tf.errors.InvalidArgumentError, match="must fit in int32"):
            run(y, {n: 2**32 + 1})


def test_stop_gradient_takes_a_sparse_tensor(run):
    x = tf.constant([3.0])
    stopped = tf.stop_gradient(tf.SparseTensor([[1]], x, [2]))
    assert run(tf.sparse_tensor_to_dense(stopped)).tolist() == [0, 3]
    assert tf.gradients(stopped.values, x) == [None]
