"""The constraint Jacobian and Lagrangian Hessian of a multiple-shooting cart-pole, beside CasADi.

    python -m benchmarks.cart_pole [--intervals 100 1000]

The model is that of `examples/cart_pole.py`. Each engine gives the entries of the sparse matrix,
from NumPy arrays. "Built" is the time from the model to the first results. CasADi has three forms:
one expression (SX), and one interval's function mapped (MX), interpreted or compiled with `-O3`.
It gives one triangle of the Hessian, as it does for IPOPT. The ratios are its time over ours.
"""

import argparse
import contextlib
import importlib.util
import itertools
import tempfile
import time
import timeit

import numpy as np
import scipy.sparse

import autodiff as tf
from examples.cart_pole import DURATION, defects, rk4_step

PARTS = ("Jacobian", "Hessian")


def ours(intervals, mapping):
    """For each part, a function from the point and the multipliers to entries, and one from those
    to the matrix."""
    with tf.Graph().as_default():
        z = tf.placeholder(tf.float64, [5 * (intervals + 1)])
        multipliers = tf.placeholder(tf.float64, [4 * intervals])
        knots = tf.reshape(z, [-1, 5])
        gaps = tf.reshape(defects(knots, mapping), [-1])
        effort = DURATION / intervals * tf.reduce_sum(knots[:, 4] ** 2)
        lagrangian = effort + tf.reduce_sum(multipliers * gaps)
        return [
            (tf.compile([z, multipliers], part.values, "native"), part.sparsity.to_scipy)
            for part in (tf.sparse_jacobian(gaps, z), tf.sparse_hessian(lagrangian, z))
        ]


def casadi_form(intervals, *, is_expanded=False, is_compiled=False):
    import casadi

    knot = casadi.SX.sym("knot", 5)
    *state, force = casadi.vertsplit(knot)
    landing = rk4_step(state, force, DURATION / intervals, sin=casadi.sin, cos=casadi.cos)
    shoot = casadi.Function("shoot", [knot], [casadi.cse(casadi.vertcat(*landing))])
    kind = casadi.SX if is_expanded else casadi.MX
    z, multipliers = kind.sym("z", 5 * (intervals + 1)), kind.sym("multipliers", 4 * intervals)
    knots = casadi.reshape(z, 5, -1)
    gaps = casadi.vec(shoot.map(intervals)(knots[:, :-1]) - knots[:4, 1:])
    lagrangian = DURATION / intervals * casadi.sumsqr(knots[4, :]) + casadi.dot(multipliers, gaps)
    parts = casadi.jacobian(gaps, z), casadi.triu(casadi.hessian(lagrangian, z)[0])
    compiling = {"jit": True, "compiler": "shell", "jit_cleanup": False}
    compiling["jit_options"] = {"flags": ["-O3", "-march=native"], "cleanup": False}
    options = compiling if is_compiled else {"cse": is_expanded}
    return [
        _called(casadi.Function(name, [z, multipliers], [part], options), name == "Hessian")
        for name, part in zip(PARTS, parts, strict=True)
    ]


def _called(function, is_triangle):
    """CasADi's fastest way to call a function, which spares the conversion to its own matrices."""
    (buffer, run), entries = function.buffer(), np.empty(function.nnz_out(0))
    buffer.set_res(0, memoryview(entries))

    def call(point, multipliers):
        buffer.set_arg(0, memoryview(point))
        buffer.set_arg(1, memoryview(multipliers))
        run()
        return entries.copy()

    def matrix(values):
        given = scipy.sparse.coo_array(
            (values, function.sparsity_out(0).get_triplet()), function.size_out(0)
        )
        return given + scipy.sparse.triu(given, 1).T if is_triangle else given

    return call, matrix


ENGINES = {
    "map_fn": lambda intervals: ours(intervals, tf.map_fn),
    "vmap": lambda intervals: ours(intervals, lambda f, rows: tf.vmap(f)(rows)),
}
PEERS = {
    "CasADi, SX": lambda intervals: casadi_form(intervals, is_expanded=True),
    "CasADi, mapped": casadi_form,
    "CasADi, mapped, C": lambda intervals: casadi_form(intervals, is_compiled=True),
}


def measure(name, build, intervals, arrays):
    """The seconds of a call for each part, and the matrices."""
    started = time.perf_counter()
    parts = build(intervals)
    matrices = [matrix(call(*arrays)) for call, matrix in parts]
    built = time.perf_counter() - started
    seconds = [
        min(timeit.repeat(lambda call=call: call(*arrays), number=5, repeat=100)) / 5
        for call, _ in parts
    ]
    print(f"  {name:18} {built:9.1f}", *(f"{one * 1e6:13.1f}" for one in seconds), flush=True)
    return seconds, matrices


def race(intervals):
    random = np.random.default_rng(0)
    arrays = random.normal(size=5 * (intervals + 1)), random.normal(size=4 * intervals)
    peers = PEERS if importlib.util.find_spec("casadi") else {}
    print(f"{f'{intervals:,} intervals':20} {'built, s':>9}", *(f"{x + ', us':>13}" for x in PARTS))
    found = {name: measure(name, x, intervals, arrays) for name, x in (ENGINES | peers).items()}
    for _, matrices in found.values():
        for matrix, first in zip(matrices, found["map_fn"][1], strict=True):
            assert abs(matrix - first).max() < 1e-12
    for peer, name in itertools.product(peers, ENGINES):
        ratios = np.divide(found[peer][0], found[name][0])
        print(f"  {f'{peer} / {name}':28}", *(f"{ratio:13.2f}" for ratio in ratios))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--intervals", type=int, nargs="+", default=[100, 1000])
    # CasADi writes its C files where it is.
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for intervals in parser.parse_args().intervals:
            race(intervals)


if __name__ == "__main__":
    main()
