"""The losses of `varied_workloads.py`, as a user of JAX would write them."""

import jax
import jax.numpy as jnp
from jax.nn import logsumexp
from jax.scipy.linalg import solve_triangular

from benchmarks import varied_workloads as sizes


def _repeat(count, step, *state):
    return jax.lax.scan(lambda state, _: (step(*state), None), state, length=count)[0]


def chain_model(scores, moves):
    def step(totals, score):
        return score + logsumexp(totals[:, :, None] + moves, 1), None

    return logsumexp(jax.lax.scan(step, scores[0], scores[1:])[0], 1).mean()


def wave(start, medium):
    speed = 0.2 * jax.nn.sigmoid(medium)

    def step(before, u):
        bend = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1]
        return u, 2 * u - before + jnp.pad(speed * bend, 1)

    return jnp.mean(_repeat(sizes.WAVE_STEPS, step, start, start)[1] ** 2)


def orbits(places, speeds, masses):
    def step(x, v):
        apart = x[None, :, :] - x[:, None, :]
        pull = jax.lax.rsqrt(jnp.sum(apart * apart, 2) + 0.5) ** 3 * jnp.exp(0.1 * masses)
        v += 0.01 * jnp.sum(apart * pull[:, :, None], 1)
        return x + 0.01 * v, v

    return jnp.mean(_repeat(sizes.ORBIT_STEPS, step, places, speeds)[0] ** 2)


def solver(a, b):
    def step(x, residual, direction, size):
        image = a.T @ (a @ direction) + direction
        length = size / jnp.sum(direction * image)
        residual -= length * image
        next_size = jnp.sum(residual * residual)
        return x + length * direction, residual, residual + next_size / size * direction, next_size

    first = jnp.zeros_like(b), b, b, jnp.sum(b * b)
    return jnp.sum(_repeat(sizes.SOLVER_STEPS, step, *first)[0] ** 2)


def transport(sources, targets):
    costs = jnp.sum((sources[:, None, :] - targets[None, :, :]) ** 2, 2)

    def step(f, g):
        f = -logsumexp(g[None, :] - costs, 1)
        return f, -logsumexp(f[:, None] - costs, 0)

    f, g = _repeat(sizes.TRANSPORT_STEPS, step, jnp.zeros(300), jnp.zeros(200))
    return jnp.sum(jnp.exp(f[:, None] + g[None, :] - costs) * costs)


def attention(x, weights, gain):
    batch, length, _ = x.shape
    centred = x - x.mean(2, keepdims=True)
    h = gain * centred * jax.lax.rsqrt(jnp.mean(centred * centred, 2, keepdims=True) + 1e-5)
    q, k, v = (
        (0.1 * (h @ weights)).reshape(batch, length, 3, sizes.HEADS, -1).transpose(2, 0, 3, 1, 4)
    )
    mixed = jax.nn.softmax(0.2 * (q @ k.mT)) @ v
    return jnp.mean((x + mixed.transpose(0, 2, 1, 3).reshape(x.shape)) ** 2)


def convolution(images, filters, depthwise):
    def convolved(x, kernel, groups):
        layout = "NHWC", "HWIO", "NHWC"
        return jax.lax.conv_general_dilated(x, kernel, (1, 1), "SAME", None, None, layout, groups)

    h = jnp.tanh(0.1 * convolved(images, filters, 1))
    h = jax.lax.reduce_window(h, -jnp.inf, jax.lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")
    return jnp.mean(convolved(h, depthwise.reshape(3, 3, 1, -1), h.shape[3]) ** 2)


def kalman(readings, moves, sensors, drift, noise):
    identity = jnp.eye(6)
    moves = 0.8 * identity + 0.05 * moves
    drift, noise = jnp.diag(jnp.exp(drift)), jnp.diag(jnp.exp(noise))

    def step(state, reading):
        mean, spread, total = state
        mean, spread = moves @ mean, moves @ (spread @ moves.T) + drift
        seen = sensors @ spread
        factor = jnp.linalg.cholesky(seen @ sensors.T + noise)
        surprise = solve_triangular(factor, reading - sensors @ mean, lower=True)
        gain = solve_triangular(factor, seen, lower=True)
        total -= jnp.sum(surprise**2) / 2 + jnp.sum(jnp.log(jnp.diag(factor)))
        return (mean + gain.T @ surprise, spread - gain.T @ gain, total), None

    return jax.lax.scan(step, (jnp.zeros((6, 1)), identity, 0.0), readings)[0][2]


def compiled(name):
    jax.config.update("jax_enable_x64", name == "solver")
    every_input = tuple(range(len(sizes.inputs(name))))
    return jax.jit(jax.value_and_grad(globals()[name], every_input))
