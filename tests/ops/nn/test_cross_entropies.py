import numpy as np
import pytest
from scipy import special

import autodiff as tf

LOSSES_OF_CLASS_1 = {
    "v1": lambda x: tf.nn.softmax_cross_entropy_with_logits(labels=[0, 1, 0], logits=x),
    "v2": lambda x: tf.nn.softmax_cross_entropy_with_logits_v2([0, 1, 0], x),
    "sparse": lambda x: tf.nn.sparse_softmax_cross_entropy_with_logits(labels=1, logits=x),
    "log_softmax": lambda x: -tf.nn.log_softmax(x)[1],
}


@pytest.mark.parametrize("name", LOSSES_OF_CLASS_1)
def test_value_gradient_and_hessian_keep_their_digits(session, name):
    x = tf.placeholder(tf.float64, [3])
    loss = LOSSES_OF_CLASS_1[name](x)
    fetches = [loss, tf.gradients(loss, x)[0], tf.hessians(loss, x)[0]]
    for logits in [0, 50, -10], [0, 20, 1], [1e4, 1e4, 9999], [-np.inf, 0.5, 1], [-np.inf, 0, -9]:
        p = special.softmax(logits)
        others = (1 - np.eye(3)) @ p
        hessian = np.where(np.eye(3), p * others, -np.outer(p, p))
        want = [np.log1p(others[1] / p[1]), [p[0], -others[1], p[2]], hessian]
        for got, wanted in zip(session.run(fetches, {x: logits}), want, strict=True):
            np.testing.assert_allclose(got, wanted, rtol=1e-7)


def test_the_slope_of_a_saturated_softmax_keeps_its_digits(run):
    x = tf.constant([0, -50], tf.float64)
    slope = run(tf.gradients(tf.nn.softmax(x)[0], x)[0])
    np.testing.assert_allclose(slope, np.exp(-50) * np.array([1, -1]), rtol=1e-12)


def test_a_label_on_a_ruled_out_class_costs_infinity(run):
    labels = tf.constant([[0.0, 1.0], [1.0, 0.0]])
    loss = tf.nn.softmax_cross_entropy_with_logits_v2(labels, [[-np.inf, 0.0]] * 2)
    assert run(loss).tolist() == [0, np.inf]
    assert run(tf.gradients(loss, labels)[0]).tolist() == [[np.inf, 0]] * 2


def test_a_row_that_where_leaves_out_adds_no_nan(run):
    x = tf.constant([[0.0, 0.0], [-np.inf, -np.inf]])
    loss = tf.nn.sparse_softmax_cross_entropy_with_logits(labels=[0, 0], logits=x)
    (grad,) = tf.gradients(tf.where([True, False], loss, [0.0, 0.0]), x)
    assert run(grad).tolist() == [[-0.5, 0.5], [0, 0]]


@pytest.mark.parametrize("label", [-1, 3])
def test_a_sparse_label_out_of_range_raises_for_the_loss_and_its_gradient(session, label):
    x, labels = tf.placeholder(tf.float32, [None, 3]), tf.placeholder(tf.int64, [None])
    loss = tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=x)
    for fetch in loss, tf.gradients(loss, x):
        with pytest.raises(tf.errors.InvalidArgumentError, match=rf"{label} is not in \[0, 3\)"):
            session.run(fetch, {x: np.ones((2, 3)), labels: [0, label]})


def test_sparse_labels_of_the_wrong_shape_raise_when_fed(session):
    x, labels = tf.placeholder(tf.float32), tf.placeholder(tf.int32)
    loss = tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=x)
    with pytest.raises(tf.errors.InvalidArgumentError, match="the labels must have the shape"):
        session.run(loss, {x: np.ones((2, 3)), labels: [0]})


@pytest.mark.parametrize("weight", [None, 1.0, 3.0])
def test_binary_losses_are_right_to_third_order_at_zero_and_far_out(session, weight):
    points = np.array([0, 0, 0, 50, 50, -50, -50, 800, -800, np.inf, -np.inf])
    z = np.array([0, 1, 0.25, 0, 1, 0, 1, 0, 1, 1, 0])
    x = tf.placeholder(tf.float64, points.shape)
    if weight is None:
        fetches = [tf.nn.sigmoid_cross_entropy_with_logits(labels=z, logits=x)]
    else:
        fetches = [tf.nn.weighted_cross_entropy_with_logits(z, x, weight)]
    for _ in range(3):
        fetches += tf.gradients(fetches[-1], x)
    positive, negative = (weight or 1) * z, 1 - z
    finite = np.clip(points, -1000, 1000)
    p, q = special.expit(finite), special.expit(-finite)
    want = [
        -positive * special.log_expit(finite) - negative * special.log_expit(-finite),
        negative * p - positive * q,
        (positive + negative) * p * q,
        (positive + negative) * p * q * (q - p),
    ]
    np.testing.assert_allclose(session.run(fetches, {x: points}), want, rtol=1e-12)


