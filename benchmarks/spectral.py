"""Three problems in complex numbers, beside JAX and PyTorch, in double precision.

    python -m benchmarks.spectral [burgers] [phase_retrieval] [pulse]

Each is written once, over a few functions that every library has, and timed for its value and
gradient. A time is the least of many, in alternate calls. The exit status is 1 if results disagree.
"""

import sys
import timeit
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import torch

import autodiff as tf

jax.config.update("jax_enable_x64", True)


class Library(NamedTuple):
    math: object
    fourier: object
    fft2: Callable
    expm: Callable
    constant: Callable
    complex: Callable
    fold: Callable
    """`(step, items, state)`, for `step(state, item)`."""


def python_fold(step, items, state):
    for item in items:
        state = step(state, item)
    return state


OURS = Library(
    tf,
    tf.signal,
    tf.signal.fft2d,
    tf.linalg.expm,
    tf.constant,
    lambda x: tf.cast(x, tf.complex128),
    tf.foldl,
)
JAX = Library(
    jnp,
    jnp.fft,
    jnp.fft.fft2,
    jax.scipy.linalg.expm,
    jnp.asarray,
    lambda x: x,
    lambda step, items, state: jax.lax.scan(lambda s, x: (step(s, x), None), state, items)[0],
)
TORCH = Library(
    torch,
    torch.fft,
    torch.fft.fft2,
    torch.linalg.matrix_exp,
    torch.tensor,
    lambda x: x.to(torch.complex128),
    python_fold,
)


def total(library, x):
    return tf.reduce_sum(x) if library is OURS else x.sum()


def burgers(library, points=256, steps=200):
    """Viscous Burgers by the midpoint rule, with the viscosity in an integrating factor. The loss
    is the distance of the last state from a target, and the point is the first state."""
    x, k, dt = np.arange(points) * 2 * np.pi / points, np.arange(points // 2 + 1), 2e-3
    decay = library.constant(np.exp(-0.02 * k**2 * dt / 2) + 0j)
    advection = library.constant(-0.5j * k * dt * (k < points // 3))
    target, numbers = library.constant(np.sin(x - 0.3)), library.constant(np.arange(steps))
    rfft, irfft = library.fourier.rfft, library.fourier.irfft

    def change(spectrum):
        return advection * rfft(irfft(spectrum) ** 2)

    def step(spectrum, _):
        middle = decay * (spectrum + 0.5 * change(spectrum))
        return decay * (decay * spectrum + change(middle))

    def loss(first):
        return total(library, (irfft(library.fold(step, numbers, rfft(first))) - target) ** 2)

    return loss, np.sin(x) + 0.3 * np.cos(2 * x)


def phase_retrieval(library, side=512):
    """The phase of a field of known amplitude, from the magnitudes of its far field."""
    generator = np.random.default_rng(0)
    aperture = generator.uniform(0.5, 1, (side, side))
    truth, guess = generator.uniform(-1, 1, (2, side, side))
    measured = library.constant(np.abs(np.fft.fft2(aperture * np.exp(1j * truth))))
    amplitude = library.constant(aperture)

    def loss(phase):
        field = library.complex(amplitude) * library.math.exp(1j * library.complex(phase))
        return total(library, (abs(library.fft2(field)) - measured) ** 2)

    return loss, guess


def pulse(library, steps=200):
    """The infidelity of a controlled NOT, made by four controls on two coupled qubits. All the
    exponentials are taken in one batch, which is quickest for the peers."""
    one, x, y, z = np.eye(2), np.eye(2)[::-1], np.array([[0, -1j], [1j, 0]]), np.diag([1, -1])
    terms = np.array([np.kron(a, b) for a, b in [(x, one), (y, one), (one, x), (one, y)]])
    drift, controls = library.constant(np.kron(z, z) + 0j), library.constant(terms.reshape(4, 16))
    start, gate = (
        library.constant(np.eye(4)[order] + 0j) for order in ([0, 1, 2, 3], [0, 1, 3, 2])
    )

    def loss(amplitudes):
        driven = library.math.reshape(library.complex(amplitudes) @ controls, (steps, 4, 4))
        moves = library.expm(-0.02j * (drift + driven))
        whole = library.fold(lambda so_far, move: move @ so_far, moves, start)
        return 1 - abs(total(library, gate * whole)) ** 2 / 16

    return loss, np.random.default_rng(0).normal(size=(steps, 4))


def with_ours(problem):
    with tf.Graph().as_default():
        loss_of, point = problem(OURS)
        x = tf.placeholder(tf.float64, point.shape)
        loss = loss_of(x)
        function = tf.compile([x], [loss, *tf.gradients(loss, x)], backend="native")
    assert function.explain(point).fallbacks == [], function.explain(point)
    return lambda: function(point)


def with_jax(problem):
    loss_of, point = problem(JAX)
    function, x = jax.jit(jax.value_and_grad(loss_of)), jnp.asarray(point)
    return lambda: [np.asarray(y) for y in function(x)]


def with_torch(problem):
    loss_of, point = problem(TORCH)
    x = torch.tensor(point, requires_grad=True)

    def call():
        loss = loss_of(x)
        return loss.detach().numpy(), torch.autograd.grad(loss, x)[0].numpy()

    return call


def race(problem):
    calls = {"ours": with_ours(problem), "JAX": with_jax(problem), "PyTorch": with_torch(problem)}
    ours, *others = (call() for call in calls.values())
    pairs = (pair for theirs in others for pair in zip(ours, theirs, strict=True))
    agrees = all(np.allclose(a, b, 1e-8, 1e-9 * np.abs(b).max()) for a, b in pairs)
    rounds = [
        [min(timeit.repeat(f, number=1, repeat=10)) for f in calls.values()] for _ in range(8)
    ]
    own, *peers = times = np.min(rounds, 0)
    shown = ", ".join(f"{name} {1e3 * t:.3g} ms" for name, t in zip(calls, times, strict=True))
    print(f"{problem.__name__}: {shown}; the better peer over us {min(peers) / own:.2f}")
    return agrees


def main(names):
    problems = {problem.__name__: problem for problem in (burgers, phase_retrieval, pulse)}
    agreements = [race(problems[name]) for name in names or problems]
    return 0 if all(agreements) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
