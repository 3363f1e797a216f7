"""A large sparse Hessian beside CasADi's, and the memory of forward mode through a loop.

    python -m benchmarks.sparse_and_forward [--size 20000] [--steps 10000] [--state 1000]

Memory is the peak that `tracemalloc` sees in one call, on the `numpy` back end, whose arrays it
can count.
"""

import argparse
import importlib.util
import time
import timeit
import tracemalloc

import numpy as np
import scipy.optimize

import autodiff as tf
from benchmarks.long_programs import buffered

RATE = 1e-4


def casadi_hessian(point):
    """Its seconds to build and for a call, and the matrix."""
    import casadi

    started = time.perf_counter()
    x = casadi.SX.sym("x", len(point))
    y = casadi.sum1(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)
    function = casadi.Function("hessian", [x], [casadi.hessian(y, x)[0]])
    built, call = time.perf_counter() - started, buffered(function)
    return built, min(timeit.repeat(lambda: call(point), number=1)), function(point).sparse()


def sparse_hessian(size):
    x, point = tf.placeholder(tf.float64, [size]), np.linspace(-1, 1, size)
    y = tf.reduce_sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)
    started = time.perf_counter()
    hessian = tf.sparse_hessian(y, x)
    built = time.perf_counter() - started
    functions = [tf.compile([x], z, "native") for z in (hessian.values, *tf.gradients(y, x))]
    seconds, gradient = (min(timeit.repeat(lambda f=f: f(point), number=1)) for f in functions)
    sparsity, v = hessian.sparsity, np.cos(np.arange(size))
    error = sparsity.to_scipy(functions[0](point)) @ v - scipy.optimize.rosen_hess_prod(point, v)
    print(f"Hessian of Rosenbrock's function of {size:,} variables")
    print(f"  {sparsity.pattern.nnz:,} entries, {sparsity.sweeps} sweeps, built in {built:.2f} s")
    print(f"  a call takes {seconds * 1e3:.3f} ms, or {seconds / gradient:.1f} gradients")
    print(f"  largest difference from SciPy's product {np.abs(error).max():.1e}")
    if importlib.util.find_spec("casadi"):
        built, theirs, matrix = casadi_hessian(point)
        assert abs(matrix - sparsity.to_scipy(functions[0](point))).max() < 1e-9
        ratio = f"{theirs / seconds:.1f} times ours"
        print(f"  CasADi builds it in {built:.2f} s, and takes {theirs * 1e3:.3f} ms: {ratio}")


def peak_bytes(function, *arrays):
    tracemalloc.start()
    function(*arrays)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak


def loop_memory(steps, state):
    x, count = tf.placeholder(tf.float64, [state]), tf.placeholder(tf.int32, [])
    _, y = tf.while_loop(lambda i, _: i < count, lambda i, s: (i + 1, s / (1 + RATE * s)), (0, x))
    start = np.linspace(0, 1, state)
    print(f"Peak memory for a state of {start.nbytes:,} bytes")
    for name, slope in [("jvp", tf.jvp(y, x, tf.ones_like(x))), ("gradients", tf.gradients(y, x))]:
        function = tf.compile([x, count], slope[0], "numpy")
        np.testing.assert_allclose(function(start, steps), (1 + steps * RATE * start) ** -2)
        peaks = [f"{peak_bytes(function, start, n):,} bytes for {n:,} steps" for n in (10, steps)]
        print(f"  {name}: {', '.join(peaks)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--size", type=int, default=20_000)
    parser.add_argument("--steps", type=int, default=10_000)
    parser.add_argument("--state", type=int, default=1000)
    options = parser.parse_args()
    sparse_hessian(options.size)
    loop_memory(options.steps, options.state)


if __name__ == "__main__":
    main()
