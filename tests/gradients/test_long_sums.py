"""Many cotangents add up without stalling at 2,048 in float16, or drifting in float32."""

import numpy as np
import pytest

import autodiff as tf

MANY = 5000
FIRST = np.zeros(MANY, np.int32)


def loop(count, step, state):
    return tf.while_loop(lambda i, _: i < count, lambda i, s: (i + 1, step(i, s)), (0, state))[1]


def summed(count, term):
    """The terms are added in float64, so that only their cotangents can stall."""
    return loop(count, lambda i, total: total + tf.cast(term(i), tf.float64), np.float64(0))


def passed_along(x, passing=tf.identity):
    step = lambda _, s: (passing(s[0]), s[1] + tf.cast(s[0][0], tf.float64))  # noqa: E731
    return loop(MANY, step, (x, np.float64(0)))[1]


def from_an_array(x):
    rows = tf.TensorArray(x.dtype, 2, clear_after_read=False).unstack(x)
    return summed(MANY, lambda _: rows.read(0))


USES = {
    "gather": lambda x: tf.gather(x, FIRST),
    "gather and the whole": lambda x: tf.concat([tf.gather(x, FIRST[1:]), x * [1, 0]], 0),
    "gather columns": lambda x: tf.gather(x[None], FIRST, axis=1),
    "gather_nd": lambda x: tf.gather_nd(x[None], np.zeros((MANY, 2), int)),
    "repeat": lambda x: tf.repeat(x, [MANY, 0]),
    "tile": lambda x: tf.tile(x[:1], [MANY]),
    "broadcast": lambda x: x[:1] + tf.zeros([MANY, 1], x.dtype),
    "cumsum": lambda x: tf.cumsum(tf.pad(x[:1], [[0, MANY - 1]])),
    "loop": lambda x: summed(MANY, lambda _: x[0]),
    "loop of unknown length": lambda x: summed(
        tf.placeholder_with_default(MANY, []), lambda _: x[0]
    ),
    "nested loops": lambda x: summed(50, lambda _: summed(100, lambda _: x[0])),
    "branch in a loop": lambda x: summed(
        MANY, lambda i: tf.cond(i < 0, lambda: x[1], lambda: x[0])
    ),
    "loop variable": passed_along,
    "added to": lambda x: tf.scan(tf.add, tf.zeros([MANY], x.dtype), x[0]),
    "through a branch": lambda x: passed_along(
        x, lambda v: tf.cond(v[0] > 0, lambda: v, lambda: v + 1)
    ),
    "array": from_an_array,
}


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float16, 1e-3), (np.float32, 2e-7)])
def test_an_element_that_is_used_often(session, dtype, tolerance):
    x, tenth = tf.placeholder(dtype, [2]), dtype(0.1)
    slopes = {}
    for name, use in USES.items():
        y = tf.cast(use(x), tf.float64) * float(tenth)
        slopes[name] = tf.convert_to_tensor(tf.gradients(y, x)[0])
    for name, found in session.run(slopes, {x: [1, 1]}).items():
        assert found.dtype == dtype
        np.testing.assert_allclose(found, [MANY * float(tenth), 0], tolerance, err_msg=name)


def test_many_ops_that_use_one_float16_tensor(run):
    x = tf.placeholder(tf.float16, [])
    y = tf.add_n([2048 * x, *(x * 1 for _ in range(16)), 2048 * x])
    assert run(tf.gradients(y, x), {x: 0}) == [4112]


@pytest.mark.parametrize(
    "best", [tf.reduce_max, lambda x: tf.segment_max(x, np.zeros(66_000, int))]
)
def test_more_ties_than_float16_can_count_share_the_cotangent(session, best):
    x = tf.placeholder(tf.float16, [66_000])
    (found,) = session.run(tf.gradients(1024 * best(x), x), {x: np.ones(66_000)})
    np.testing.assert_allclose(found, 1024 / 66_000, 1e-3)


def test_a_matrix_in_a_long_float32_loop(session):
    w, row = tf.placeholder(tf.float32, [32, 32]), np.full((1, 32), 0.1, np.float32)
    y = loop(20_000, lambda _, total: total + row @ w, tf.zeros([1, 32]))
    (found,) = session.run(tf.gradients(y, w), {w: np.eye(32)})
    np.testing.assert_allclose(found, 20_000 * float(row[0, 0]), 1e-6)


def test_gradient_descent_adds_up_a_float16_row_that_is_looked_up_often(run):
    table = tf.Variable(np.zeros(2, np.float16))
    step = tf.train.GradientDescentOptimizer(1).minimize(tf.gather(table, FIRST))
    run(table.initializer)
    run(step)
    assert run(table).tolist() == [-MANY, 0]
