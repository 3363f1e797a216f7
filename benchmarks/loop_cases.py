"""Loops that touch one row in each iteration, in each place that a row can be touched from."""

import autodiff as tf


def by_subscript(xs, i, state, array):
    return tf.sin(state + xs[i]), array


def by_gather(xs, i, state, array):
    return tf.sin(state + tf.gather(xs, [i, 0])[0]), array


def by_write(xs, i, state, array):
    state = tf.sin(state + array.read(i))
    return state, array.write(i, state)


def directly(touch, i, *state):
    return touch(i, *state)


def under_a_cond(touch, i, *state):
    return tf.cond(i % 3 < 2, lambda: touch(i, *state), lambda: state)


def in_an_inner_loop(touch, i, *state):
    return tf.while_loop(lambda j, _: j < 2, lambda j, s: (j + 1, touch(i, *s)), (0, state))[1]


ACCESSES = {"subscript": by_subscript, "gather": by_gather, "write": by_write}
PLACES = {"body": directly, "cond": under_a_cond, "inner_loop": in_an_inner_loop}


def derivative(xs, access, place, order):
    """A derivative, with respect to `xs`, of a loop with one iteration for each of its rows."""
    count = tf.shape(xs)[0]

    def step(i, state):
        return i + 1, PLACES[place](lambda *a: ACCESSES[access](xs, *a), i, *state)

    start = xs[0], tf.TensorArray(xs.dtype, count).unstack(xs)
    _, (state, array) = tf.while_loop(lambda i, _: i < count, step, (0, start))
    result = state + array.stack()
    for _ in range(order):
        result = tf.convert_to_tensor(tf.gradients(result * result, xs)[0])
    return result
