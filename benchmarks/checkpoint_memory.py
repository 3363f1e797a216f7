"""Peak memory of the gradient of a long loop over a large state, with checkpoints.

python -m benchmarks.checkpoint_memory [--steps 10000] [--size 100000] [--checkpoints 100]
"""

import argparse
import resource
import sys
import time

import numpy as np

import autodiff as tf

RATE = 1e-4


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--steps", type=int, default=10_000)
    parser.add_argument("--size", type=int, default=100_000)
    parser.add_argument("--checkpoints", type=int, default=100)
    options = parser.parse_args()

    # The step is nonlinear, so its gradient needs every state, and it has a closed form.
    x, steps = tf.placeholder(tf.float64, [options.size]), tf.placeholder(tf.int32, [])
    _, y = tf.while_loop(
        lambda i, _: i < steps,
        lambda i, s: (i + 1, s / (1 + RATE * s)),
        (0, x),
        checkpoints=options.checkpoints,
    )
    function = tf.compile([x, steps], [y, *tf.gradients(y, x)], "native")
    start = np.linspace(0, 1, options.size)
    function(start, 1)
    started = time.perf_counter()
    _, gradient = function(start, options.steps)
    seconds = time.perf_counter() - started

    error = np.abs(gradient * (1 + options.steps * RATE * start) ** 2 - 1).max()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    stacked = options.steps * start.nbytes
    print(f"one stack of the states: {stacked / 1e6:,.0f} MB")
    print(f"peak of this process:    {peak / 1e6:,.0f} MB, or 1/{stacked / peak:.0f} of that")
    print(f"time {seconds:.1f} s, largest relative error of the gradient {error:.1e}")


if __name__ == "__main__":
    main()
