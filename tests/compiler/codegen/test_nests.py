"""Fusion, vectors, tiles, tasks and matrix kernels give NumPy's results for all sorts of shapes."""

import math
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import autodiff as tf
from autodiff.base import processor
from autodiff.compiler.codegen import arranging, scheduling
from autodiff.loops.kernels import products as product_kernels
from tests.compiler.array_programs import ArrayProgram

SEEDS = [*range(9), *(pytest.param(seed, marks=pytest.mark.full) for seed in range(9, 90))]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_array_program_gives_numpys_results(seed, monkeypatch):
    monkeypatch.setattr(processor, "VECTOR_BYTES", [16, 32, 64][seed % 3])
    monkeypatch.setattr(processor, "VECTOR_REGISTERS", [32, 16, 32][seed % 3])
    if seed % 5 < 3:  # Small arrays are then cut up as large ones are.
        monkeypatch.setattr(scheduling, "_LEAST_WORK_FOR_THREADS", 100)
        monkeypatch.setattr(scheduling, "_LEAST_WORK_IN_A_TASK", 20)
        monkeypatch.setattr(product_kernels, "_LEAST_WORK_FOR_THREADS", 100)
        monkeypatch.setattr(product_kernels, "_LEAST_DEPTH_IN_A_TASK", 7)
    if seed % 2:  # The loops of one nest then land in different functions.
        monkeypatch.setattr(arranging, "_LONGEST_FUNCTION", 8)
    program = ArrayProgram(seed)
    function = tf.compile(program.feeds, [tensor for tensor, _ in program.results], "native")
    for got, (_, want) in zip(function(*program.arrays), program.results, strict=True):
        np.testing.assert_array_equal(got, want, strict=True)


@pytest.mark.skipif(not shutil.which("clang"), reason="It needs clang.")
def test_clang_builds_kernels_tasks_and_stacks(monkeypatch):
    monkeypatch.setenv("CC", "clang")
    x = tf.placeholder(tf.float64, [64, 64])
    y = tf.reduce_sum(tf.foldl(lambda h, _: tf.matmul(h, x) / 64, tf.range(2), x))
    (slope,) = tf.compile([x], tf.gradients(y, x), "native")(np.full((64, 64), 2.0))
    assert (slope == 3 * 2**2).all()


@pytest.mark.parametrize("uses_blas", [False, True])
def test_products_of_every_orientation_are_numpys(uses_blas, monkeypatch):
    if uses_blas:
        monkeypatch.setattr(product_kernels, "_LEAST_WORK_FOR_BLAS", 1)
        monkeypatch.setattr(product_kernels, "_LEAST_SIDE_FOR_BLAS", 2)
    generator = np.random.default_rng(0)
    a, b = (generator.integers(-3, 4, shape).astype("f") for shape in [(2, 600, 600), (600, 600)])
    x, y = (tf.placeholder(tf.float32, array.shape) for array in (a, b))
    products, expected = [], []
    for rows, depth, columns in [(50, 600, 43), (7, 300, 592)]:
        for flip_a, flip_b in [(False, False), (False, True), (True, False), (True, True)]:
            left = np.s_[:, :depth, :rows] if flip_a else np.s_[:, :rows, :depth]
            right = np.s_[:columns, :depth] if flip_b else np.s_[:depth, :columns]
            products.append(tf.matmul(x[left], y[right], flip_a, flip_b))
            expected.append(
                (a[left].mT if flip_a else a[left]) @ (b[right].T if flip_b else b[right])
            )
    function = tf.compile([x, y], products, "native")
    assert bool(function.explain(a, b).fallbacks) == uses_blas
    for got, want in zip(function(a, b), expected, strict=True):
        np.testing.assert_array_equal(got, want)


def test_the_tasks_for_each_large_row_know_which_row_it_is():
    values = np.arange(3.0 * 40_000).reshape(3, -1)
    x = tf.placeholder(tf.float64, values.shape)
    rows = tf.TensorArray(tf.float64, 3).unstack(x).stack()
    added = tf.tensor_scatter_nd_add(x, [[2], [0]], x[:2])
    got = tf.compile([x], [rows, added], "native")(values)
    np.testing.assert_array_equal(got, [values, values + values[[1, 0, 0]] * [[1], [0], [1]]])


def test_a_nan_reaches_the_maximum_from_any_lane_or_remainder():
    values = np.where(np.eye(75), np.nan, 1).astype(np.float32)
    x = tf.placeholder(tf.float32, values.shape)
    extremes = [reduce(x, axis) for reduce in (tf.reduce_max, tf.reduce_min) for axis in (0, 1)]
    assert np.isnan(tf.compile([x], extremes, "native")(values)).all()


def test_a_long_float64_sum_is_within_a_few_roundings_and_keeps_infinity():
    values = np.full(5_000_000, 0.1)
    x = tf.placeholder(tf.float64, values.shape)
    total = tf.compile([x], tf.reduce_sum(x), "native")
    assert total(values) == pytest.approx(math.fsum(values), rel=1e-15, abs=0)
    values[123_456] = np.inf
    assert total(values) == np.inf


def test_four_threads_call_one_function_and_keep_every_result():
    x = tf.placeholder(tf.float64, [200, 200])
    y = tf.reduce_sum(tf.foldl(lambda h, _: tf.matmul(h, x) / 200, tf.range(3), x))
    function = tf.compile([x], [y, *tf.gradients(y, x)], "native")
    with ThreadPoolExecutor(4) as threads:
        results = list(threads.map(lambda k: function(np.full((200, 200), float(k))), range(60)))
    for k, (value, slope) in enumerate(results):
        assert value == 200 * 200 * k**4
        np.testing.assert_allclose(slope, np.full((200, 200), 4 * k**3), rtol=1e-12)


