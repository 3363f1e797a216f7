import numpy as np
import pytest
from scipy.special import log_softmax

import autodiff as tf
from tests.samples import numbers

WEIGHTS, BIASES, INPUTS = numbers(6, 3), numbers(6), numbers(2, 3, seed=1)
LOGITS = INPUTS @ WEIGHTS.T + BIASES


def test_sampling_every_class_gives_the_full_softmax_loss(run):
    everything = np.arange(6), np.ones((2, 1)), np.ones(6)
    loss = tf.nn.sampled_softmax_loss(WEIGHTS, BIASES, [[4], [1]], INPUTS, 6, 6, 1, everything)
    np.testing.assert_allclose(run(loss), -log_softmax(LOGITS, 1)[[0, 1], [4, 1]])


def test_nce_tells_the_model_from_the_noise(run):
    noise = [0, 4], [[0.5], [0.25]], [2.0, 0.5]
    loss = tf.nn.nce_loss(WEIGHTS, BIASES, [[4], [1]], INPUTS, 2, 6, sampled_values=noise)
    true, sampled = np.exp(LOGITS[[0, 1], [4, 1]]), np.exp(LOGITS[:, [0, 4]])
    all_right = true / (true + [0.5, 0.25]) * np.prod(noise[2] / (sampled + noise[2]), 1)  # noqa: RUF005
    np.testing.assert_allclose(run(loss), -np.log(all_right))


def test_a_step_with_drawn_classes_touches_only_their_rows(session):
    weights, biases = tf.Variable(tf.ones([1000, 3])), tf.Variable(tf.zeros([1000]))
    inputs, labels = tf.placeholder(tf.float32, [None, 3]), tf.placeholder(tf.int32, [None, 1])
    loss = tf.nn.nce_loss(weights, biases, labels, inputs, 5, 1000)
    assert all(isinstance(g, tf.IndexedSlices) for g in tf.gradients(loss, [weights, biases]))
    step = tf.train.GradientDescentOptimizer(0.1).minimize(loss)
    session.run(tf.global_variables_initializer())
    session.run(step, {inputs: INPUTS, labels: [[998], [999]]})
    assert np.count_nonzero(session.run(biases)[:998]) in (3, 4, 5)
    assert np.count_nonzero(session.run(biases)[998:]) == 2


def test_a_vector_of_true_counts_does_not_broadcast_against_the_column_of_logits():
    noise = [0, 4], [0.5, 0.25], [2.0, 0.5]
    with pytest.raises(ValueError, match="BroadcastTo"):
        tf.nn.nce_loss(WEIGHTS, BIASES, [[4], [1]], INPUTS, 2, 6, sampled_values=noise)


def test_float_classes_pass_in_a_loss_but_not_in_a_sampler():
    classes = tf.constant([[4.0], [1.0]])
    assert tf.nn.nce_loss(WEIGHTS, BIASES, classes, INPUTS, 2, 6).shape == [2]
    with pytest.raises(TypeError, match="must be integers"):
        tf.nn.uniform_candidate_sampler(classes, 1, 2, False, 6)
