import numpy as np

from tests.samples import Sample, numbers, positive


def after(tf, check, x):
    with tf.control_dependencies([check]):
        return tf.identity(x)


def asserting(name, *arrays, arguments=()):
    def build(tf, x, *others):
        return after(tf, getattr(tf, name)(x, *others, *arguments), x * x)

    return Sample(name, build, lambda x, *others: x * x, *arrays)


SAMPLES = [
    Sample("check_numerics", lambda tf, x: tf.check_numerics(x * x, "x"), np.square, numbers(2, 3)),
    Sample("check_numerics-empty", lambda tf, x: tf.check_numerics(x, "x"), np.copy, numbers(0, 2)),
    Sample(
        "Assert",
        lambda tf, x, k: after(tf, tf.Assert(k > 0, ["x and k", x, k, tf.constant("!")]), x),
        lambda x, k: x,
        numbers(2, 3),
        1,
    ),
    asserting("assert_equal", [[1, 2], [1, 2]], [1, 2]),
    asserting("assert_none_equal", [1, 2], 3),
    asserting("assert_less", -positive(2), positive(3, 1)),
    asserting("assert_greater", positive(2), 0.0),
    asserting("assert_positive", positive(2, 2)),
    asserting("assert_non_negative", [0, 1]),
    asserting("assert_near", numbers(3), numbers(3), arguments=[0.1, 0.1]),
    asserting("assert_rank", numbers(2, 1), arguments=[2]),
    asserting("assert_rank_at_least", numbers(2, 1), 1),
    asserting("assert_rank_in", numbers(2, 1), arguments=[[0, 2]]),
]
