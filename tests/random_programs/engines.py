"""The steps of a random program, twice: as graph ops, and as plain Python on jets.

A vector has 3 elements, a table is 4 vectors, and an array is a table held in a `TensorArray`.
"""

import itertools

import numpy as np

import autodiff as tf
from tests.random_programs import jets


@tf.custom_gradient
def custom_sine(x):
    return tf.stop_gradient(tf.sin(x)), lambda grad: grad * tf.conj(tf.cos(x))


@tf.custom_gradient
def custom_tanh(x):
    """Its rule uses its result."""
    y = tf.stop_gradient(tf.tanh(x))
    return y, lambda grad: grad * (1 - y * y)


class Graphs:
    def __init__(self, dtype=tf.float64):
        self.dtype = dtype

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
        return tf.where(tf.real(a) > tf.real(b) + 0.1, a, tf.sin(b))

    def inner_gradient(self, a, b):
        x = tf.identity(a)
        return tf.conj(tf.gradients(tf.real(tf.sin(x) * b), x)[0])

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
        return tf.cast(tf.real(v[0]) > 0.05, tf.int32)

    def unstack(self, table):
        return tf.TensorArray(self.dtype, 4).unstack(table)

    def stack(self, array):
        return array.stack()

    def read(self, array, i):
        return array.read(i % 4)

    def write(self, array, i, v):
        return array.write(i % 4, v)

    def prefix(self, a, b, i):
        k = i % 5 - 1
        return tf.reshape(tf.concat([tf.sin(a[:k] * b[:k]), b[k:]], 0), [3])

    def corner(self, table, i, j):
        part = table[i % 5 :, j % 4 :]
        return 0.5 * table + tf.sin(tf.reduce_sum(tf.matmul(part, part, transpose_b=True)))

    def selected(self, a, b):
        return tf.sin(a * tf.reduce_sum(tf.tanh(tf.boolean_mask(b, tf.real(a) > 0.1))))

    def ranged(self, v, i):
        return tf.sin(v + tf.reduce_sum(tf.sin(tf.cast(tf.range(i), v.dtype)[:, None] * v), 0))

    def growing(self, v, i):
        def body(k, seen):
            return k + 1, tf.concat([tf.sin(seen), [tf.reduce_sum(seen) + v[k % 3]]], 0)

        shapes = [tf.TensorShape([]), tf.TensorShape([None])]
        _, seen = tf.while_loop(lambda k, _: k < i % 4, body, [0, v[:1]], shapes)
        return tf.sin(v * tf.reduce_mean(seen))

    def chosen(self, a, b, i):
        """A size of 1 or 3, which broadcasts either way."""
        return tf.reshape(tf.tanh(a * tf.cond(i % 2 > 0, lambda: tf.sin(b[:1]), lambda: b)), [3])

    def pieces(self, table, i):
        array = tf.TensorArray(self.dtype, 2, infer_shape=False)
        array = array.write(0, tf.sin(table[: i % 5])).write(1, table[i % 5 :])
        return tf.sin(tf.reduce_sum(array.read(0), 0) - tf.reduce_sum(array.read(1), 0))

    def put_row(self, table, i, v):
        return tf.slice_update(table, i % 4, v)

    def put_cell(self, table, i, j, v):
        return tf.slice_update(table, (i % 4, j % 3), tf.sin(table[j % 4, i % 3] * v[0]))

    def put_corner(self, table, i, v):
        """What is read overlaps what is written."""
        return tf.slice_update(table, np.s_[i % 5 :, 1:], tf.sin(table[i % 5 :, :2] * v[:2]))

    def put_ends(self, a, b, i):
        a = tf.slice_update(a, np.s_[::-2], b[i % 3])
        return tf.slice_add(a, np.s_[1:], tf.sin(a[:-1]))

    def scattered(self, table, i, j, v):
        table = tf.tensor_scatter_nd_update(table, [[i % 4], [j % 4]], [v, tf.sin(v)])
        return tf.tensor_scatter_nd_add(table, [[j % 4, i % 3]], tf.sin(v[:1]))

    def picked(self, table, v, i, j):
        whole = tf.sin(table * v + table[:, :1])
        return whole[i % 4] * tf.gather(tf.tanh(2 * v), j % 3)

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
            return i + 1, time + 0.37 + tf.square(tf.sin(3 * tf.real(state[0][0]))), state

        start = 0, tf.constant(0, tf.float64), state
        return tf.while_loop(lambda _, time, __: time < 1.3, body, start, checkpoints=checkpoints)[
            2
        ]

    def collecting_loop(self, bound, step, state, checkpoints):
        def body(i, seen, state):
            state = step(i, state)
            return i + 1, seen.write(seen.size(), state[0]), state

        seen = tf.TensorArray(self.dtype, 0, dynamic_size=True).write(0, state[0])
        start = 0, seen, state
        _, seen, state = tf.while_loop(
            lambda i, *_: i < bound % 4, body, start, checkpoints=checkpoints
        )
        return [0.5 * (seen.read(seen.size() // 2) + seen.read(seen.size() - 1)), *state[1:]]

    def scan(self, step, table, start):
        return tf.scan(step, table, start)

    def squashed(self, v):
        return custom_tanh(v)

    def root(self, v):
        return tf.where(v > -0.2, tf.sqrt(v + 0.3) - tf.sqrt(v + 0.25), v)

    def over_rows(self, function, element, rows):
        if function == "vmap":
            return tf.vmap(element)(*rows)
        return tf.map_fn(lambda row: element(*row), rows, (tf.float64, tf.float64))

    def mapped(self, mapping, element, table, shift):
        count = mapping.count + (shift % 3 if mapping.has_open_count else 0)
        numbers = tf.range(count)
        rows = tf.gather(table, numbers % 4) * tf.cos(tf.cast(numbers, tf.float64))[:, None]

        def ended(i, row):
            y, factor = element(i % 7, row), tf.ones([], tf.float64)
            if mapping.ending == "singular":
                y = tf.sqrt(tf.sin(y) + tf.where(i < count - 1, 2 * factor, -2 * factor))
            elif mapping.ending == "noisy":
                factor = tf.random_uniform([], 1, 2, tf.float64)
            return y * factor, factor

        ys, factors = self.over_rows(mapping.function, ended, (numbers, rows))
        ys = ys[:-1] / factors[:-1, None]
        return [ys[:4], tf.reduce_mean(ys, 0)]

    def recomputed(self, function, values, is_noisy):
        def scaled(*given):
            first, *others = function(*given)
            factor = tf.random_uniform([], 1, 2, tf.float64) if is_noisy else np.float64(1)
            return factor, first * factor, others

        factor, first, others = tf.recompute_grad(scaled)(*values)
        return [first / factor, *others]


class Looped(Graphs):
    """Has plain loops for maps, and plain calls for `recompute_grad`."""

    def over_rows(self, _, element, rows):
        def body(k, arrays):
            results = element(*(x[k] for x in rows))
            return k + 1, [array.write(k, y) for array, y in zip(arrays, results, strict=True)]

        count = tf.size(rows[0])
        empty = [tf.TensorArray(tf.float64, count) for _ in range(2)]
        return [x.stack() for x in tf.while_loop(lambda k, _: k < count, body, (0, empty))[1]]

    def recomputed(self, function, values, _):
        return function(*values)


@tf.custom_gradient
def called_sine(x):
    return tf.reshape(
        tf.py_func(np.sin, [x], tf.float64), tf.shape(x)
    ), lambda grad: grad * tf.cos(x)


class Mixed(Graphs):
    """C calls Python for some steps, and some loops stay on NumPy, so the two take turns."""

    def sin(self, v):
        return called_sine(v)

    def mix(self, i, j):
        return tf.strings.length(tf.as_string(10 ** super().mix(i, j))) - 1

    def loop_until(self, _, step, state, checkpoints):
        def with_text(i, state):
            return [*step(i, state[:-1]), state[-1] + "."]

        state = super().loop_until(_, with_text, [*state, tf.constant("")], checkpoints)
        with tf.control_dependencies(state[-1:]):
            return [tf.identity(state[0]), *state[1:-1]]


def with_cells(table, cells):
    rows = [[cells.get((r, k), table[r][k]) for k in range(3)] for r in range(4)]
    return jets.stack(list(map(jets.stack, rows)))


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
        is_ahead = a.value.real > b.value.real + 0.1
        return jets.stack([a[k] if is_ahead[k] else b[k].sin() for k in range(3)])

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
        return int(v.value[0].real > 0.05)

    def stack(self, array):
        return array

    unstack = stack

    def write(self, array, i, v):
        return jets.stack([v if k == i % 4 else array[k] for k in range(4)])

    def prefix(self, a, b, i):
        first = range(3)[: i % 5 - 1]
        return jets.stack([(a[k] * b[k]).sin() if k in first else b[k] for k in range(3)])

    def corner(self, table, i, j):
        rows, total = range(i % 5, 4), table[0][0] * 0.0
        for r, s, k in itertools.product(rows, rows, range(j % 4, 3)):
            total = total + table[r][k] * table[s][k]
        return table * 0.5 + total.sin()

    def selected(self, a, b):
        chosen = (b[k].tanh() for k in range(3) if a.value[k].real > 0.1)
        return (a * sum(chosen, a[0] * 0.0)).sin()

    def ranged(self, v, i):
        return sum(((v * float(k)).sin() for k in range(i)), v).sin()

    def growing(self, v, i):
        seen = [v[0]]
        for k in range(i % 4):
            seen = [*(x.sin() for x in seen), sum(seen, v[k % 3])]
        return (v * sum(seen[1:], seen[0]) * (1 / len(seen))).sin()

    def chosen(self, a, b, i):
        return (a * (b[0].sin() if i % 2 else b)).tanh()

    def pieces(self, table, i):
        rows = [table[k].sin() if k < i % 5 else table[k] * -1.0 for k in range(4)]
        return sum(rows[1:], rows[0]).sin()

    put_row = write

    def put_cell(self, table, i, j, v):
        return with_cells(table, {(i % 4, j % 3): (table[j % 4][i % 3] * v[0]).sin()})

    def put_corner(self, table, i, v):
        places = itertools.product(range(i % 5, 4), range(2))
        return with_cells(table, {(r, k + 1): (table[r][k] * v[k]).sin() for r, k in places})

    def put_ends(self, a, b, i):
        return jets.stack([b[i % 3], a[1] + b[i % 3].sin(), b[i % 3] + a[1].sin()])

    def scattered(self, table, i, j, v):
        table = self.write(self.write(table, i, v), j, v.sin())
        return with_cells(table, {(j % 4, i % 3): table[j % 4][i % 3] + v[0].sin()})

    def picked(self, table, v, i, j):
        return (table[i % 4] * v + table[i % 4][0]).sin() * (v[j % 3] * 2.0).tanh()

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
            i, time = i + 1, time + 0.37 + np.sin(3 * state[0].value[0].real) ** 2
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

    def squashed(self, v):
        return v.tanh()

    def root(self, v):
        return jets.stack(
            [
                v[k].root(0.3) + v[k].root(0.25) * -1.0 if v.value[k] > -0.2 else v[k]
                for k in range(3)
            ]
        )

    def mapped(self, mapping, element, table, shift):
        used = mapping.count + (shift % 3 if mapping.has_open_count else 0) - 1
        ys = jets.stack([element(k % 7, table[k % 4] * np.cos(k)) for k in range(used)])
        ys = ys.sin().root(2) if mapping.ending == "singular" else ys
        return [ys[:4], ys.sum() * (1 / used)]

    def recomputed(self, function, values, _):
        return function(*values)
