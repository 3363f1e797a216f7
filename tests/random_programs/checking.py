"""Builds one seed's program as a graph, and compares it with the same program unrolled."""

import numpy as np

import autodiff as tf
from tests.random_programs import jets
from tests.random_programs.engines import Graphs, Mixed, Unrolled
from tests.random_programs.generating import program

SHAPES = [(3,), (3,), (4, 3)]


def loss_of(engine, seed, floats, integers, program=program):
    a, b, table = floats
    u, v, table, array = program(seed)(engine, [a, b, table, engine.unstack(table), *integers])
    rows = engine.stack(array)
    terms = [u, engine.sin(v), engine.matmul(u, table), rows[0], engine.matmul(v, rows)]
    return sum(terms[1:], terms[0])


def draws(seed, dtype=tf.float64):
    generator = np.random.default_rng(seed)
    floats, directions = ([generator.uniform(-1, 1, shape) for shape in SHAPES] for _ in range(2))
    integers = generator.integers(0, 8, 2).tolist()
    if dtype.is_complex:  # Far from the real axis, sines of sines overflow.
        floats = [x + 0.02j * generator.uniform(-1, 1, x.shape) for x in floats]
        directions = [x + 1j * generator.uniform(-1, 1, x.shape) for x in directions]
    return floats, directions, integers


def expected(seed, dtype=tf.float64):
    """Every step is holomorphic, so the gradient of the real part is the conjugate derivative."""
    floats, directions, integers = draws(seed, dtype)
    loss = loss_of(Unrolled(), seed, jets.independent(floats, directions), integers).sum()
    return loss.value, loss.gradient.conj(), loss.curvature.conj()


def compiled(seed, backend, engine):
    """The function of value, gradient and Hessian times a vector, and its arguments."""
    floats, directions, integers = draws(seed, engine.dtype)
    with tf.Graph().as_default():
        xs = [tf.placeholder(engine.dtype, [None] * len(s) if seed % 3 == 0 else s) for s in SHAPES]
        counts = [tf.placeholder(tf.int32, []) for _ in integers]
        loss = tf.reduce_sum(loss_of(engine, seed, xs, counts))
        first = tf.gradients(tf.real(loss), xs, unconnected_gradients="zero")
        second = tf.gradients(first, xs, directions, unconnected_gradients="zero")
        flat = [tf.concat([tf.reshape(g, [-1]) for g in order], 0) for order in (first, second)]
        return tf.compile([*xs, *counts], [loss, *flat], backend), [
            *floats,
            *map(np.int32, integers),
        ]


def check(seed, backend, mixed=False, dtype=tf.float64):
    function, arguments = compiled(seed, backend, Mixed() if mixed else Graphs(dtype))
    runs = [function(*arguments)]
    if backend == "native":
        assert bool(function.explain(*arguments).fallbacks) == mixed, function.explain(*arguments)
    elif seed % 9 == 0:
        module = {}
        exec(function.source, module)  # The version for all shapes.
        runs.append(module["run"](*arguments))
    for results in runs:
        for got, want in zip(results, expected(seed, dtype), strict=True):
            np.testing.assert_allclose(got, want, 1e-8, 1e-9 * max(1, np.abs(want).max()))
