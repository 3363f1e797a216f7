from tests.samples import Sample, numbers


def within(tf, draws, low, high):
    return tf.reduce_all((draws >= low) & (draws < high))


# A row can only hold what is true of every draw. `test_random.py` tests distributions.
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
        "normal",
        lambda tf, x: within(tf, tf.random_normal([50], x, 0.1, x.dtype), x - 1, x + 1),
        lambda x: True,
        1.0,
    ),
    Sample(
        "normal-without-spread",
        lambda tf, x: tf.random_normal(tf.shape(x), x, 0, x.dtype),
        lambda x: x,
        numbers(2, 3),
    ),
    Sample(
        "normal-empty",
        lambda tf, x: tf.random_normal(tf.shape(x), dtype=x.dtype),
        lambda x: x,
        numbers(0, 3),
    ),
    Sample(
        "truncated-normal",
        lambda tf, x: within(tf, tf.truncated_normal([200], x, 1, x.dtype), x - 2.001, x + 2.001),
        lambda x: True,
        1.0,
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
