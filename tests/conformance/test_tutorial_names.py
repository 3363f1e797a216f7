"""Sampled losses, metrics and counts, beside real TensorFlow's."""

import numpy as np
import pytest

pytest.importorskip("tensorflow", reason="TensorFlow is not installed; run `make conformance`")

from tests.conformance.test_training import assert_agree
from tests.samples import numbers
from tests.training.losses.test_metrics import GUESSES, LABELS, SCORES, WEIGHTS

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.mark.parametrize("loss", ["nce_loss", "sampled_softmax_loss"])
@pytest.mark.parametrize("remove_hits", [False, True])
@pytest.mark.parametrize("strategy", ["mod", "div"])
def test_sampled_losses_and_their_gradients(loss, remove_hits, strategy):
    def program(tf, session):
        arrays = numbers(4, 3), numbers(3, 3), numbers(7), numbers(2, 3)
        *shards, biases, inputs = xs = [tf.constant(x, tf.float32) for x in arrays]
        labels = tf.constant([[1, 4], [5, 0]])
        noise = np.array([6, 1, 2]), [[0.5, 0.1], [0.3, 0.9]], [0.2, 0.5, 0.7]
        value = getattr(tf.nn, loss)(
            shards, biases, labels, inputs, 3, 7, 2, noise, remove_hits, strategy
        )
        slopes = map(tf.convert_to_tensor, tf.gradients(value, xs))
        return session.run(dict(zip("abcde", [value, *slopes], strict=True)))

    assert_agree(program, 1e-5)


def test_the_samplers_expect_the_same_counts():
    def program(tf, session):
        common = [[1, 3], [2, 4]], 2, 10, False, 5
        options = {"unigrams": [1, 5, 2, 7], "distortion": 0.75, "num_reserved_ids": 1}
        drawn = {
            "uniform": tf.nn.uniform_candidate_sampler(*common),
            "log": tf.random.log_uniform_candidate_sampler(*common),
            "unigram": tf.nn.fixed_unigram_candidate_sampler(*common, **options),
        }
        return session.run({name: x.true_expected_count for name, x in drawn.items()})

    assert_agree(program, 1e-6)


def test_metrics_and_their_variables():
    def program(tf, session):
        labels, scores, weights = (tf.constant(x, tf.float32) for x in (LABELS, SCORES, WEIGHTS))
        metrics = [
            tf.metrics.mean(scores[:, None], weights),
            tf.metrics.accuracy(LABELS[:, None], GUESSES),
            tf.metrics.accuracy(LABELS, GUESSES, 0.5),
            tf.metrics.precision(LABELS, GUESSES, weights),
            tf.metrics.recall(LABELS, GUESSES, name="found"),
            tf.metrics.mean_absolute_error(labels, scores),
            tf.metrics.mean_squared_error(labels, scores, weights[:, None]),
            tf.metrics.root_mean_squared_error(labels, scores),
            tf.metrics.auc(labels, scores, weights, 11),
            tf.metrics.auc(labels, scores, curve="PR", summation_method="minoring"),
            tf.metrics.auc(labels, scores, thresholds=[0.7, 0.2]),
        ]
        session.run(tf.local_variables_initializer())
        updates = [session.run([update for _, update in metrics]) for _ in range(2)]
        variables = tf.get_collection(tf.GraphKeys.METRIC_VARIABLES)
        found = {"updates": updates, "values": session.run([value for value, _ in metrics])}
        return found | session.run({v.name: v for v in variables})

    assert_agree(program, 1e-5)


def test_counts():
    def program(tf, session):
        return session.run(
            {
                "plain": tf.confusion_matrix(LABELS, 2 * GUESSES),
                "weighted": tf.math.confusion_matrix(LABELS, GUESSES, 4, tf.float64, "m", WEIGHTS),
                "zeros": tf.nn.zero_fraction(LABELS),
                "empty": tf.math.zero_fraction(np.zeros(0)),
            }
        )

    assert_agree(program, 1e-6)
