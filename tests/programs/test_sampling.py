"""Sampling tokens until an end mark or a length limit."""

import numpy as np
from scipy.special import log_softmax

import autodiff as tf
from tests.programs.comparing import (
    assert_close,
    assert_gradients,
    dense_gradients,
    placeholders_for,
)

END, START, LIMIT = 0, 1, 6
TABLE = np.random.default_rng(0).normal(size=(4, 4))


def sample(table, batch, limit):
    """Tokens [time, batch] from a chain with these logits, and each sequence's log probability."""

    def step(t, last, log_prob, tokens):
        logits = tf.gather(table, last)
        drawn = tf.random.categorical(logits, 1, dtype=tf.int32, seed=1)[:, 0]
        cost = tf.nn.sparse_softmax_cross_entropy_with_logits(labels=drawn, logits=logits)
        has_ended = tf.equal(last, END)
        token = tf.where(has_ended, last, drawn)
        return t + 1, token, tf.where(has_ended, log_prob, log_prob - cost), tokens.write(t, token)

    _, _, log_prob, tokens = tf.while_loop(
        lambda t, last, *_: tf.reduce_any(tf.not_equal(last, END)),
        step,
        (
            0,
            tf.fill([batch], START),
            tf.zeros([batch], tf.float64),
            tf.TensorArray(tf.int32, 0, dynamic_size=True),
        ),
        maximum_iterations=limit,
    )
    return tokens.stack(), log_prob


def log_prob_in_numpy(table, tokens):
    before = np.vstack([np.full_like(tokens[:1], START), tokens[:-1]])
    return np.sum(log_softmax(table, axis=1)[before, tokens] * (before != END), axis=0)


def test_the_gradient_is_that_of_the_tokens_drawn_in_the_same_run(backend):
    (table,) = placeholders_for([TABLE])
    tokens, log_prob = sample(table, 2, LIMIT)
    f = tf.compile([table], [tokens, log_prob, dense_gradients(log_prob, [table])], backend)
    lengths = set()
    for _ in range(25):
        tokens, log_prob, gradients = f(TABLE)
        lengths.add(len(tokens))
        has_ended = np.all(tokens == END, axis=1)
        assert not has_ended[:-1].any() and (has_ended[-1] or len(tokens) == LIMIT)
        assert_close([log_prob], [log_prob_in_numpy(TABLE, tokens)])
        assert_gradients(gradients, lambda *point: log_prob_in_numpy(*point).sum(), [TABLE, tokens])
    assert min(lengths) < max(lengths) == LIMIT


def test_tokens_follow_the_chain_at_every_step(backend):
    batch = 4000
    (table,) = placeholders_for([TABLE])
    tokens, log_prob = sample(table, batch, LIMIT)
    f = tf.compile([table], tokens, backend)
    chain = np.exp(log_softmax(TABLE, axis=1))
    chain[END] = np.eye(4)[END]
    for t, row in enumerate(f(TABLE), start=1):
        expected = np.linalg.matrix_power(chain, t)[START]
        assert np.abs(np.bincount(row, minlength=4) / batch - expected).max() < 2 / batch**0.5
    whole = tf.compile([table], [log_prob, dense_gradients(log_prob, [table])], backend)
    assert whole.explain(TABLE).fallbacks == []
