"""Beam search over a small attention decoder, as one `while_loop`.

The loop's state is a dict. The sequences and the nested cache of keys and values grow by `concat`
at each step, so `shape_invariants` leaves their lengths open. The search stops early, once no live
beam can overtake the best finished one. The score that it finds is differentiable.
"""

import numpy as np

import autodiff as tf

END = 0
IMPOSSIBLE = -1e9


def decode(weights, tokens, cache):
    """Log probabilities [batch, beam, vocabulary] of the next token, and the longer cache."""
    x = tf.gather(weights["embedding"], tokens)
    cache = {
        name: tf.concat([past, tf.tensordot(x, weights[name], 1)[:, :, None]], axis=2)
        for name, past in cache.items()
    }
    attention = tf.nn.softmax(tf.einsum("bkd,bktd->bkt", x, cache["keys"]))
    context = tf.einsum("bkt,bktd->bkd", attention, cache["values"])
    return tf.nn.log_softmax(tf.tensordot(tf.tanh(x + context), weights["output"], 1)), cache


def choose_beams(tensor, beams):
    """For each example, the rows of `tensor` that `beams` [batch, beam] names."""
    examples = tf.zeros_like(beams) + tf.range(tf.shape(beams)[0])[:, None]
    return tf.gather_nd(tensor, tf.stack([examples, beams], axis=2))


def beam_search(weights, first_tokens, width, max_steps):
    """The best sequence for each first token, padded with END, and its log probability."""
    batch = first_tokens.shape.as_list()[0]
    vocabulary, depth = weights["embedding"].shape.as_list()
    only_end = tf.one_hot(END, vocabulary, np.float64(0), np.float64(IMPOSSIBLE))

    def can_improve(state):
        # Scores only fall and the beams are sorted, so a finished first beam stays first.
        return tf.logical_not(tf.reduce_all(state["finished"][:, 0]))

    def extend(state):
        log_probs, cache = decode(weights, state["sequences"][:, :, -1], state["cache"])
        log_probs = tf.where_v2(state["finished"][:, :, None], only_end, log_probs)
        candidates = tf.reshape(state["scores"][:, :, None] + log_probs, [batch, -1])
        scores, places = tf.nn.top_k(candidates, width)
        parents, tokens = places // vocabulary, places % vocabulary
        sequences = tf.concat([choose_beams(state["sequences"], parents), tokens[:, :, None]], 2)
        cache = {name: choose_beams(past, parents) for name, past in cache.items()}
        finished = tf.equal(tokens, END)
        return [{"sequences": sequences, "scores": scores, "finished": finished, "cache": cache}]

    empty = tf.zeros([batch, width, 0, depth], tf.float64)
    start = {
        "sequences": tf.tile(first_tokens[:, None, None], [1, width, 1]),
        # The beams start out equal, so only the first may be extended.
        "scores": tf.constant([[0.0] + [IMPOSSIBLE] * (width - 1)] * batch, tf.float64),
        "finished": tf.zeros([batch, width], tf.bool),
        "cache": {"keys": empty, "values": empty},
    }
    growing = tf.TensorShape([batch, width, None, depth])
    shapes = {
        "sequences": tf.TensorShape([batch, width, None]),
        "scores": tf.TensorShape([batch, width]),
        "finished": tf.TensorShape([batch, width]),
        "cache": {"keys": growing, "values": growing},
    }
    (final,) = tf.while_loop(
        can_improve,
        extend,
        [start],
        shape_invariants=[shapes],
        maximum_iterations=max_steps,
    )
    return final["sequences"][:, 0], final["scores"][:, 0]


def random_weights(vocabulary=6, depth=3):
    random = np.random.default_rng(19)
    return {
        "embedding": random.normal(size=(vocabulary, depth)),
        "keys": random.normal(size=(depth, depth)),
        "values": random.normal(size=(depth, depth)),
        "output": 2 * random.normal(size=(depth, vocabulary)),
    }


def main():
    weights = {name: tf.constant(value) for name, value in random_weights().items()}
    found = beam_search(weights, tf.constant([1, 2, 3]), width=3, max_steps=20)
    with tf.Session() as session:
        for sequence, score in zip(*session.run(found), strict=True):
            print(f"{sequence.tolist()} has log probability {score:.4f}")


if __name__ == "__main__":
    main()
