import numpy as np
import pytest
from scipy import special

import autodiff as tf

Reduction = tf.losses.Reduction
LABELS = np.float32([[1, 0], [0, 1], [0, 1]])
X = np.float32([[0.5, -2], [3, 0.25], [-1, 4]])
P = special.expit(X)


@pytest.mark.parametrize(
    ("name", "predictions", "how", "wanted"),
    [
        ("absolute_difference", X, {}, abs(X - LABELS)),
        ("mean_squared_error", X, {}, (X - LABELS) ** 2),
        ("huber_loss", X, {"delta": 1.5}, special.huber(1.5, X - LABELS)),
        ("log_loss", P, {}, -np.log(np.where(LABELS, P, 1 - P))),
        ("hinge_loss", X, {}, np.maximum(0, 1 - np.where(LABELS, X, -X))),
        ("cosine_distance", X, {"axis": 1}, [[0.5], [0.75], [-3]]),
        ("sigmoid_cross_entropy", X, {"label_smoothing": 1}, -np.log(P * (1 - P)) / 2),
        ("softmax_cross_entropy", X, {}, -special.log_softmax(X, 1)[LABELS == 1]),
    ],
)
@pytest.mark.parametrize("shape", [[3, 2], None])
def test_each_loss_is_its_formula(run, name, predictions, how, wanted, shape):
    fed = tf.placeholder_with_default(predictions, shape)
    loss = getattr(tf.losses, name)(LABELS, fed, reduction=Reduction.NONE, **how)
    np.testing.assert_allclose(run(loss), wanted, rtol=2e-5)
    assert tf.losses.get_losses() == [loss]


@pytest.mark.parametrize(
    ("reduction", "wanted"),
    [
        (Reduction.SUM, 24),
        (Reduction.MEAN, 3),
        (Reduction.SUM_OVER_BATCH_SIZE, 4),
        (Reduction.SUM_BY_NONZERO_WEIGHTS, 6),
    ],
)
def test_weights_are_counted_as_broadcast_and_none_give_zero(run, reduction, wanted):
    losses, weights = tf.fill([3, 2], 3.0), tf.placeholder(tf.float32)
    loss = tf.losses.compute_weighted_loss(losses, weights, reduction=reduction)
    assert run(loss, {weights: [[1], [0], [3]]}) == wanted
    value, slope = run([loss, tf.gradients(loss, losses)], {weights: 0})
    assert value == 0 and not np.any(slope)


@pytest.mark.parametrize("known", [True, False])
def test_sparse_labels_and_weights_may_be_columns(run, known):
    labels, weights = (
        tf.placeholder_with_default(x, [3, 1] if known else None)
        for x in ([[0], [1], [1]], [[1.0], [0.0], [0.0]])
    )
    loss = tf.losses.sparse_softmax_cross_entropy(labels, X, weights)
    assert run(loss) == pytest.approx(-special.log_softmax(X[0])[0], rel=1e-5)


def test_hubers_curvature_is_right_at_no_error(run):
    x = tf.constant([0.0, 5.0])
    loss = tf.losses.huber_loss([0.0, 0.0], x, reduction=Reduction.SUM)
    assert run(tf.hessians(loss, x))[0].tolist() == [[1, 0], [0, 0]]


def test_a_row_against_a_column_is_refused_but_a_fed_scalar_is_not(run):
    column, labels = tf.ones([2, 1]), tf.placeholder(tf.float32)
    with pytest.raises(ValueError, match="shape of the predictions"):
        tf.losses.mean_squared_error([1, 2], column)
    loss = tf.losses.mean_squared_error(labels, column)
    with pytest.raises(tf.errors.InvalidArgumentError, match="shape of the predictions"):
        run(loss, {labels: [1, 2]})
    assert run(loss, {labels: 3}) == 4


def test_a_vector_of_weights_for_a_matrix_is_refused(run):
    weights = tf.placeholder(tf.float32)
    with pytest.raises(ValueError, match="rank of the values"):
        tf.losses.compute_weighted_loss(X, [1, 2])
    with pytest.raises(tf.errors.InvalidArgumentError, match="rank of the values"):
        run(tf.losses.compute_weighted_loss(X, weights), {weights: [1, 2]})
    with pytest.raises(ValueError, match="reduction"):
        tf.losses.compute_weighted_loss(X, reduction="sum")


def test_the_total_adds_the_regularizers_of_a_scope(run):
    for name, value in [("a", 1.0), ("b", 3.0)]:
        with tf.variable_scope(name, regularizer=tf.contrib.layers.l1_regularizer(10.0)):
            tf.losses.absolute_difference(0.0, tf.get_variable("w", initializer=value))
    run(tf.global_variables_initializer())
    total = tf.losses.get_total_loss
    assert run([total(), total(False), total(scope="b")]) == [44, 4, 33]


@pytest.mark.parametrize("share", [-0.1, 1.5])
def test_label_smoothing_is_a_share(share):
    with pytest.raises(ValueError, match="between 0 and 1"):
        tf.losses.softmax_cross_entropy(LABELS, X, label_smoothing=share)