def test_float16_logits_are_summed_in_float32(run):
    loss = tf.nn.sparse_softmax_cross_entropy_with_logits(0, tf.zeros([70_000], tf.float16))
    assert run(loss) == np.float16(np.log(70_000))


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: tf.nn.softmax(1.0), "out of range for rank 0"),
        (lambda: tf.nn.softmax([[1.0]], [0, 1]), "one integer"),
        (lambda: tf.nn.softmax_cross_entropy_with_logits(logits=[1.0]), "both labels and logits"),
        (lambda: tf.nn.softmax_cross_entropy_with_logits_v2([1, 0, 0], [1.0, 2.0]), "broadcast"),
        (lambda: tf.nn.softmax_cross_entropy_with_logits_v2([1, 0], [1.0]), "1 class"),
        (lambda: tf.nn.sparse_softmax_cross_entropy_with_logits([[0]], [[1.0]]), "must have the"),
        (lambda: tf.nn.sigmoid_cross_entropy_with_logits([[1.0]], [1.0]), "of one shape"),
        (lambda: tf.nn.weighted_cross_entropy_with_logits([1.0], [1.0]), "pos_weight"),
    ],
)
def test_bad_input_raises_at_once(build, cause):
    with pytest.raises(ValueError, match=cause):
        build()


@pytest.mark.parametrize(
    ("label_rows", "logit_rows"), [((6,), (6, 1)), ((6, 1), (6,)), ((6,), (2, 3)), ((2, 3), (6,))]
)
def test_labels_of_another_rank_pair_with_the_logits_row_by_row(run, label_rows, logit_rows):
    labels, logits = np.eye(6), np.sin(np.arange(36.0)).reshape(6, 6)
    x = tf.placeholder(tf.float64, [None, *logit_rows[1:], 6])
    loss = tf.nn.softmax_cross_entropy_with_logits(labels.reshape(*label_rows, 6), x, name="loss")
    assert (loss.name, loss.shape.as_list()[1:]) == ("loss:0", list(logit_rows[1:]))
    expected = np.log(np.exp(logits).sum(1)) - logits.diagonal()
    found = run(loss, {x: logits.reshape(*logit_rows, 6)})
    np.testing.assert_allclose(found, expected.reshape(logit_rows), strict=True)


@pytest.mark.parametrize("logits_shape", [None, [None, 2]])
def test_rows_pair_up_in_order_where_a_rank_is_unknown(run, logits_shape):
    labels, x = tf.placeholder(tf.float64), tf.placeholder(tf.float64, logits_shape)
    loss = tf.nn.softmax_cross_entropy_with_logits_v2(labels, x)
    found = run(loss, {labels: [[[1, 0]], [[0, 1]]], x: np.log([[0.2, 0.8], [0.6, 0.4]])})
    np.testing.assert_allclose(found, -np.log([0.2, 0.4]), strict=True)


@pytest.mark.parametrize(
    "function", [tf.nn.sigmoid_cross_entropy_with_logits, tf.nn.softmax_cross_entropy_with_logits]
)
def test_each_label_is_never_paired_with_all_the_logits(run, function):
    labels, x = (tf.placeholder(tf.float32, [None, None, 2]) for _ in range(2))
    loss = function(labels, x)
    for fetch in loss, tf.gradients(loss, x):
        with pytest.raises(tf.errors.InvalidArgumentError, match="the shape of the logits"):
            run(fetch, {labels: np.ones((3, 1, 2)), x: np.ones((1, 3, 2))})
    with pytest.raises(ValueError, match="shape"):
        function(tf.ones([3, 1, 2]), tf.ones([1, 3, 2]))


@pytest.mark.parametrize(("given", "scored"), [((3,), (3, 1)), ((3, 2, 4), (2, 3, 4))])
def test_unknown_ranks_hide_no_mismatch(run, given, scored):
    labels, x = tf.placeholder(tf.float32), tf.placeholder(tf.float32)
    loss = tf.nn.softmax_cross_entropy_with_logits_v2(labels, x)
    for fetch in loss, tf.gradients(loss, x):
        with pytest.raises(tf.errors.InvalidArgumentError, match="the shape of the logits"):
            run(fetch, {labels: np.ones(given), x: np.ones(scored)})
