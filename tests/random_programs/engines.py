"""The steps of a random program, twice: as graph ops, and as plain Python on jets.

A vector has 3 elements, a table is 4 vectors, and an array is a table held in a `TensorArray`.
"""

import numpy as np

import autodiff as tf
from tests.random_programs import jets


@tf.custom_gradient
def custom_sine(x):
    return tf.stop_gradient(tf.sin(x)), lambda grad: grad * tf.cos(x)


class Graphs:
    def sin(self, v):
        return tf.sin(v)

    def custom(self, v):
        return custom_sine(v)

    def add(self, a, b):
        return 0.6 * (a + b)

    def product(self, a, b):
        return tf.tanh(a * b)

    def total(self, a, b):
        return tf.sin(a * tf.reduce_sum(b))

    def element(self, a, b, i):
        return tf.tanh(a * b[i % 3])

    def where(self, a, b):
        return tf.where(a > b + 0.1, a, tf.sin(b))

    def inner_gradient(self, a, b):
        x = tf.identity(a)
        return tf.gradients(tf.sin(x) * b, x)[0]

    def row(self, table, i):
        return table[i % 4]

    def gather(self, table, i):
        return tf.gather(tf.identity(table), i % 4)

    def gather_two(self, table, i, j):
        return 0.5 * tf.reduce_sum(tf.gather(table, [i % 4, j % 4]), 0)

    def block(self, table, i):
        return tf.reshape(tf.slice(table, [i % 4, 0], [1, 3]), [3])

    def matmul(self, v, table):
        return tf.tanh(tf.matmul(v[None], table[1:])[0])

    def scale(self, table, v):
        return tf.sin(table * v)

    def mix(self, i, j):
        return (i + 2 * j + 1) % 7

    def is_positive(self, v):
        return tf.cast(v[0] > 0.05, tf.int32)

    def unstack(self, table):
        return tf.TensorArray(tf.float64, 4).unstack(table)

    def stack(self, array):
        return array.stack()

    def read(self, array, i):
        return array.read(i % 4)

    def write(self, array, i, v):
        return array.write(i % 4, v)

    def cond(self, i, if_true, if_false):
        return tf.cond(tf.equal(i % 2, 0), if_true, if_false, strict=True)

    def loop(self, bound, step, state, checkpoints):
        return tf.while_loop(
            lambda i, _: i < bound % 4,
            lambda i, state: (i + 1, step(i, state)),
            (0, state),
            checkpoints=checkpoints,
        )[1]

    def loop_until(self, _, step, state, checkpoints):
        def body(i, time, state):
            state = step(i, state)
            return i + 1, time + 0.37 + tf.square(tf.sin(3 * state[0][0])), state

        start = 0, tf.constant(0, tf.float64), state
        return tf.while_loop(lambda _, time, __: time < 1.3, body, start, checkpoints=checkpoints)[
            2
        ]

    def collecting_loop(self, bound, step, state, checkpoints):
        def body(i, seen, state):
            state = step(i, state)
            return i + 1, seen.write(seen.size(), state[0]), state

        seen = tf.TensorArray(tf.float64, 0, dynamic_size=True).write(0, state[0])
        start = 0, seen, state
        _, seen, state = tf.while_loop(
            lambda i, *_: i < bound % 4, body, start, checkpoints=checkpoints
        )
        return [0.5 * (seen.read(seen.size() // 2) + seen.read(seen.size() - 1)), *state[1:]]

    def scan(self, step, table, start):
        return tf.scan(step, table, start)


class Mixed(Graphs):
    """Some steps pass through a shape that C cannot know, so the two back ends take turns."""

    def sin(self, v):
        return tf.sin(self._through_numpy(v))

    def stack(self, array):
        return self._through_numpy(array.stack())

    def _through_numpy(self, x):
        flat = tf.reshape(x, [-1])
        kept = tf.boolean_mask(flat, tf.is_finite(flat))
        return tf.reshape(kept, tf.shape(x))


class Unrolled:
    def sin(self, v):
        return v.sin()

    custom = sin

    def add(self, a, b):
        return (a + b) * 0.6

    def product(self, a, b):
        return (a * b).tanh()

    def total(self, a, b):
        return (a * b.sum()).sin()

    def element(self, a, b, i):
        return (a * b[i % 3]).tanh()

    def where(self, a, b):
        return jets.stack([a[k] if a.value[k] > b.value[k] + 0.1 else b[k].sin() for k in range(3)])

    def inner_gradient(self, a, b):
        return a.cos() * b

    def row(self, table, i):
        return table[i % 4]

    gather = block = read = row

    def gather_two(self, table, i, j):
        return (table[i % 4] + table[j % 4]) * 0.5

    def matmul(self, v, table):
        return (v[0] * table[1] + v[1] * table[2] + v[2] * table[3]).tanh()

    def scale(self, table, v):
        return (table * v).sin()

    def mix(self, i, j):
        return (i + 2 * j + 1) % 7

    def is_positive(self, v):
        return int(v.value[0] > 0.05)

    def stack(self, array):
        return array

    unstack = stack

    def write(self, array, i, v):
        return jets.stack([v if k == i % 4 else array[k] for k in range(4)])

    def cond(self, i, if_true, if_false):
        return if_false() if i % 2 else if_true()

    def loop(self, bound, step, state, _):
        for i in range(bound % 4):
            state = step(i, state)
        return state

    def loop_until(self, _, step, state, __):
        i, time = 0, 0.0
        while time < 1.3:
            state = step(i, state)
            i, time = i + 1, time + 0.37 + np.sin(3 * state[0].value[0]) ** 2
        return state

    def collecting_loop(self, bound, step, state, _):
        seen = [state[0]]
        for i in range(bound % 4):
            state = step(i, state)
            seen.append(state[0])
        return [(seen[len(seen) // 2] + seen[-1]) * 0.5, *state[1:]]

    def scan(self, step, table, start):
        states = [start]
        for k in range(4):
            states.append(step(states[-1], table[k]))
        return jets.stack(states[1:])
