"""Loops over single numbers, against gradients written by hand in C, which are the floor.

`python -m benchmarks.scalar_loops` builds that C with the library's own compiler and flags.
"""

import ctypes

import numpy as np

import autodiff as tf
from autodiff.compiler.c import cache, units
from benchmarks.cliffs import RANDOM, seconds

BY_HAND = r"""
#include <math.h>
#define EXPORT __attribute__((visibility("default")))

/* p is (floor, weight of the last return, weight of the last variance). */
EXPORT double garch(long n, const double *returns, const double *p, double *slope, double *kept) {
    double variance = 1, loss = 0, back = 0, to[3] = {0};
    for (long t = 0; t < n; t++) {
        double square = returns[t] * returns[t];
        kept[t] = variance;
        loss += log(variance) + square / variance;
        variance = p[0] + p[1] * square + p[2] * variance;
    }
    for (long t = n - 1; t >= 0; t--) {
        double square = returns[t] * returns[t], inverse = 1 / kept[t];
        to[0] += back, to[1] += back * square, to[2] += back * kept[t];
        back = back * p[2] + inverse - square * inverse * inverse;
    }
    for (int k = 0; k < 3; k++) slope[k] = to[k];
    return loss;
}

/* The cheapest alignment of two series. `kept` has room for two tables. */
EXPORT double warping(long n, const double *b, const double *a, double *slope, double *kept) {
    long w = n + 1;
    double *cost = kept, *back = kept + w * w;
    for (long k = 0; k < w * w; k++) cost[k] = k ? 1e9 : 0, back[k] = 0;
    for (long i = 0; i < n; i++)
        for (long j = 0; j < n; j++) {
            double *c = cost + i * w + j, gap = a[i] - b[j], least = c[1] < c[w] ? c[1] : c[w];
            c[w + 1] = gap * gap + (c[0] < least ? c[0] : least);
        }
    back[w * w - 1] = 1;
    for (long i = n - 1; i >= 0; i--) {
        slope[i] = 0;
        for (long j = n - 1; j >= 0; j--) {
            double *c = cost + i * w + j, *g = back + i * w + j;
            long from = c[1] < c[w] ? 1 : w;
            slope[i] += 2 * (a[i] - b[j]) * g[w + 1];
            g[c[0] < c[from] ? 0 : from] += g[w + 1];
        }
    }
    return cost[w * w - 1];
}
"""


def garch(returns, p):
    def step(t, variance, loss):
        square = returns[t] * returns[t]
        return (
            t + 1,
            p[0] + p[1] * square + p[2] * variance,
            loss + (tf.log(variance) + square / variance),
        )

    start = 0, np.float64(1), np.float64(0)
    return tf.while_loop(lambda t, *_: t < returns.shape[0].value, step, start)[2]


def warping(b, a):
    n = a.shape[0].value

    def row(i, cost):
        def cell(j, cost):
            least = tf.minimum(cost[i, j], tf.minimum(cost[i, j + 1], cost[i + 1, j]))
            own = tf.square(a[i] - b[j]) + least
            return j + 1, tf.tensor_scatter_nd_update(cost, [[i + 1, j + 1]], [own])

        return i + 1, tf.while_loop(lambda j, _: j < n, cell, (0, cost))[1]

    first = np.full((n + 1, n + 1), 1e9)
    first[0, 0] = 0
    return tf.while_loop(lambda i, _: i < n, row, (0, first))[1][n, n]


CASES = {
    garch: (RANDOM.normal(size=20_000), np.array([0.1, 0.1, 0.8])),
    warping: (RANDOM.normal(size=200), RANDOM.normal(size=200)),
}


def by_hand(library, name, data, x):
    function, kept = (
        getattr(library, name),
        np.empty(2 * (len(data) + 1) ** 2 if len(x) > 3 else len(data)),
    )
    function.restype = ctypes.c_double
    slope = np.empty_like(x)
    arguments = (
        ctypes.c_long(len(data)),
        *(ctypes.c_void_p(y.ctypes.data) for y in (data, x, slope, kept)),
    )
    return lambda kept=kept: (function(*arguments), slope)


def compiled(build, *arrays):
    feeds = [tf.placeholder(tf.float64, x.shape) for x in arrays]
    y = build(*feeds)
    function = tf.compile(feeds, [y, *tf.gradients(y, feeds[1])], "native")
    return lambda: function(*arrays)


def main():
    library = cache.load([units.Part(BY_HAND)])
    print(f"{'loop':10}{'ours, ms':>10}{'by hand, ms':>13}{'ratio':>8}")
    for build, arrays in CASES.items():
        calls = compiled(build, *arrays), by_hand(library, build.__name__, *arrays)
        for got, want in zip(*(call() for call in calls), strict=True):
            np.testing.assert_allclose(got, want, 1e-9, 1e-9)
        ours, floor = map(seconds, calls)
        print(f"{build.__name__:10}{1e3 * ours:10.3f}{1e3 * floor:13.3f}{ours / floor:8.2f}")


if __name__ == "__main__":
    main()
