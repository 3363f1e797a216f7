import numpy as np
from scipy.special import expit

import autodiff as tf
from examples.recurrent_network import unroll
from tests.programs.comparing import assert_close, assert_gradients, placeholders_for

TIME, BATCH, FEATURES, UNITS = 5, 3, 2, 3


def unroll_in_numpy(gate, candidate, inputs, lengths):
    """One sequence at a time, with no masks."""
    outputs, states = np.zeros((TIME, BATCH, UNITS)), np.zeros((BATCH, UNITS))
    for b, length in enumerate(lengths):
        for t in range(length):
            both = np.concatenate([inputs[t, b], states[b]])
            kept = expit(both @ gate)
            outputs[t, b] = states[b] = kept * states[b] + (1 - kept) * np.tanh(both @ candidate)
    return outputs, states


def loss_in_numpy(*point):
    outputs, states = unroll_in_numpy(*point)
    return np.sum(outputs**2) + np.sum(states)


def test_ragged_sequences_have_the_values_and_gradients_of_each_alone(backend):
    random = np.random.default_rng(0)
    floats = [
        *random.normal(size=(2, FEATURES + UNITS, UNITS)),
        random.normal(size=(TIME, BATCH, FEATURES)),
    ]
    gate, candidate, inputs = placeholders_for(floats)
    lengths = tf.placeholder(tf.int32, [BATCH])
    outputs, states = unroll({"gate": gate, "candidate": candidate}, inputs, lengths)
    gradients = tf.gradients([outputs**2, states], [gate, candidate, inputs])
    f = tf.compile([gate, candidate, inputs, lengths], [[outputs, states], gradients], backend)
    for point in ([*floats, [5, 2, 4]], [*floats, [0, 3, 1]]):
        results, gradients = f(*point)
        assert_close(results, unroll_in_numpy(*point))
        assert_gradients(gradients, loss_in_numpy, point)
    assert f.explain(*point).fallbacks == []
