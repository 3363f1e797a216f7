import numpy as np
import pytest
from scipy.special import log_softmax

import autodiff as tf
from tests.samples import numbers

LOGITS, TARGETS = numbers(2, 3, 4), np.array([[0, 3, 1], [2, 2, 0]])
WEIGHTS = np.array([[1.0, 0.5, 0.0], [2.0, 1.0, 3.0]])
LOSSES = -np.take_along_axis(log_softmax(LOGITS, 2), TARGETS[..., None], 2)[..., 0] * WEIGHTS
STEPS = [list(x.swapaxes(0, 1)) for x in (LOGITS, TARGETS, WEIGHTS)]
legacy = tf.contrib.legacy_seq2seq


@pytest.mark.parametrize(
    ("switches", "expected"),
    [
        ((True, True), LOSSES.sum() / 7.5),
        ((False, True), LOSSES.sum(0) / [3, 1.5, 3]),
        ((True, False), LOSSES.sum(1) / [1.5, 6]),
        ((False, False), LOSSES),
        ((False, False, True, False), LOSSES.sum(1) / [2, 3]),
        ((False, False, True, True), LOSSES.sum() / 5),
    ],
)
def test_sequence_loss_reduces_the_chosen_axes(switches, expected, run):
    logits = tf.placeholder(tf.float64)
    loss = tf.contrib.seq2seq.sequence_loss(logits, TARGETS, WEIGHTS, *switches)
    np.testing.assert_allclose(run(loss, {logits: LOGITS}), expected, strict=True)


def test_sequence_loss_refuses_targets_that_are_time_major(run):
    with pytest.raises(ValueError, match=r"\[batch, time\]"):
        tf.contrib.seq2seq.sequence_loss(LOGITS, TARGETS.T, WEIGHTS)
    targets = tf.placeholder(tf.int64)
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"\[batch, time\]"):
        run(tf.contrib.seq2seq.sequence_loss(LOGITS, targets, WEIGHTS), {targets: TARGETS.T})


def test_the_legacy_losses_take_lists_of_steps(run):
    by_example = LOSSES.sum(1) / [1.5, 6]
    np.testing.assert_allclose(run(legacy.sequence_loss_by_example(*STEPS)), by_example)
    np.testing.assert_allclose(run(legacy.sequence_loss(*STEPS)), by_example.mean())
    np.testing.assert_allclose(run(legacy.sequence_loss(*STEPS, False, False)), LOSSES.sum())


@pytest.mark.parametrize("loss", [lambda logits, labels: logits - labels, lambda y, x: x - y])
def test_a_loss_function_gets_its_arguments_by_name_or_else_labels_first(loss, run):
    steps = [tf.constant([5.0])], [tf.constant([2.0])], [1.0]
    assert run(legacy.sequence_loss_by_example(*steps, softmax_loss_function=loss)) == [3]


def test_the_decoder_feeds_its_output_back_and_shares_its_variables(run):
    def cell(inputs, state):
        return inputs * tf.get_variable("factor", initializer=2.0), state + inputs

    fed_back = legacy.rnn_decoder([1.0, 0.0, 0.0], 0.0, cell, lambda last, step: last + step)
    run(tf.global_variables_initializer())
    assert run(fed_back) == ([2, 6, 16], 12)
    assert [v.name for v in tf.global_variables()] == ["rnn_decoder/factor:0"]
