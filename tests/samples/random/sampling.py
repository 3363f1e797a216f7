import numpy as np

from tests.samples import Sample, numbers

CERTAIN = np.where(np.eye(5)[[3, 0, 4]], 1.5, -np.inf)

# A row can only hold what is true of every draw. `test_random.py` tests distributions.
SAMPLES = [
    Sample(
        "multinomial",
        lambda tf, logits: tf.multinomial(logits, 2),
        lambda logits: np.tile(logits.argmax(1)[:, None], 2),
        CERTAIN,
    ),
    Sample(
        "categorical-one-class",
        lambda tf, logits: tf.random.categorical(logits, 1, tf.int32),
        lambda logits: np.zeros((1, 1), np.int32),
        numbers(1, 1),
    ),
    Sample(
        "categorical-no-rows",
        lambda tf, logits: tf.random.categorical(logits, 2),
        lambda logits: np.zeros((0, 2), np.int64),
        numbers(0, 3),
    ),
    Sample(
        "shuffle",
        lambda tf, x: tf.reduce_sum(tf.sin(tf.random_shuffle(x)), 0),
        lambda x: np.sin(x).sum(0),
        numbers(5, 2),
    ),
    Sample("shuffle-scalar", lambda tf, x: tf.random.shuffle(x), lambda x: x, 1.5),
    Sample("shuffle-empty", lambda tf, x: tf.random.shuffle(x), lambda x: x, numbers(0, 2)),
]
