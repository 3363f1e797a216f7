import numpy as np
import pytest

import autodiff as tf


def test_a_scalar_fills_a_constant_with_no_elements(run):
    assert run(tf.constant(0, shape=[0, 2])).shape == (0, 2)


def test_a_tensor_too_large_for_memory_is_refused_though_only_reduced(session):
    x = tf.placeholder(tf.float32, [])
    sparse = tf.SparseTensor([[0, 0, 0]], [x], [2**32, 2**32, 2])
    for y in tf.reduce_sum(tf.fill([2**32, 2**32], x)), tf.sparse_reduce_sum(sparse, 2):
        with pytest.raises(tf.errors.ResourceExhaustedError):
            session.run(y, {x: 1})
    with pytest.raises(tf.errors.ResourceExhaustedError, match="constant"):
        tf.constant(1.0, shape=[2**40, 2**40])


def test_a_range_whose_length_overflows_is_refused():
    with pytest.raises(ValueError, match="cannot be counted"):
        tf.range(-3e38, 3e38, 1e38)


def test_zeros_takes_an_array_of_whole_floats_as_its_shape():
    assert tf.zeros(np.array([4, 6]) / 2).shape == (2, 3)
