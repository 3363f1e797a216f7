"""The value and gradient of a loss over many independent pendulums, through `vmap`, beside JAX's.

    python -m benchmarks.mapped_pendulums [--count 100000] [--steps 500] [--engines autodiff,jax]

The gradient is by the first angles and by a parameter that all share, in float64. The state is
written both as two scalars and as a vector. Each engine and form gets a process of its own. A time
is the least of the calls that fit in two seconds, and memory is the peak above the imports. The
exit status is 1 if the results disagree.
"""

import argparse
import importlib
import multiprocessing
import os
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from benchmarks.race import Measurement, peak_megabytes

DT = 0.01


def scalars(xp, repeat, first, gravity):
    def step(angle, speed):
        speed = speed - DT * gravity * xp.sin(angle)
        return angle + DT * speed, speed

    return repeat(step, first, xp.zeros_like(first))[0]


def vector(xp, repeat, first, gravity):
    def step(state):
        speed = state[1] - DT * gravity * xp.sin(state[0])
        return (xp.stack([state[0] + DT * speed, speed]),)

    return repeat(step, xp.stack([first, xp.zeros_like(first)]))[0][0]


def autodiff(form, count, steps):
    import autodiff as tf

    def repeat(step, *state):
        _, *last = tf.while_loop(
            lambda i, *_: i < steps, lambda i, *now: (i + 1, *step(*now)), (0, *state)
        )
        return last

    angles, gravity = tf.placeholder(tf.float64, [count]), tf.placeholder(tf.float64, [])
    loss = tf.reduce_sum(tf.vmap(lambda angle: form(tf, repeat, angle, gravity))(angles) ** 2)
    return tf.compile([angles, gravity], [loss, *tf.gradients(loss, [angles, gravity])], "native")


def jax(form, _, steps):
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)

    def repeat(step, *state):
        return jax.lax.scan(lambda s, _: (step(*s), None), state, length=steps)[0]

    def loss(angles, gravity):
        return jnp.sum(jax.vmap(lambda angle: form(jnp, repeat, angle, gravity))(angles) ** 2)

    both = jax.jit(jax.value_and_grad(loss, (0, 1)))
    return lambda *arrays: list(map(np.asarray, jax.tree.leaves(both(*arrays))))


def measure(engine, form, count, steps):
    importlib.import_module(engine)
    imported, arrays = peak_megabytes(), (np.linspace(-3, 3, count), np.float64(9.8))
    started = time.perf_counter()
    run = {"autodiff": autodiff, "jax": jax}[engine](form, count, steps)
    outputs = run(*arrays)
    first, times = time.perf_counter() - started, []
    while len(times) < 3 or sum(times) < 2:
        started = time.perf_counter()
        run(*arrays)
        times.append(time.perf_counter() - started)
    return Measurement(min(times), first, peak_megabytes() - imported, outputs)


def measure_apart(*arguments):
    fresh = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as cold, ProcessPoolExecutor(1, fresh) as process:
        os.environ["AUTODIFF_CACHE_DIR"] = cold
        return process.submit(measure, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--count", type=int, default=100_000)
    parser.add_argument("--steps", type=int, default=500)
    parser.add_argument("--engines", default="autodiff,jax")
    options = parser.parse_args()

    print(f"{'state':8} {'engine':9} {'ms':>9} {'first, s':>8} {'MB':>6} {'time':>7} {'memory':>7}")
    results = []
    for form in (scalars, vector):
        base = None
        for engine in options.engines.split(","):
            results.append(found := measure_apart(engine, form, options.count, options.steps))
            base = base or found
            print(
                f"{form.__name__:8} {engine:9} {1e3 * found.seconds:9.1f} "
                f"{found.first_seconds:8.2f} {found.megabytes:6.0f} "
                f"{found.seconds / base.seconds:6.2f}x {found.megabytes / base.megabytes:6.1f}x",
                flush=True,
            )
    pairs = (pair for x in results for pair in zip(x.outputs, results[0].outputs, strict=True))
    agree = all(np.allclose(a, b, rtol=1e-9, atol=1e-9) for a, b in pairs)
    print("The results agree." if agree else "The results disagree.")
    return 0 if agree else 1


if __name__ == "__main__":
    sys.exit(main())
