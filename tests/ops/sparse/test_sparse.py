import numpy as np
import pytest

import autodiff as tf

# Sorted, the elements come in the order 2, 0, 3, 1, whose inverse is 1, 3, 0, 2.
INDICES = [[1, 0], [2, 1], [0, 1], [2, 0]]
WEIGHTS = [1.0, 10.0, 100.0, 1000.0]
WEIGHT_OF_EACH = [10.0, 1000.0, 1.0, 100.0]
InvalidArgumentError = tf.errors.InvalidArgumentError


def test_the_gradient_of_a_reorder_goes_back_by_the_inverse_permutation(session):
    values = tf.placeholder(tf.float64, [None])
    ordered = tf.sparse_reorder(tf.SparseTensor(INDICES, values, [3, 2])).values
    first = tf.gradients(WEIGHTS * ordered * ordered / 2, values)[0]
    second = tf.gradients(first, values)[0]
    got = session.run([ordered, first, second], {values: [1, 2, 3, 4]})
    want = [[3, 1, 4, 2], np.multiply(WEIGHT_OF_EACH, [1, 2, 3, 4]), WEIGHT_OF_EACH]
    np.testing.assert_array_equal(got, want)


def test_a_user_can_write_the_rule_of_reorder_again_and_register_it(graph, run):
    calls = []

    @tf.RegisterGradient("UsersSparseReorder")
    def users_rule(op, indices_grad, values_grad):
        calls.append((op.type, len(op.outputs), indices_grad))
        numbers = tf.range(tf.shape(op.inputs[0])[0])
        moved = tf.sparse_reorder(tf.SparseTensor(op.inputs[0], numbers, op.inputs[2])).values
        return None, tf.gather(values_grad, tf.invert_permutation(moved)), None

    x = tf.sparse_placeholder(tf.float64)
    with graph.gradient_override_map({"SparseReorder": "UsersSparseReorder"}):
        ordered = tf.sparse_reorder(x).values
    gradient = tf.gradients(WEIGHTS * ordered, x.values)[0]
    assert calls == [("SparseReorder", 2, None)]
    assert run(gradient, {x: (INDICES, [1, 2, 3, 4], [3, 2])}).tolist() == WEIGHT_OF_EACH


def test_a_reorder_keeps_repeated_indices_in_their_order_even_in_a_vast_shape(run):
    far = 2**40
    x = tf.SparseTensor([[far, 0], [1, far], [far, 0], [1, far]], [1, 2, 3, 4], [2 * far] * 2)
    assert run(tf.sparse_reorder(x).values).tolist() == [2, 4, 1, 3]
    assert run(tf.sparse_add(x, x).values).tolist() == [12, 8]


@pytest.mark.parametrize("perm", [[0, 0], [0], [0, 2]])
def test_a_transpose_needs_a_permutation(run, perm):
    x, fed = tf.SparseTensor(INDICES, WEIGHTS, [3, 2]), tf.placeholder(tf.int32)
    with pytest.raises(ValueError, match="each axis once"):
        tf.sparse_transpose(x, perm)
    with pytest.raises(InvalidArgumentError):
        run(tf.sparse_transpose(x, fed), {fed: perm})


def test_writing_out_checks_the_indices(session):
    indices = tf.placeholder(tf.int64, [2, 2])
    dense = tf.sparse_to_dense(indices, [3, 2], 1.0)
    for fed, cause in [
        ([[1, 0], [0, 1]], "out of order"),
        ([[1, 0], [1, 0]], "repeated"),
        ([[0, 0], [0, 2]], "outside its dense shape"),
        ([[0, 0], [1, -1]], "outside its dense shape"),
    ]:
        with pytest.raises(InvalidArgumentError, match=cause):
            session.run(dense, {indices: fed})


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([0, 1], [2, 2], 1), "1 coordinates, but dense_shape has 2"),
        (([0, 1], [2], [1]), "2 indices for 1 values"),
        (([0, 1], [2], 1, [0, 0]), "default value must have rank 0"),
        (([[[0]]], [2], 1), "rank 2 at most"),
    ],
)
def test_writing_out_checks_the_shapes(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        tf.sparse_to_dense(*arguments)


def test_a_dense_tensor_is_refused_where_a_sparse_one_is_needed():
    with pytest.raises(TypeError, match="Expected a SparseTensor"):
        tf.sparse_reorder(tf.ones([2]))


def bucket_ids(columns, boundaries):
    """Each number's bucket, as an id in a range that belongs to its column."""
    buckets = tf.math.bucketize(columns, boundaries)
    batch, width = tf.shape(buckets)[0], tf.shape(buckets)[1]
    rows = tf.reshape(tf.tile(tf.expand_dims(tf.range(batch), 1), [1, width]), [-1])
    places = tf.tile(tf.range(width), [batch])
    return tf.SparseTensor(
        indices=tf.cast(tf.transpose(tf.stack([rows, places])), tf.int64),
        values=tf.reshape(buckets, [-1]) + (len(boundaries) + 1) * places,
        dense_shape=tf.cast(tf.stack([batch, width]), tf.int64),
    )


@pytest.mark.parametrize("shape", [[3, 2], [None, None], None])
def test_bucketized_columns_become_ids_that_are_offset_by_column(session, shape):
    columns = tf.placeholder(tf.float32, shape)
    got = session.run(bucket_ids(columns, [0.0, 2.0]), {columns: [[-1, 1], [2, -5], [0, 9]]})
    assert got.indices.tolist() == [[row, column] for row in range(3) for column in range(2)]
    assert got.values.tolist() == [0, 3 + 1, 2, 3 + 0, 1, 3 + 2]
    assert got.dense_shape.tolist() == [3, 2]
