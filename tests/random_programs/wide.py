"""The random programs with a matrix of some thousand elements in the place of each vector.

C, with every pass, must agree with NumPy source that keeps every stack and every product as it is.
"""

import random

import numpy as np
import pytest

import autodiff as tf
from autodiff.compiler import pipeline
from tests.random_programs.engines import Graphs, Mixed
from tests.random_programs.generating import program

SHAPES = [(5, 30), (33, 19), (70, 70), (3, 700), (130, 9), (16, 64), (67, 131)]
_PASSES_FOR_SPEED = [
    "separate_transposes",
    "recompute_cheap_histories",
    "batch_thin_products",
    "fold_additions_into_products",
]


class Wide(Graphs):
    """Each step draws one of several formulas."""

    def __init__(self, seed, shape):
        super().__init__()
        self._draw, self._shape = random.Random(seed), shape

    def _one_of(self, *formulas):
        return self._draw.choice(formulas)()

    def _rows(self, i):
        """Indices that repeat, and that only the run knows."""
        return (tf.range(self._shape[0]) ** 2 + i) % self._shape[0]

    def add(self, a, b):
        return self._one_of(
            lambda: 0.6 * (a + b),
            lambda: a[::-1] - 0.5 * b[:, ::-1],
            lambda: tf.sin(a[:, :1] + b[0]),
            lambda: tf.concat([a[1:], b[:1]], 0),
            lambda: tf.reshape(tf.transpose(a), self._shape) * tf.cos(b),
            lambda: 0.5 * tf.pad(a[:, 2:], [[0, 0], [1, 1]]) + tf.sigmoid(b),
        )

    def product(self, a, b):
        rows, columns = self._shape
        return self._one_of(
            lambda: tf.tanh(a * b),
            lambda: tf.tanh(a + tf.matmul(b[:, :2], a[:2])),
            lambda: tf.tanh(tf.matmul(tf.matmul(a, b, False, True) / columns, a) / rows + b),
            lambda: tf.tanh(tf.matmul(a / columns, tf.matmul(a, b / rows, True)) + b[0]),
        )

    def total(self, a, b):
        axis = self._draw.choice([None, 0, 1])
        return self._one_of(
            lambda: tf.sin(a * tf.reduce_mean(b, axis, keepdims=True)),
            lambda: a - tf.reduce_mean(a * b, axis, keepdims=True),
            lambda: a * tf.nn.softmax(b, axis) + b,
            lambda: tf.sin(a + tf.cumsum(b, axis or 0) / 50),
        )

    def element(self, a, b, i):
        rows, columns = self._rows(i), (tf.range(self._shape[1]) * 2 + i) % self._shape[1]
        return self._one_of(
            lambda: tf.tanh(a * b[i % 3]),
            lambda: a * tf.gather(tf.sin(b), rows),
            lambda: tf.gather(a, columns, axis=1) * tf.cos(b[i % 3, i % 2]),
            lambda: tf.sin(tf.tensor_scatter_nd_add(a, rows[:2, None], b[:2])),
            lambda: tf.tensor_scatter_nd_update(a, [[i % 3]], b[1:2]),
            lambda: tf.sin(tf.unsorted_segment_sum(a, rows, self._shape[0]) + b),
        )

    def where(self, a, b):
        chosen = a > b + 0.123

        def flipping():
            def step(state, _):
                mask, x = state
                return mask[::-1] ^ (x > 0.321), tf.where(mask, tf.sin(x), b)

            return tf.foldl(step, tf.range(3), (chosen, a))[1]

        return self._one_of(
            lambda: tf.where(chosen, a, tf.sin(b)),
            lambda: tf.where_v2(tf.reduce_all(chosen[:2], 0) | (b[:, :1] < -0.321), a, b),
            flipping,
        )

    def block(self, table, i):
        return tf.slice(table, [i % 4, 0, 0], [1, *self._shape])[0]

    def matmul(self, v, table):
        mixing = tf.matmul(table, v, transpose_b=True) / self._shape[1]
        return tf.tanh(tf.reduce_mean(tf.matmul(mixing, table), 0) / self._shape[0] + v)

    def prefix(self, a, b, i):
        return tf.reshape(tf.concat([tf.sin(a[:i] * b[:i]), b[i:]], 0), self._shape)

    def corner(self, table, i, j):
        part = table[i % 5 :, j % 4 :]
        return 0.5 * table + tf.sin(tf.reduce_sum(tf.matmul(part, part, transpose_b=True)) / 1e4)

    def selected(self, a, b):
        return tf.sin(a + tf.reduce_sum(tf.tanh(tf.boolean_mask(b, a > 0.123))) / 1e3)

    def ranged(self, v, i):
        return tf.sin(
            v + tf.reduce_sum(tf.sin(tf.cast(tf.range(i), v.dtype)[:, None, None] * v), 0)
        )

    def growing(self, v, i):
        def body(k, seen):
            return k + 1, tf.concat([tf.sin(seen), v], 0)

        shapes = [tf.TensorShape([]), tf.TensorShape([None, self._shape[1]])]
        _, seen = tf.while_loop(lambda k, _: k < i % 4, body, [0, v[:1]], shapes)
        return tf.sin(v * tf.reduce_mean(seen, 0))

    def chosen(self, a, b, i):
        factor = tf.cond(i % 2 > 0, lambda: tf.sin(b[:1]), lambda: b)
        return tf.reshape(tf.tanh(a * factor), self._shape)

    def put_corner(self, table, i, v):
        return tf.slice_update(table, np.s_[i % 5 :, 1:], tf.sin(table[i % 5 :, :-1] * v[1:]))

    def is_positive(self, v):
        return tf.cast(v[0, 0] > 0.05, tf.int32)

    def loop_until(self, bound, step, state, checkpoints):
        return self.loop(bound + 1, step, state, checkpoints)


class WideAndMixed(Wide, Mixed):
    pass


def _results(seed, backend, kind):
    generator, shape = np.random.default_rng(seed), SHAPES[seed % len(SHAPES)]
    arrays = [generator.uniform(-1, 1, s) for s in (shape, shape, (4, *shape))]
    engine = kind(seed, shape)
    with tf.Graph().as_default():
        xs = [tf.placeholder(tf.float64, array.shape) for array in arrays]
        counts = [tf.placeholder(tf.int32, []) for _ in range(2)]
        u, v, table, array = program(seed)(engine, [*xs, engine.unstack(xs[2]), *counts])
        outputs = [u, v, table, engine.stack(array)]
        outputs += tf.gradients([*map(tf.sin, outputs)], xs, unconnected_gradients="zero")
        if seed % 4 == 0:
            outputs += tf.gradients(outputs[4:], xs, unconnected_gradients="zero")
        function = tf.compile([*xs, *counts], [*map(tf.convert_to_tensor, outputs)], backend)
    # The later calls find the workspace and the stacks that the earlier ones left.
    calls = generator.integers(0, 8, (3, 2), np.int32)
    return [result for call in calls for result in function(*arrays, *map(np.asarray, call))]


def check_wide(seed):
    kind = WideAndMixed if seed % 5 == 4 else Wide
    with pytest.MonkeyPatch.context() as patch:
        for name in _PASSES_FOR_SPEED:
            patch.setattr(pipeline, name, lambda program: program)
        expected = _results(seed, "numpy", kind)
    for got, want in zip(_results(seed, "native", kind), expected, strict=True):
        np.testing.assert_allclose(got, want, 1e-8, 1e-9 * max(1, np.abs(want).max()))
