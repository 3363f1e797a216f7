from tests.samples import Sample


def within(tf, draws, low, high):
    return tf.reduce_all((draws >= low) & (draws < high))


# A row can only hold what is true of every draw. `tests/ops/test_random.py` tests distributions.
SAMPLES = [
    Sample(
        "uniform",
        lambda tf, x: within(tf, tf.random_uniform([50], x, 3, x.dtype), x, 3),
        lambda x: True,
        1.0,
    ),
    Sample(
        "uniform-integers",
        lambda tf, k: within(tf, tf.random_uniform([50], -2, k, tf.int32), -2, k),
        lambda k: True,
        3,
    ),
    Sample(
        "uniform-in-a-loop",
        lambda tf, k: tf.while_loop(
            lambda i: i < k, lambda i: i + tf.random_uniform([], 1, 2, tf.int32), [0]
        ),
        lambda k: k,
        3,
    ),
]
