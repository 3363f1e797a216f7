import numpy as np
import pytest

import autodiff as tf


def test_a_confusion_matrix_adds_the_weights_of_each_pair(session):
    labels = tf.placeholder(tf.int64)
    matrix = tf.confusion_matrix(labels, [1, 1, 0], 3, tf.float32, weights=[0.5, 2.0, 4.0])
    assert session.run(matrix, {labels: [2, 2, 0]}).tolist() == [[4, 0, 0], [0, 0, 0], [0, 2.5, 0]]


@pytest.mark.parametrize("label", [-1, 2])
def test_a_label_outside_the_matrix_raises(label, run):
    labels = tf.placeholder(tf.int32, [1])
    with pytest.raises(tf.errors.InvalidArgumentError, match="num_classes"):
        run(tf.math.confusion_matrix(labels, [0], 2), {labels: [label]})


def test_zero_fraction_takes_a_sparse_gradient_as_the_whole_table(run):
    table = tf.ones([4, 2])
    (rows,) = tf.gradients(tf.gather(table, [1]), table)
    np.testing.assert_array_equal(run(tf.nn.zero_fraction(rows)), np.float32(0.75), strict=True)


@pytest.mark.parametrize(("labels", "predictions"), [([[0], [1]], [1, 1]), ([0, 1], [[1], [1]])])
def test_a_column_of_unknown_rank_counts_as_a_vector(run, labels, predictions):
    x, y = tf.placeholder(tf.int32), tf.placeholder(tf.int32)
    assert run(tf.confusion_matrix(x, y), {x: labels, y: predictions}).tolist() == [[0, 1], [0, 1]]