SCRIPT = """
import hashlib, os, numpy as np, autodiff as tf
x = tf.placeholder(tf.float32, [3000, 70])
h = tf.tanh(x)
f = tf.compile([x], [tf.reduce_sum(h), tf.reduce_sum(h, 0), tf.matmul(h, x, True)], "native")
values = np.random.default_rng(0).standard_normal((3000, 70), np.float32)
assert "run_tasks(frame, shared, region" in f.c_source(values)
def show():
    print(hashlib.sha256(b"".join(y.tobytes() for y in f(values))).hexdigest(), flush=True)
show()
if os.fork():
    os.wait()
show()
"""


def test_results_are_the_same_bits_on_any_number_of_threads_and_after_a_fork():
    digests = [
        line
        for count in ("1", "5")
        for line in subprocess.check_output(
            [sys.executable, "-c", SCRIPT],
            env=os.environ | {"AUTODIFF_THREADS": count},
            timeout=120,
        ).split()
    ]
    assert len(digests) == 6 and len(set(digests)) == 1


@pytest.mark.parametrize("dtype", [np.int8, np.float32, np.float64])
def test_large_transposes_of_ragged_sizes_are_numpys(dtype):
    values = np.random.default_rng(0).integers(-9, 9, (2, 301, 277)).astype(dtype)
    x = tf.placeholder(dtype, values.shape)
    fetches = [tf.transpose(x, [0, 2, 1]), tf.transpose(x[1, ::-1, 3:]) + x[0, :274, :1]]
    expected = [values.mT, values[1, ::-1, 3:].T + values[0, :274, :1]]
    for got, want in zip(tf.compile([x], fetches, "native")(values), expected, strict=True):
        np.testing.assert_array_equal(got, want, strict=True)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_an_index_that_comes_from_a_comparison_reads_the_right_element(dtype):
    values = np.random.default_rng(0).normal(size=(64, 2)).astype(dtype)
    table = np.array([-0.5, 0.5], dtype)
    x, edges = tf.placeholder(dtype, values.shape), tf.placeholder(dtype, [2])
    flags, want = tf.cast(x > 0, tf.int32), table[(values > 0).astype(int)]
    fetches = [
        tf.searchsorted(edges, tf.reshape(x, [-1])),
        tf.gather(edges, flags),
        tf.gather_nd(edges, tf.cast(x[..., None] > 0, tf.int64)),
        tf.map_fn(lambda v: edges[tf.cast(v > 0, tf.int32)], x[:, 0]),
    ]
    expected = [np.searchsorted(table, values.ravel()), want, want, want[:, 0]]
    results = tf.compile([x, edges], fetches, "native")(values, table)
    for got, wanted in zip(results, expected, strict=True):
        np.testing.assert_array_equal(got, wanted)


@pytest.mark.parametrize("width", [9, 11, 40])
def test_the_index_of_a_gathered_row_is_loaded_outside_the_loop_along_the_row(width):
    table, rows = tf.placeholder(tf.float32, [5, width]), tf.placeholder(tf.int32, [7])
    picked = tf.gather(table, rows)
    sums = [tf.reduce_sum(picked, 1), tf.unsorted_segment_sum(tf.gather(table, 4 - rows), rows, 5)]
    function = tf.compile([table, rows], sums, "native")
    numbers, places = np.arange(5.0 * width).reshape(5, width), np.array([4, 0, 0, 2, 3, 1, 4])
    by_row, by_segment = function(numbers, places)
    assert np.array_equal(by_row, numbers[places].sum(1))
    assert np.array_equal(by_segment, numbers[::-1] * np.bincount(places)[:, None])
    loops = re.findall(r"(?:VECTOR|INDEPENDENT)\n[^}]*", function.c_source(numbers, places))
    assert loops and not any(re.search(r"int64_t v\d+ = b\d+\[", loop) for loop in loops)


def test_padding_a_large_array_fills_each_border(session):
    numbers, widths = np.arange(2400.0).reshape(4, 20, 30), [[1, 0], [2, 3], [0, 1]]
    x = tf.placeholder(tf.float64, numbers.shape)
    padded = session.run(tf.pad(x, widths, constant_values=-1), {x: numbers})
    assert np.array_equal(padded, np.pad(numbers, widths, constant_values=-1))


def test_large_values_that_are_computed_on_their_stacks_give_the_gradient(session):
    x = tf.placeholder(tf.float64, [700])

    def turn(i, y):
        return i + 1, tf.exp(tf.concat([y[-1:], y[:-1]], 0) / 3) * tf.cos(x)

    y = tf.while_loop(lambda i, _: i < 5, turn, (0, x))[1]
    at = want = np.linspace(-1, 1, 700)
    slope = np.eye(700)
    for _ in range(5):
        raised = np.exp(np.roll(want, 1) / 3)
        want = raised * np.cos(at)
        slope = (want / 3)[:, None] * np.roll(slope, 1, 0) - np.diag(raised * np.sin(at))
    got = session.run([y, *tf.gradients(y, x)], {x: at})
    np.testing.assert_allclose(got, [want, slope.sum(0)], rtol=1e-12, atol=1e-14)
