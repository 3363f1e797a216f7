"""The time of a gradient over NumPy's for the value alone, and the cost of a call."""

import statistics
import sys
import time

import numpy as np

import autodiff as ad
from benchmarks.numpy_programs import PROGRAMS


def least_time(call, seconds=0.3):
    times, end = [], time.perf_counter() + seconds
    while len(times) < 3 or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def check(f, x, slope):
    way, step = np.random.default_rng(1).normal(size=x.shape), 1e-7
    difference = (f(x + step * way) - f(x - step * way)) / (2 * step)
    np.testing.assert_allclose(np.vdot(slope, way), difference, 1e-4)


def share_of(name):
    f, x = PROGRAMS[name]()
    start, gradient = time.perf_counter(), ad.grad(f, backend="native")
    slope, first = gradient(x), time.perf_counter() - start
    check(f, x, slope)
    ours, numpys = least_time(lambda: gradient(x)), least_time(lambda: f(x.copy()))
    told = gradient.explain(x)
    notes = f"{len(told.unstaged)} unstaged, {len(told.fallbacks)} ops outside C"
    print(f"{name:22} {ours * 1e3:8.3f} ms {ours / numpys:7.3f}  first {first:4.1f} s  {notes}")
    return ours / numpys


def overhead():
    point, x = np.ones(3), ad.placeholder(ad.float64, [3])
    compiled = ad.compile([x], ad.gradients(ad.reduce_sum(ad.sin(x)), x)[0], "native")
    traced = ad.grad(lambda y: np.sum(np.sin(y)), backend="native")
    times = [least_time(lambda f=f: f(point)) * 1e6 for f in (traced, compiled)]
    print("A small call takes {:.1f} µs, and {:.1f} µs through compile".format(*times))


if __name__ == "__main__":
    shares = list(map(share_of, sys.argv[1:] or PROGRAMS))
    print(f"Geometric mean: {statistics.geometric_mean(shares):.3f}")
    overhead()
