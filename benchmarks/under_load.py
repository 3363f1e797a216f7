"""Time and memory at the sizes where something could grow without bound. It needs Linux.

python -m benchmarks.under_load [WORDS OF A CASE]

Each case runs in a process of its own, from a cold compile cache.
"""

import gc
import os
import resource
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np

import autodiff as tf


def timed(work):
    started = time.perf_counter()
    work()
    return f"{time.perf_counter() - started:.2f} s"


def slope_of(function, backend):
    x = tf.placeholder(tf.float64, [])
    return timed(lambda: tf.Session(backend=backend).run(tf.gradients(function(x), x), {x: 0.5}))


def chain(backend, length):
    def function(y):
        for _ in range(length):
            y = tf.sin(y)
        return y

    return slope_of(function, backend)


def nested_loops(backend, depth):
    def nested(y, depth):
        if not depth:
            return y * y
        return tf.while_loop(
            lambda i, _: i < 1, lambda i, y: (i + 1, nested(y, depth - 1)), (0, y)
        )[1]

    return slope_of(lambda x: nested(x, depth), backend)


def variables(backend, count):
    for k in range(count):
        tf.Variable(np.float32([k, -k]))
    saver, session = tf.train.Saver(), tf.Session(backend=backend)
    with tempfile.TemporaryDirectory() as folder:
        prefix = Path(folder, "model")
        steps = {
            "initialize": lambda: session.run(tf.global_variables_initializer()),
            "save": lambda: saver.save(session, prefix),
            "restore": lambda: saver.restore(session, prefix),
        }
        return ", ".join(f"{name} {timed(step)}" for name, step in steps.items())


def interruption(backend, _):
    count = tf.placeholder(tf.float64, [])
    loop = tf.compile([count], tf.while_loop(lambda y: y < count, tf.cos, [count * 0]), backend)
    loop(0)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    sent = []
    threading.Timer(
        0.5, lambda: (sent.append(time.perf_counter()), os.kill(os.getpid(), signal.SIGINT))
    ).start()
    try:
        loop(2)
    except KeyboardInterrupt:
        return f"{(time.perf_counter() - sent[0]) * 1e3:.1f} ms"


def resident_bytes():
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()


def growth(step, count):
    """Over `count` steps, after a tenth as many have filled the caches."""
    sizes = []
    for steps in range(count // 10), range(count):
        for k in steps:
            step(k)
        sizes.append(resident_bytes())
    files = list(Path(os.environ["AUTODIFF_CACHE_DIR"]).iterdir())
    return f"{(sizes[1] - sizes[0]) / 1e6:+.2f} MB, {len(files)} cached"


def small_gradient(backend):
    x = tf.placeholder(tf.float64, [None])
    y = tf.while_loop(lambda i, _: i < 2, lambda i, y: (i + 1, y * y), (0, x))[1]
    return tf.compile([x], tf.gradients(y, x), backend)


def runs(backend, count):
    slope, one = small_gradient(backend), np.ones(1)
    return growth(lambda _: slope(one), count)


def shapes(backend, count):
    slope = small_gradient(backend)
    return growth(lambda k: slope(np.ones(k)), count)


def graphs(backend, count):
    def build_and_drop(k):
        with tf.Graph().as_default(), tf.Session(backend=backend) as session:
            x = tf.placeholder(tf.float64, [])
            session.run(tf.gradients(x * x, x), {x: k})

    return growth(build_and_drop, count)


CASES = {
    "gradient of a chain of 10,000 ops": (chain, 10_000),
    "gradient of a chain of 100,000 ops": (chain, 100_000),
    "gradient of loops nested 12 deep": (nested_loops, 12),
    "gradient of loops nested 25 deep": (nested_loops, 25),
    "20,000 variables": (variables, 20_000),
    "Ctrl-C in an endless loop": (interruption, None),
    "memory over 1,000,000 runs": (runs, 1_000_000),
    "memory over 10,000 graphs": (graphs, 10_000),
    "memory over 10,000 shapes": (shapes, 10_000),
}


def main(words=""):
    for case in (case for case in CASES if words in case):
        for backend in ("numpy", "native"):
            with tempfile.TemporaryDirectory() as cache:
                command = [sys.executable, "-m", "benchmarks.under_load", case, backend]
                environment = os.environ | {"AUTODIFF_CACHE_DIR": cache}
                figure = subprocess.check_output(command, env=environment, text=True)
            print(f"{case:36} {backend:7} {figure}", end="", flush=True)


if __name__ == "__main__":
    if sys.argv[2:]:
        measure, size = CASES[sys.argv[1]]
        print(measure(sys.argv[2], size))
    else:
        main(*sys.argv[1:])
