import numpy as np
import pytest

import autodiff as tf

INDICES = [[0, 1], [2, 0], [2, 1]]
InvalidArgumentError = tf.errors.InvalidArgumentError


def matrix(values=(1.0, 2.0, 3.0), shape=(3, 2)):
    return tf.SparseTensor(INDICES, values, shape)


def test_a_row_sum_that_stays_sparse_has_a_gradient(session):
    values = tf.placeholder(tf.float64, [3])
    sums = tf.sparse_reduce_sum_sparse(matrix(values), 1)
    gradient = tf.gradients(tf.square(sums.values), values)[0]
    assert session.run(gradient, {values: [1, 2, 3]}).tolist() == [2, 10, 10]


def test_a_sum_of_unordered_tensors_is_ordered_and_has_each_index_once(run):
    other = tf.SparseTensor([[2, 1], [0, 0], [2, 1]], [10.0, 20.0, 30.0], [3, 2])
    got = run(tf.sparse_add(matrix(), other))
    assert (got.indices.tolist(), got.values.tolist()) == ([[0, 0], *INDICES], [20, 1, 2, 43])


def test_a_threshold_keeps_nan_and_what_equals_it(run):
    got = run(tf.sparse_add(matrix([np.nan, 0.5, -1.0]), matrix([0.0] * 3), thresh=1))
    np.testing.assert_array_equal(got.values, [np.nan, -1])


def test_a_sum_over_a_vast_axis_costs_only_what_is_stored(run):
    assert run(tf.sparse_reduce_sum(matrix(shape=[3, 2**62]), 1)).tolist() == [1, 0, 5]


@pytest.mark.parametrize("other", [lambda: matrix(shape=[3, 3]), lambda: tf.ones([3, 3])])
def test_shapes_that_differ_raise_while_building_or_else_in_the_run(run, other):
    with pytest.raises(ValueError, match="not compatible"):
        tf.sparse_add(matrix(), other())
    shape = tf.placeholder(tf.int64)
    with pytest.raises(InvalidArgumentError, match="same dense shape"):
        run(tf.sparse_add(matrix(shape=shape), other()), {shape: [3, 2]})


def test_bad_arguments_of_sparse_add_raise():
    with pytest.raises(TypeError, match=r"use tf\.add"):
        tf.sparse_add([1.0], [1.0])
    with pytest.raises(TypeError, match="float32 and int32 differ"):
        tf.sparse_add(matrix(), matrix([1, 2, 3]))
    with pytest.raises(ValueError, match="threshold only when both"):
        tf.sparse_add(matrix(), tf.ones([3, 2]), 0.5)


@pytest.mark.parametrize("reduce", [tf.sparse_reduce_sum, tf.sparse_reduce_sum_sparse])
def test_a_sum_checks_its_axis_and_every_coordinate(run, reduce):
    with pytest.raises(ValueError, match="axis 2 is out of range"):
        reduce(matrix(), 2)
    with pytest.raises(InvalidArgumentError, match="outside its dense shape"):
        run(reduce(matrix(shape=[3, 1]), 1))


def test_an_array_on_the_left_multiplies_the_stored_values(run):
    assert run((np.array([10.0, 100.0]) * matrix()).values).tolist() == [100, 20, 300]


def test_a_dense_factor_may_not_enlarge_the_sparse_tensor(run):
    with pytest.raises(ValueError, match="must broadcast to the shape of the sparse one"):
        matrix() * tf.ones([2, 3, 2])
    factor = tf.placeholder(tf.float32)
    for shape in [(3,), (1, 3, 2)]:
        with pytest.raises(InvalidArgumentError, match="must broadcast"):
            run(matrix() * factor, {factor: np.ones(shape)})
