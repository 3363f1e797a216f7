"""Workloads of other kinds than those of `workloads.py`, to show that the gains are general.

Each gives a scalar and its gradient with respect to every input. They are written against the graph
API here, and for JAX in `varied_jax.py`.
"""

import functools

import numpy as np

from benchmarks.workloads import Workload

WAVE_STEPS, ORBIT_STEPS, SOLVER_STEPS, TRANSPORT_STEPS, HEADS = 100, 20, 40, 20, 4

_SHAPES = {
    "chain_model": [(100, 16, 32), (32, 32)],
    "wave": [(128, 128), (126, 126)],
    "orbits": [(128, 3), (128, 3), (128,)],
    "solver": [(600, 400), (400, 1)],
    "transport": [(300, 4), (200, 4)],
    "attention": [(8, 64, 128), (128, 384), (128,)],
    "convolution": [(32, 28, 28, 8), (3, 3, 8, 16), (3, 3, 16, 1)],
    "kalman": [(300, 3, 1), (6, 6), (3, 6), (6,), (3,)],
}


def inputs(name):
    rng = np.random.default_rng(0)
    dtype = np.float64 if name == "solver" else np.float32
    return [rng.standard_normal(shape).astype(dtype) for shape in _SHAPES[name]]


def _differentiated(loss):
    @functools.wraps(loss)
    def workload(tf):
        args = [tf.placeholder(tf.as_dtype(a.dtype), a.shape) for a in inputs(loss.__name__)]
        y = loss(tf, *args)
        return Workload(args, [y, *map(tf.convert_to_tensor, tf.gradients(y, args))])

    return workload


def _repeat(tf, count, step, *state):
    return tf.while_loop(lambda i, *_: i < count, lambda i, *s: (i + 1, *step(*s)), (0, *state))[1:]


@_differentiated
def chain_model(tf, scores, moves):
    """A dynamic program: the forward algorithm, with a broadcast over three axes."""

    def step(totals, score):
        return score + tf.reduce_logsumexp(totals[:, :, None] + moves, 1)

    return tf.reduce_mean(tf.reduce_logsumexp(tf.foldl(step, scores[1:], scores[0]), 1))


@_differentiated
def wave(tf, start, medium):
    """A simulation on a grid: a five-point stencil, written with slices."""
    speed = 0.2 * tf.sigmoid(medium)

    def step(before, u):
        bend = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1]
        return u, 2 * u - before + tf.pad(speed * bend, [[1, 1], [1, 1]])

    return tf.reduce_mean(tf.square(_repeat(tf, WAVE_STEPS, step, start, start)[1]))


@_differentiated
def orbits(tf, places, speeds, masses):
    """A simulation of particles: all pairs, with a last axis of three."""

    def step(x, v):
        apart = x[None, :, :] - x[:, None, :]
        closeness = tf.rsqrt(tf.reduce_sum(apart * apart, 2) + 0.5)
        pull = closeness * closeness * closeness * tf.exp(0.1 * masses)
        v += 0.01 * tf.reduce_sum(apart * pull[:, :, None], 1)
        return x + 0.01 * v, v

    return tf.reduce_mean(tf.square(_repeat(tf, ORBIT_STEPS, step, places, speeds)[0]))


@_differentiated
def solver(tf, a, b):
    """An iterative solver: conjugate gradients in float64, with products of one column."""

    def step(x, residual, direction, size):
        image = tf.matmul(a, tf.matmul(a, direction), transpose_a=True) + direction
        length = size / tf.reduce_sum(direction * image)
        residual -= length * image
        next_size = tf.reduce_sum(residual * residual)
        return x + length * direction, residual, residual + next_size / size * direction, next_size

    first = tf.zeros_like(b), b, b, tf.reduce_sum(b * b)
    return tf.reduce_sum(tf.square(_repeat(tf, SOLVER_STEPS, step, *first)[0]))


@_differentiated
def transport(tf, sources, targets):
    """An iterative solver: Sinkhorn's, with reductions over each axis in turn."""
    costs = tf.reduce_sum(tf.square(sources[:, None, :] - targets[None, :, :]), 2)

    def step(f, g):
        f = -tf.reduce_logsumexp(g[None, :] - costs, 1)
        return f, -tf.reduce_logsumexp(f[:, None] - costs, 0)

    f, g = _repeat(tf, TRANSPORT_STEPS, step, tf.zeros([300]), tf.zeros([200]))
    return tf.reduce_sum(tf.exp(f[:, None] + g[None, :] - costs) * costs)


@_differentiated
def attention(tf, x, weights, gain):
    """A network layer: normalisation and attention, with transposes and batches of products."""
    batch, length, width = x.shape.as_list()
    centred = x - tf.reduce_mean(x, 2, keepdims=True)
    h = gain * centred * tf.rsqrt(tf.reduce_mean(centred * centred, 2, keepdims=True) + 1e-5)
    h = 0.1 * tf.matmul(tf.reshape(h, [-1, width]), weights)
    q, k, v = tf.unstack(
        tf.transpose(tf.reshape(h, [batch, length, 3, HEADS, -1]), [2, 0, 3, 1, 4])
    )
    mixed = tf.matmul(tf.nn.softmax(0.2 * tf.matmul(q, k, transpose_b=True)), v)
    return tf.reduce_mean(tf.square(x + tf.reshape(tf.transpose(mixed, [0, 2, 1, 3]), tf.shape(x))))


@_differentiated
def convolution(tf, images, filters, depthwise):
    """Network layers: a convolution, pooling, and a depthwise convolution."""
    h = tf.tanh(0.1 * tf.nn.conv2d(images, filters, [1, 1, 1, 1], "SAME"))
    h = tf.nn.max_pool(h, [1, 2, 2, 1], [1, 2, 2, 1], "VALID")
    return tf.reduce_mean(tf.square(tf.nn.depthwise_conv2d(h, depthwise, [1, 1, 1, 1], "SAME")))


@_differentiated
def kalman(tf, readings, moves, sensors, drift, noise):
    """A filter's log-likelihood, with a Cholesky factor and two solves in each step."""
    identity = tf.eye(6)
    moves = 0.8 * identity + 0.05 * moves
    drift, noise = tf.diag(tf.exp(drift)), tf.diag(tf.exp(noise))

    def step(state, reading):
        mean, spread, total = state
        mean, spread = moves @ mean, moves @ tf.matmul(spread, moves, transpose_b=True) + drift
        seen = sensors @ spread
        factor = tf.cholesky(tf.matmul(seen, sensors, transpose_b=True) + noise)
        surprise = tf.matrix_triangular_solve(factor, reading - sensors @ mean)
        gain = tf.matrix_triangular_solve(factor, seen)
        total -= tf.reduce_sum(surprise**2) / 2 + tf.reduce_sum(tf.log(tf.diag_part(factor)))
        mean += tf.matmul(gain, surprise, transpose_a=True)
        return mean, spread - tf.matmul(gain, gain, transpose_a=True), total

    return tf.foldl(step, readings, (tf.zeros([6, 1]), identity, tf.zeros([])))[2]


ALL = [chain_model, wave, orbits, solver, transport, attention, convolution, kalman]
