import numpy as np
import pytest

import autodiff as tf
from autodiff.base import nest

VALUE = tf.SparseTensorValue([[0, 1], [2, 0]], [5.0, 7.0], [3, 2])


def as_lists(value):
    assert isinstance(value, tf.SparseTensorValue)
    return tuple(part.tolist() for part in value)


@pytest.mark.parametrize("shape", [None, [None, None], [-1, 2], [3, 2], tf.TensorShape([3, None])])
def test_what_is_fed_comes_back_as_a_sparse_tensor_value(run, shape):
    x = tf.sparse_placeholder(tf.float32, shape)
    assert as_lists(run({"x": x}, {x: VALUE})["x"]) == VALUE
    assert as_lists(run(x, {x: ([], [], [3, 2])})) == ([], [], [3, 2])
    assert run(tf.shape(x), {x: tuple(VALUE)}).tolist() == [3, 2]


def test_a_named_placeholder_of_known_shape_needs_only_indices_and_values(run):
    x = tf.sparse.placeholder(tf.float32, [3, 2], name="x")
    assert as_lists(run(x, {"x/indices:0": VALUE.indices, "x/values:0": VALUE.values})) == VALUE


def test_a_compiled_function_gives_sparse_values(backend):
    x = tf.sparse_placeholder(tf.float32, [None, 2])
    doubled = tf.compile(nest.components(x), x * 2, backend=backend)(*VALUE)
    assert as_lists(doubled) == (VALUE.indices, [10, 14], [3, 2])


def test_known_sizes_of_a_placeholder_reach_the_results_of_ops():
    x = tf.sparse_placeholder(tf.float32, [None, 2])
    assert x.get_shape().as_list() == tf.sparse_add(x, x * 2).shape.as_list() == [None, 2]
    assert tf.sparse_tensor_to_dense(tf.sparse_transpose(x)).shape.as_list() == [2, None]
    assert tf.sparse_reduce_sum(x, 0).shape.as_list() == [2]


def test_a_feed_of_another_dense_shape_or_of_a_dense_array_is_refused(run):
    x = tf.sparse_placeholder(tf.float32, [None, 3])
    with pytest.raises(ValueError, match=r"dense shape \(3, 2\)"):
        run(x, {x: VALUE})
    with pytest.raises(tf.errors.InvalidArgumentError, match="not the promised"):
        run(tf.sparse_tensor_to_dense(x), dict(zip(nest.components(x), VALUE, strict=True)))
    with pytest.raises(TypeError, match="is fed a SparseTensorValue"):
        run(x, {x: np.ones((3, 3))})


@pytest.mark.parametrize(
    ("components", "cause"),
    [
        (([[0, 1]], [1, 2], [3, 2]), "1 indices for 2 values"),
        (([[0, 1]], [1], [3]), "2 coordinates, but dense_shape has 1"),
        (([0, 1], [1, 2], [3]), "indices must have rank 2"),
        (([[0]], [1], [-3]), "negative size"),
    ],
)
def test_components_that_do_not_fit_are_refused(components, cause):
    with pytest.raises(ValueError, match=cause):
        tf.SparseTensor(*components)


def test_int32_indices_and_dense_ops_are_refused():
    with pytest.raises(TypeError, match="indices must be int64"):
        tf.SparseTensor(tf.constant([[0]]), [1], [3])
    with pytest.raises(TypeError, match="SparseTensor cannot be used as a tensor"):
        tf.exp(tf.SparseTensor(*VALUE))


def grown(x, invariant):
    """Twice, put the matrix above three times itself."""

    def body(i, x):
        below = x.indices + x.dense_shape * [1, 0]
        values = tf.concat([x.values, 3 * x.values], 0)
        indices = tf.concat([x.indices, below], 0)
        return i + 1, tf.SparseTensor(indices, values, x.dense_shape * [2, 1])

    invariants = None if invariant is None else [tf.TensorShape([]), tf.TensorShape(invariant)]
    return tf.while_loop(lambda i, x: i < 2, body, [0, x], invariants)[1]


@pytest.mark.parametrize(("invariant", "rank"), [(None, 2), ([2], 2), ([None], None)])
def test_a_sparse_tensor_grows_in_a_loop_and_keeps_its_gradient(run, invariant, rank):
    x = tf.SparseTensor(*VALUE)
    y = grown(x, invariant)
    dense, gradient = run([tf.sparse_tensor_to_dense(y), tf.gradients(y.values, x.values)[0]])
    assert y.shape.rank == rank
    np.testing.assert_array_equal(dense, np.kron([[1], [3], [3], [9]], [[0, 5], [0, 0], [7, 0]]))
    assert gradient.tolist() == [16, 16]


@pytest.mark.parametrize("invariant", [[None, 2], [3]])
def test_the_invariant_must_be_the_shape_of_dense_shape(invariant):
    with pytest.raises(ValueError, match="shape invariant"):
        grown(tf.SparseTensor(*VALUE), invariant)


def test_branches_may_give_different_numbers_of_elements(session):
    choice = tf.placeholder(tf.bool, [])
    x = tf.cond(
        choice, lambda: tf.SparseTensor(*VALUE), lambda: tf.SparseTensor([[0, 0]], [1.0], [1, 1])
    )
    assert as_lists(x.eval({choice: True})) == VALUE
    assert as_lists(x.eval({choice: False})) == ([[0, 0]], [1], [1, 1])


@pytest.mark.parametrize(
    "function", [tf.abs, tf.negative, tf.sign, tf.square, tf.sqrt, tf.tanh, tf.erf, tf.to_int32]
)
def test_functions_that_keep_zero_map_the_stored_values(run, function):
    x = tf.sparse_placeholder(tf.float32, [None, 2])
    y = function(x)
    assert y.shape.as_list() == [None, 2]
    assert as_lists(run(y, {x: VALUE})) == VALUE._replace(
        values=run(function(VALUE.values)).tolist()
    )


def test_a_function_that_moves_zero_refuses_a_sparse_tensor():
    with pytest.raises(TypeError, match="SparseTensor"):
        tf.exp(tf.SparseTensor.from_value(VALUE))


def test_the_shape_does_not_wrap_round_in_int32(run):
    x = tf.sparse_placeholder(tf.float32, [None])
    feeds = {x: ([[0]], [1.0], [2**32 + 5])}
    assert run(tf.shape(x, out_type=tf.int64), feeds).tolist() == [2**32 + 5]
    with pytest.raises(tf.errors.InvalidArgumentError, match="must fit in int32"):
        run(tf.shape(x), feeds)
