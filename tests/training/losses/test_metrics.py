import numpy as np
import pytest
from scipy import stats

import autodiff as tf

generator = np.random.default_rng(0)
LABELS, GUESSES = generator.integers(2, size=(2, 40))
SCORES, WEIGHTS = (generator.permutation(40) + 0.25) / 40, generator.uniform(size=40)
ERRORS = SCORES - LABELS
CASES = {
    "accuracy": (GUESSES, np.average(LABELS == GUESSES, weights=WEIGHTS)),
    "precision": (GUESSES, np.average(LABELS, weights=WEIGHTS * GUESSES)),
    "recall": (GUESSES, np.average(GUESSES, weights=WEIGHTS * LABELS)),
    "mean_absolute_error": (SCORES, np.average(abs(ERRORS), weights=WEIGHTS)),
    "mean_squared_error": (SCORES, np.average(ERRORS**2, weights=WEIGHTS)),
    "root_mean_squared_error": (SCORES, np.average(ERRORS**2, weights=WEIGHTS) ** 0.5),
}


@pytest.mark.parametrize("name", CASES)
def test_batches_add_up_to_the_metric_of_the_whole(name, run):
    predictions, expected = CASES[name]
    inputs = tuple(tf.placeholder(tf.float32, [None]) for _ in range(3))
    value, update = getattr(tf.metrics, name)(*inputs)
    run(tf.local_variables_initializer())
    assert run(value) == 0
    for rows in (slice(7), slice(7, None)):
        last = run(update, {inputs: (LABELS[rows], predictions[rows], WEIGHTS[rows])})
    assert last == run(value) == pytest.approx(expected, 1e-5)
    assert tf.global_variables() == []


def test_auc_is_the_chance_that_a_positive_outranks_a_negative(session):
    _, update = tf.metrics.auc(LABELS, SCORES)
    session.run(tf.local_variables_initializer())
    positive, negative = SCORES[LABELS == 1], SCORES[LABELS == 0]
    wins = stats.mannwhitneyu(positive, negative).statistic
    assert session.run(update) == pytest.approx(wins / positive.size / negative.size, 1e-5)


def test_a_column_is_compared_with_a_vector_element_by_element(run):
    labels = tf.placeholder(tf.int32)
    column, unknown = (tf.metrics.accuracy(y, [1, 2])[1] for y in ([[1], [2]], labels))
    run(tf.local_variables_initializer())
    assert run(column) == run(unknown, {labels: [[1], [2]]}) == 1
    with pytest.raises(tf.errors.InvalidArgumentError, match="shape of the predictions"):
        run(unknown, {labels: [[1, 2]]})


def test_accuracy_does_not_round_predictions_to_the_labels(run):
    _, update = tf.metrics.accuracy([0, 1], [0.9, 1.0])
    run(tf.local_variables_initializer())
    assert run(update) == 0.5


@pytest.mark.parametrize("shape", [None, "known"])
@pytest.mark.parametrize(("weights", "mean"), [([1, 0], 1.5), ([[[0], [1]]] * 2, 3), (2, 2.5)])
def test_weights_may_lack_the_last_axis_or_have_a_spare_one(shape, weights, mean, run):
    given = tf.placeholder(tf.float32, shape and np.shape(weights))
    _, update = tf.metrics.mean([[1.0, 2.0], [3.0, 4.0]], given)
    run(tf.local_variables_initializer())
    assert run(update, {given: weights}) == mean


@pytest.mark.parametrize("how", [{"num_thresholds": 1}, {"thresholds": [0.5, 1.5]}])
def test_auc_refuses_thresholds_that_trace_no_curve(how):
    with pytest.raises(ValueError, match="thresholds must be"):
        tf.metrics.auc([0, 1], [0.2, 0.4], **how)
