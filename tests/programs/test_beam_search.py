import itertools

import numpy as np
import pytest
from scipy.special import log_softmax, softmax

import autodiff as tf
from examples.beam_search import END, beam_search, random_weights
from tests.programs.comparing import (
    assert_close,
    assert_gradients,
    dense_gradients,
    placeholders_for,
)

WEIGHTS = random_weights()
FIRST_TOKENS = [1, 2, 3]


def next_log_probs(weights, sequence):
    embedding, keys, values, output = weights
    x = embedding[sequence]
    return log_softmax(np.tanh(x[-1] + softmax(x @ keys @ x[-1]) @ x @ values) @ output)


def score_of(weights, sequence):
    steps = itertools.takewhile(lambda t: sequence[t - 1] != END, range(1, len(sequence)))
    return sum(next_log_probs(weights, sequence[:t])[sequence[t]] for t in steps)


def search_in_numpy(weights, width, max_steps):
    """With no cache: each candidate is scored from its start."""

    def extended(beams):
        tokens = range(len(weights[0]))
        longer = [[*s, token] for s in beams for token in ([END] if s[-1] == END else tokens)]
        return sorted(longer, key=lambda s: -score_of(weights, s))[:width]

    batch = [[[token]] for token in FIRST_TOKENS]
    for _ in range(max_steps):
        if any(beams[0][-1] != END for beams in batch):
            batch = [extended(beams) for beams in batch]
    return [beams[0] for beams in batch]


@pytest.mark.parametrize(("max_steps", "stops_early"), [(2, False), (20, True)])
def test_beam_search_finds_numpys_sequences_scores_and_gradients(backend, max_steps, stops_early):
    point = list(WEIGHTS.values())
    weights = placeholders_for(point)
    named = dict(zip(WEIGHTS, weights, strict=True))
    sequences, scores = beam_search(named, tf.constant(FIRST_TOKENS), 3, max_steps)
    f = tf.compile(weights, [sequences, scores, dense_gradients(scores, weights)], backend)
    sequences, scores, gradients = f(*point)
    best = search_in_numpy(point, 3, max_steps)
    assert sequences.tolist() == best
    assert (len(best[0]) <= max_steps) == stops_early
    assert_close(scores, [score_of(point, s) for s in best])
    assert_gradients(gradients, lambda *weights: sum(score_of(weights, s) for s in best), point)
