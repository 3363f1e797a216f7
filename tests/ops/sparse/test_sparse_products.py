import numpy as np
import pytest

import autodiff as tf

InvalidArgumentError = tf.errors.InvalidArgumentError


def test_places_where_nothing_is_stored_take_no_part(session):
    a = tf.sparse_placeholder(tf.float32, [2, 2])
    product = tf.sparse_tensor_dense_matmul(a, [[np.nan], [2.0]])
    got = session.run(product, {a: ([[0, 1], [1, 0]], [3.0, 0.0], [2, 2])})
    np.testing.assert_array_equal(got, [[6], [np.nan]])


def test_the_gradient_of_the_dense_matrix_is_dense():
    b = tf.ones([2, 2])
    product = tf.sparse.matmul(tf.SparseTensor([[0, 1]], [1.0], [3, 2]), b)
    assert isinstance(tf.gradients(product, b)[0], tf.Tensor)


def test_an_index_outside_the_shape_is_named(session):
    a = tf.sparse_placeholder(tf.float32, [3, 2])
    product = tf.sparse_tensor_dense_matmul(a, tf.ones([2, 2]))
    for index, cause in [([3, 0], r"index 3 is not in \[0, 3\)"), ([0, -1], "index -1 is not in")]:
        with pytest.raises(InvalidArgumentError, match=cause):
            session.run(product, {a: ([index], [1.0], [3, 2])})


def test_inner_sizes_that_differ_raise_while_building_or_else_in_the_run(run):
    value = tf.SparseTensorValue([[0, 1]], [1.0], [3, 2])
    with pytest.raises(ValueError, match="inner sizes 2 and 3 differ"):
        tf.sparse_tensor_dense_matmul(value, tf.ones([3, 1]))
    a = tf.sparse_placeholder(tf.float32)
    with pytest.raises(InvalidArgumentError, match="inner sizes 2 and 3 differ"):
        run(tf.sparse_tensor_dense_matmul(a, tf.ones([3, 1])), {a: value})


def test_only_one_matrix_may_be_sparse_and_it_must_have_rank_2():
    vector = tf.SparseTensor([[0]], [1.0], [2])
    with pytest.raises(ValueError, match="must have rank 2, not 1"):
        tf.sparse_tensor_dense_matmul(vector, tf.ones([2, 1]))
    with pytest.raises(TypeError, match="Only one matrix may be sparse"):
        tf.sparse_tensor_dense_matmul(vector, vector)
