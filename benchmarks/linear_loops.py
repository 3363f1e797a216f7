"""The time of one iteration at three trip counts. In a loop of linear cost it stays level.

python -m benchmarks.linear_loops [--backend numpy]
"""

import argparse
import itertools
import timeit

import numpy as np

import autodiff as tf
from benchmarks.loop_cases import ACCESSES, PLACES, derivative

TRIP_COUNTS = 1_000, 10_000, 100_000


def microseconds_per_iteration(function, count):
    rows = np.random.default_rng(0).uniform(-1, 1, (count, 8))
    function(rows)
    repeats = max(2, 20_000 // count)
    return min(timeit.repeat(lambda: function(rows), number=1, repeat=repeats)) / count * 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--backend", choices=["native", "numpy"], default="native")
    backend = parser.parse_args().backend
    print(f"{'microseconds per iteration':32}", *(f"{n:>9,}" for n in TRIP_COUNTS), "last/first")
    for access, place, order in itertools.product(ACCESSES, PLACES, (1, 2)):
        with tf.Graph().as_default():
            xs = tf.placeholder(tf.float64, [None, 8])
            function = tf.compile([xs], derivative(xs, access, place, order), backend)
        times = [microseconds_per_iteration(function, count) for count in TRIP_COUNTS]
        label = f"{access}, {place}, order {order}"
        print(
            f"{label:32}",
            *(f"{t:9.3f}" for t in times),
            f"{times[-1] / times[0]:10.2f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
