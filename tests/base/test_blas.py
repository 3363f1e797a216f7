"""BLAS runs on our threads, so no count of threads changes a result."""

import subprocess
import sys

import numpy as np
import pytest
import threadpoolctl

import autodiff as tf
from autodiff.base import blas
from autodiff.loops.kernels import products


def blas_threads():
    return {
        pool["num_threads"]
        for pool in threadpoolctl.threadpool_info()
        if pool["user_api"] == "blas"
    }


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((301, 9), (9, 259)),
        ((1100, 70), (70, 1)),
        ((5, 130, 7), (7, 140)),
        ((3, 1, 20, 7), (5, 7, 30)),
        ((4, 900), (900, 4)),
    ],
)
def test_tiles_cover_the_product_exactly(monkeypatch, left, right):
    monkeypatch.setattr(blas, "_LEAST_WORK_IN_A_TILE", 1000)
    a, b = (np.random.default_rng(0).integers(-9, 9, shape) for shape in (left, right))
    product = blas.matmul(a.astype("f"), np.asfortranarray(b, "f"))
    np.testing.assert_array_equal(product, (a @ b).astype("f"), strict=True)


def test_no_count_of_threads_changes_a_bit(backend, monkeypatch):
    monkeypatch.setattr(products, "_LEAST_WORK_FOR_BLAS", 1 << 24)
    x = tf.placeholder(tf.float64, [333, 777])
    gram = tf.matmul(x + 1, x, transpose_b=True)
    long = tf.reshape(x, [1, -1])
    results = [gram, tf.matrix_inverse(gram), tf.matmul(long, long, transpose_b=True)]
    f, values = tf.compile([x], results, backend), np.random.default_rng(0).normal(size=(333, 777))
    found = set()
    for count in (1, 3):
        monkeypatch.setenv("AUTODIFF_THREADS", str(count))
        with threadpoolctl.threadpool_limits(count):
            found.add(b"".join(result.tobytes() for result in f(values)))
    assert len(found) == 1
    np.testing.assert_allclose(f(values)[0], np.einsum("ik,jk", values + 1, values), atol=1e-10)


@pytest.mark.parametrize(("ours", "limit", "count"), [("1", 2, 1), ("3", 1, 3), ("", 1, 1)])
def test_a_large_product_has_our_count_of_threads(backend, monkeypatch, ours, limit, count):
    seen = []
    monkeypatch.setattr(products, "_LEAST_WORK_FOR_BLAS", 1)
    monkeypatch.setattr(blas, "share_out", lambda tasks, n: seen.append((n, blas_threads())))
    monkeypatch.setenv("AUTODIFF_THREADS", ours)
    x = tf.placeholder(tf.float32, [512, 512])
    with threadpoolctl.threadpool_limits(limit):
        tf.compile([x], x @ x, backend)(np.ones((512, 512)))
    assert seen == [(count, {1})]


def test_a_users_function_has_blas_as_it_was_and_so_has_the_end_of_a_failed_run(session):
    seen, x = [], tf.placeholder(tf.float32, [64, 64])
    failing = tf.py_func(lambda _: seen.append(blas_threads()) or 1 / 0, [x @ x], [])
    with threadpoolctl.threadpool_limits(2):
        with pytest.raises(tf.errors.UnknownError):
            session.run(failing, {x: np.ones((64, 64))})
        assert [*seen, blas_threads()] == [{2}, {2}]


def test_the_source_of_a_large_product_still_needs_only_numpy():
    x, module = tf.placeholder(tf.float32, [None, None]), {}
    exec(tf.compile([x], x @ x).source, module)
    assert module["run"](np.full((1, 1), 3, "f")) == [[[9]]]


FIRST_RUN = """
import sys, numpy as np, threadpoolctl, autodiff as tf
def spy(frame, event, _):
    if event == "return" and frame.f_code.co_name == "substituted_by_blas":
        print(*{pool["num_threads"] for pool in threadpoolctl.threadpool_info()})
x = tf.placeholder(tf.float64, [500, 500])
f = tf.compile([x], tf.matrix_triangular_solve(x, x), "numpy")
sys.setprofile(spy)
f(np.eye(500))
"""


@pytest.mark.full
def test_scipys_blas_is_held_in_the_run_that_loads_it():
    assert subprocess.check_output([sys.executable, "-c", FIRST_RUN]).split() == [b"1"]
