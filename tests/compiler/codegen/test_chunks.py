"""The chunks of a `Map` on threads: their own memory, their errors, and Ctrl-C."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import autodiff as tf
from autodiff.compiler.codegen.chunks import count_of_chunks
from autodiff.compiler.intrinsics import COPY
from autodiff.compiler.passes import spreading
from autodiff.compiler.program import Block, Loop, instruction
from tests.compiler.programs import fed, optimized
from tests.compiler.thresholds import lower_thresholds
from tests.samples import numbers

COUNT = 300


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(spreading, "_LEAST_WORK_IN_A_CHUNK", 1)


def in_chunks(feeds, fetches, *arrays):
    function = tf.compile(feeds, fetches, "native")
    assert "TRY(run_chunks(" in function.c_source(*arrays)
    return function


def iterated(step, first, times):
    return tf.while_loop(lambda i, _: i < times, lambda i, y: (i + 1, step(y)), [0, first])[1]


def trips(row):
    return tf.cast(3 + 2 * tf.sin(9 * row[0]), tf.int32)


def stacks_in_lanes(row, w):
    return iterated(lambda y: tf.sin(y[::-1] * w[0]), row, 4)


def stacks_of_any_length(row, w):
    return iterated(lambda y: iterated(lambda z: tf.sin(z * w[1]), y, trips(row)), row, trips(row))


def growing_buffers(row, w):
    longer = tf.sin(tf.cast(tf.range(100 * trips(row)), tf.float64) * row[1])
    return tf.reduce_sum(tf.cumsum(longer) * longer[::-1]) * w[2]


def inner_map(row, w):
    return tf.map_fn(lambda line: iterated(tf.sin, line * row, trips(row)), w)


def factorisation(row, w):
    return tf.linalg.eigvalsh(w @ tf.transpose(w) + tf.diag(row))


BODIES = stacks_in_lanes, stacks_of_any_length, growing_buffers, inner_map, factorisation


def with_slopes(mapping, body, count):
    x, w = tf.placeholder(tf.float64, [count, 3]), tf.placeholder(tf.float64, [3, 3])
    y = mapping(lambda row: body(row, w), x)
    return [x, w], [y, *tf.gradients(y * y, [x, w])]


def in_turn(element, x):
    rows = tf.TensorArray(x.dtype, tf.shape(x)[0])
    return tf.while_loop(
        lambda i, _: i < tf.shape(x)[0],
        lambda i, rows: (i + 1, rows.write(i, element(x[i]))),
        [0, rows],
    )[1].stack()


@pytest.mark.parametrize(
    "is_cut_up", [False, pytest.param(True, marks=pytest.mark.full)], ids=["whole", "cut_up"]
)
@pytest.mark.parametrize("body", BODIES)
def test_chunks_give_what_a_loop_in_turn_gives(body, is_cut_up, monkeypatch):
    if is_cut_up:
        lower_thresholds(monkeypatch, short_functions=True)
    arrays = numbers(COUNT, 3), numbers(3, 3)
    wanted = tf.compile(*with_slopes(in_turn, body, COUNT), "numpy")(*arrays)
    function = in_chunks(*with_slopes(tf.map_fn, body, COUNT), *arrays)
    with ThreadPoolExecutor(2) as callers:
        for results in callers.map(lambda _: function(*arrays), range(6)):
            for got, want in zip(results, wanted, strict=True):
                np.testing.assert_allclose(got, want, 1e-9, 1e-10)


def test_a_count_that_only_the_run_knows_is_shared_out_too():
    x, count = tf.placeholder(tf.float64, [COUNT]), tf.placeholder(tf.int32, [])
    y = tf.map_fn(lambda v: iterated(tf.square, v, 2), x[:count])
    function = in_chunks([x, count], [y, *tf.gradients(y, x)], a := numbers(COUNT), 1)
    for n in (COUNT, 0, 1, 129):
        rows, slopes = function(a, n)
        np.testing.assert_allclose(rows, a[:n] ** 4)
        np.testing.assert_allclose(slopes, 4 * a**3 * (np.arange(COUNT) < n))


def looks_up_after_waiting(places, waits):
    """An element counts up to its wait in twos, and so never ends if that is odd."""

    def element(given):
        count = tf.while_loop(lambda n: tf.not_equal(n, given[1]), lambda n: n + 2, [np.int64(0)])
        return tf.gather(np.array([1.0, 2.0]), given[0] + count - given[1])

    return tf.map_fn(element, (places, waits), tf.float64)


def test_the_first_failure_wins_over_sooner_ones_and_over_an_endless_loop():
    feeds = [tf.placeholder(tf.int64, [COUNT]) for _ in range(2)]
    places, waits = np.zeros((2, COUNT), np.int64)
    function = in_chunks(feeds, looks_up_after_waiting(*feeds), places, waits)
    places[5], waits[5] = 7, 20_000_000
    for later_place, later_wait in ((8, 0), (0, -1)):
        places[6:], waits[6:] = later_place, later_wait
        with pytest.raises(tf.errors.InvalidArgumentError, match="index 7") as caught:
            function(places, waits)
        assert caught.value.message.endswith("  at iteration 5")
    np.testing.assert_array_equal(function(0 * places + 1, 0 * waits), np.full(COUNT, 2.0))


def test_python_is_called_once_for_each_element_that_needs_it_and_in_order():
    seen, x = [], tf.placeholder(tf.float64, [COUNT])

    halved = tf.define_op("TestHalved", lambda v: seen.append(float(v)) or v / 2, infer=lambda v: v)
    y = tf.map_fn(lambda v: tf.cond(v % 70 > 68, lambda: halved(v), lambda: v), x)
    a = np.arange(float(COUNT))
    np.testing.assert_array_equal(in_chunks([x], y, a)(a), np.where(a % 70 > 68, a / 2, a))
    assert seen == [69, 139, 209, 279]


def test_a_list_from_outside_is_read_by_all_chunks_unless_they_would_hold_it():
    k, a = tf.placeholder(tf.int32, [COUNT]), np.arange(COUNT, dtype=np.int32) % 3
    first = tf.TensorArray(tf.int32, 3, clear_after_read=False, element_shape=[])
    ours, theirs = first.unstack(k[:3] + 10), first.unstack(k[:3] + 20)
    read = tf.map_fn(ours.read, k)
    np.testing.assert_array_equal(in_chunks([k], read, a)(a), a + 10)
    held = tf.map_fn(lambda n: tf.cond(n > 0, lambda: ours, lambda: theirs).read(n), k)
    function = tf.compile([k], held, "native")
    assert "TRY(run_chunks(" not in function.c_source(a)
    np.testing.assert_array_equal(function(a), np.where(a > 0, a + 10, 20))


def test_a_loop_that_does_more_to_its_state_than_set_parts_stays_in_turn():
    nodes = optimized(tf.map_fn(tf.sin, fed(COUNT))).block.nodes
    (loop,) = (node for node in nodes if isinstance(node, Loop))
    assert count_of_chunks(loop).constant == 2
    body, (counter, rows) = loop.body, loop.body.results
    reading, copying = (instruction(COPY, [x], loop.origin) for x in (loop.state[1], rows))
    for changed in (
        Block((reading, *body.nodes), body.results),
        Block((*body.nodes, copying), (counter, *copying.outputs)),
    ):
        assert count_of_chunks(replace(loop, blocks=(loop.test, changed))) is None


def output_on_threads(count, script):
    settings = os.environ | {"AUTODIFF_THREADS": str(count)}
    start = "from tests.compiler.codegen.test_chunks import *\n"
    command = [sys.executable, "-c", f"{start}spreading._LEAST_WORK_IN_A_CHUNK = 1\n{script}"]
    root = Path(__file__).parents[3]
    return subprocess.check_output(command, env=settings, cwd=root, timeout=120, text=True)


BITS = """
import hashlib
arrays = numbers(3000, 3), numbers(3, 3)
function = in_chunks(*with_slopes(tf.map_fn, stacks_in_lanes, 3000), *arrays)
for _ in range(5):
    print(hashlib.sha256(b"".join(y.tobytes() for y in function(*arrays))).hexdigest())
"""


def test_rows_and_sums_have_the_same_bits_on_any_number_of_threads():
    digests = [line for count in (1, 40) for line in output_on_threads(count, BITS).split()]
    assert len(digests) == 10 and len(set(digests)) == 1


INTERRUPTED = """
import signal
feeds = [tf.placeholder(tf.int64, [COUNT]) for _ in range(2)]
places, waits = np.zeros((2, COUNT), np.int64)
function = in_chunks(feeds, looks_up_after_waiting(*feeds), places, waits)
function(places, waits)
signal.signal(signal.SIGALRM, signal.default_int_handler)
# All threads loop; then the caller is slow to start, and ends up waiting for a helper.
for first, endless in ((-1, slice(None)), (20_000_000, COUNT // 2)):
    stuck = 0 * waits
    stuck[endless], stuck[0] = -1, first
    signal.setitimer(signal.ITIMER_REAL, 0.2)
    with pytest.raises(KeyboardInterrupt):
        function(places, stuck)
    print(function(places, waits).sum())
"""


def test_ctrl_c_stops_all_threads_and_the_next_run_is_whole():
    assert output_on_threads(3, INTERRUPTED).split() == [f"{COUNT}.0"] * 2
