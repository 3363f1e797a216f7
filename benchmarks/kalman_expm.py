"""A Kalman filter whose readings come at uneven times, so that each step takes an `expm`.

    python -m benchmarks.kalman_expm [states ...]

It times the log-likelihood and its gradient beside JAX's, in float64. A time is the least of many,
in alternate calls. The exit status is 1 if the results disagree.
"""

import sys
import timeit
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

import autodiff as tf

STEPS, SENSORS = 500, 2


def inputs(states):
    rng = np.random.default_rng(0)
    rates = rng.normal(size=(states, states)) / (2 * states**0.5) - np.eye(states)
    parameters = [rates, rng.normal(size=(SENSORS, states)), rng.normal(size=states)]
    return [rng.uniform(0.05, 0.5, STEPS), rng.normal(size=(STEPS, SENSORS, 1)), *parameters]


def ours(gaps, readings, rates, sensors, drift):
    def step(state, given):
        (mean, spread, total), (gap, reading) = state, given
        move = tf.linalg.expm(gap * rates)
        mean = move @ mean
        spread = move @ tf.matmul(spread, move, transpose_b=True) + gap * tf.diag(tf.exp(drift))
        seen = sensors @ spread
        factor = tf.cholesky(tf.matmul(seen, sensors, transpose_b=True) + np.eye(SENSORS))
        surprise = tf.matrix_triangular_solve(factor, reading - sensors @ mean)
        gain = tf.matrix_triangular_solve(factor, seen)
        total -= tf.reduce_sum(surprise**2) / 2 + tf.reduce_sum(tf.log(tf.diag_part(factor)))
        mean += tf.matmul(gain, surprise, transpose_a=True)
        return mean, spread - tf.matmul(gain, gain, transpose_a=True), total

    states = drift.shape[0].value
    first = np.zeros((states, 1)), np.eye(states), np.float64(0)
    return tf.foldl(step, (gaps, readings), first)[2]


def with_jax(gaps, readings, rates, sensors, drift):
    def step(state, given):
        (mean, spread, total), (gap, reading) = state, given
        move = jax.scipy.linalg.expm(gap * rates)
        mean, spread = move @ mean, move @ (spread @ move.T) + gap * jnp.diag(jnp.exp(drift))
        seen = sensors @ spread
        factor = jnp.linalg.cholesky(seen @ sensors.T + np.eye(SENSORS))
        surprise = jax.scipy.linalg.solve_triangular(factor, reading - sensors @ mean, lower=True)
        gain = jax.scipy.linalg.solve_triangular(factor, seen, lower=True)
        total -= jnp.sum(surprise**2) / 2 + jnp.sum(jnp.log(jnp.diag(factor)))
        return (mean + gain.T @ surprise, spread - gain.T @ gain, total), None

    first = np.zeros((len(drift), 1)), np.eye(len(drift)), 0.0
    return jax.lax.scan(step, first, (gaps, readings))[0][2]


def calls(arrays):
    with tf.Graph().as_default():
        given = [tf.placeholder(tf.float64, array.shape) for array in arrays]
        y = ours(*given)
        function = tf.compile(given, [y, *tf.gradients(y, given[2:])], "native")
    twin = jax.jit(jax.value_and_grad(with_jax, (2, 3, 4)))
    return partial(function, *arrays), lambda: list(map(np.asarray, jax.tree.leaves(twin(*arrays))))


def main():
    jax.config.update("jax_enable_x64", True)
    print(f"{'states':>6}{'ours, ms':>12}{'JAX, ms':>12}{'ratio':>8}")
    agree = True
    for states in map(int, sys.argv[1:] or (2, 6, 16)):
        both = calls(inputs(states))
        agree &= all(map(np.allclose, *(call() for call in both)))
        own, peer = np.min([[timeit.timeit(f, number=1) for f in both] for _ in range(15)], 0)
        print(f"{states:6}{1e3 * own:12.2f}{1e3 * peer:12.2f}{own / peer:8.2f}")
    return 0 if agree else 1


if __name__ == "__main__":
    sys.exit(main())
