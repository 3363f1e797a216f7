"""Many threads, runs and graphs, too little memory, and Ctrl-C."""

import gc
import signal
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import autodiff as tf

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="It needs /proc and its limits.")


def power_and_slope(exponent):
    x = tf.placeholder(tf.float64, [], name="x")
    y = tf.while_loop(lambda i, _: i < exponent, lambda i, y: (i + 1, y * x), (1, x))[1]
    return x, [y, *tf.gradients(y, x)]


def test_threads_build_and_run_their_own_graphs_at_once(backend):
    def build_and_run(number):
        with tf.Graph().as_default(), tf.variable_scope(f"thread{number}"):
            x, fetches = power_and_slope(exponent := tf.placeholder(tf.int32, []))
            return x.name, tf.Session(backend=backend).run(fetches, {x: 2, exponent: number})

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(3) as threads:
            results = list(threads.map(build_and_run, range(1, 7)))
    finally:
        sys.setswitchinterval(interval)
    assert results == [(f"thread{n}/x:0", [2**n, n * 2 ** (n - 1)]) for n in range(1, 7)]


def test_nothing_keeps_a_dropped_graph_or_its_session_alive(backend):
    def use_a_graph():
        with tf.Graph().as_default() as graph:
            session, (x, fetches) = tf.Session(backend=backend), power_and_slope(3)
            session.run(fetches, {x: 2})
        return [*map(weakref.ref, (graph, session, session._state))]

    references = use_a_graph()
    gc.collect()
    assert [reference() for reference in references] == [None] * 3


PRELUDE = """
import resource, numpy as np, autodiff as tf
def memory(field):
    return int(open("/proc/self/statm").read().split()[field]) * resource.getpagesize()
def product(start, count):
    return tf.while_loop(lambda i, _: i < count, lambda i, y: (i + 1, y * y), (0, start))[1]
"""


def printed(script, backend):
    text = f"{PRELUDE}backend = {backend!r}\n{script}"
    return subprocess.check_output([sys.executable, "-c", text], text=True, timeout=600)


GROWTH = """
import gc
def growth(step, count):
    sizes = []
    for repeats in (count // 10, count):
        for k in range(repeats):
            step(k)
        gc.collect()
        sizes.append(memory(1))
    return sizes[1] - sizes[0]
def build_and_drop(k):
    with tf.Graph().as_default(), tf.Session(backend=backend) as session:
        x = tf.placeholder(tf.float64, [])
        session.run(tf.gradients(x * x, x), {x: k})
x = tf.placeholder(tf.float64, [None])
slope, one = tf.compile([x], tf.gradients(product(x, 1), x), backend), np.ones(1)
print(growth(lambda k: slope(one), 1_000_000), growth(build_and_drop, 10_000))
print(growth(lambda k: slope(np.ones(k)), 5000))
"""


@on_linux
@pytest.mark.full
def test_a_million_runs_thousands_of_graphs_and_changing_shapes_leave_memory_flat(backend):
    assert max(map(int, printed(GROWTH, backend).split())) < 2 << 20


EXHAUSTION = """
x, count = tf.placeholder(tf.float32, []), tf.placeholder(tf.int32, [])
slope = tf.compile([x, count], tf.gradients(product(tf.fill([2**18], x), count), x)[0], backend)
slope(1, 1)
resource.setrlimit(resource.RLIMIT_AS, [memory(0) + (64 << 20)] * 2)
try:
    slope(1, 10**6)
except tf.errors.ResourceExhaustedError as error:
    print("checkpoints=" in error.message)
print(slope(1, 2))
"""


@on_linux
def test_a_stack_that_outgrows_memory_points_to_checkpoints_and_the_process_lives(backend):
    advised, slope = printed(EXHAUSTION, backend).split()
    assert (advised, float(slope)) == ("True", 4 * 2**18)


def test_a_size_that_overflows_is_exhaustion_too(session):
    size = tf.placeholder(tf.int64, [])
    for tensor, value in [
        (tf.fill([2**30] * 3, size), 0),
        (tf.zeros([size] * 3), 2**30),
        (tf.range(size), 2**62),
        (tf.range(size), 2**63 - 1),
    ]:
        with pytest.raises(tf.errors.ResourceExhaustedError):
            session.run(tensor, {size: value})


@pytest.mark.parametrize("kind", ["tasks", "copied lists"])
def test_a_signal_stops_a_native_loop_of_few_and_costly_iterations(kind):
    x, count = tf.placeholder(tf.float32, [1000, 1000]), tf.placeholder(tf.int32, [])
    array, finished = tf.TensorArray(tf.float32, 1000).unstack(x), tf.Variable(0)
    start, step = {
        "tasks": (x, lambda i, y: (i + 1, tf.tanh(y * x))),
        "copied lists": (x[0, 0], lambda i, y: (i + 1, y + array.write(i % 9, x[0]).read(0)[0])),
    }[kind]
    trips, last = tf.while_loop(lambda i, _: i < count, step, (0, start))
    session, ones = tf.Session(backend="native"), np.ones((1000, 1000), np.float32)
    session.run(finished.initializer)
    fetches = last, finished.assign(trips)
    session.run(fetches, {x: ones, count: 1})
    before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.02)
            session.run(fetches, {x: ones, count: 2**31 - 1})
    finally:
        signal.signal(signal.SIGVTALRM, before)
    assert session.run(finished) == 1 and session.run(trips, {x: ones, count: 2}) == 2
