"""Long programs of scalars: the first call, the longest wait under `auto`, and the steady time.

    python -m benchmarks.long_programs [chain] [kinetics]

Each is a value and its gradient, in a process of its own, beside CasADi if that is installed. The
first call includes building. `auto` switches to C within 2,000 runs. A "wait" is its longest later
run, and "spent" is all the time before that run. "warm" finds the cache that `native` has filled.
"""

import importlib
import importlib.util
import os
import subprocess
import sys
import tempfile
import time
import timeit

import numpy as np

LINKS, SPECIES, REACTIONS = 5000, 50, 300
RUNS = 2000


def chain(library, x):
    y = first = x[0]
    for _ in range(LINKS):
        y = library.sin(y) + first
    return y


def kinetics(library, x):
    """How far reactions a + b -> c + d are from a steady state. `x` has the amounts of the species,
    and then the temperature."""
    random = np.random.default_rng(0)
    *amounts, temperature = (x[k] for k in range(SPECIES + 1))
    changes = [0.0] * SPECIES
    for _ in range(REACTIONS):
        a, b, c, d = random.choice(SPECIES, 4, replace=False).tolist()
        factor, energy = random.uniform(0.5, 2, 2).tolist()
        rate = factor * library.exp(-energy / temperature) * amounts[a] * amounts[b]
        changes[a], changes[b] = changes[a] - rate, changes[b] - rate
        changes[c], changes[d] = changes[c] + rate, changes[d] + rate
    return sum(change * change for change in changes)


MODELS = {"chain": (chain, np.array([0.5])), "kinetics": (kinetics, np.linspace(1, 2, SPECIES + 1))}


def buffered(function):
    """CasADi's fastest way to call a function, which spares the conversion to its own matrices."""
    buffer, run = function.buffer()
    results = [np.empty(function.nnz_out(k)) for k in range(function.n_out())]
    for position, result in enumerate(results):
        buffer.set_res(position, memoryview(result))

    def call(point):
        buffer.set_arg(0, memoryview(point))
        run()
        return [result.copy() for result in results]

    return call


def built(library, model, size, engine):
    if engine == "casadi":
        y = model(library, x := library.SX.sym("x", size))
        return buffered(library.Function("f", [x], [y, library.gradient(y, x)]))
    y = model(library, x := library.placeholder(library.float64, [size]))
    backend = "native" if engine == "warm" else engine
    return library.compile([x], [y, *library.gradients(y, x)], backend)


def measure(name, engine):
    library = importlib.import_module("casadi" if engine == "casadi" else "autodiff")
    (model, point), started = MODELS[name], time.perf_counter()
    function = built(library, model, len(point), engine)
    total = sum(map(np.sum, function(point)))
    times, stall = [time.perf_counter() - started], ""
    if engine == "auto":
        times += timeit.repeat(lambda: function(point), number=1, repeat=RUNS)
        run = 1 + int(np.argmax(times[1:]))
        stall = f"{times[run]:8.2f} {sum(times[:run]):8.2f}"
    steady = min(timeit.repeat(lambda: function(point), number=20, repeat=20)) / 20
    print(f"{name:9} {engine:7} {total:12.6g} {times[0]:9.3f} {steady * 1e6:11.1f} {stall}")


def main(names):
    engines = ["auto", "native", "warm"] + ["casadi"] * bool(importlib.util.find_spec("casadi"))
    heads = f"{'checksum':>12} {'first, s':>9} {'steady, us':>11} {'wait, s':>8} {'spent, s':>8}"
    print(f"{'':17} {heads}", flush=True)
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            for engine in engines:
                cache = os.path.join(folder, "auto" if engine == "auto" else "native")
                command = [sys.executable, "-m", "benchmarks.long_programs", "--one", name, engine]
                subprocess.run(command, env=os.environ | {"AUTODIFF_CACHE_DIR": cache}, check=True)


if __name__ == "__main__":
    measure(*sys.argv[2:]) if sys.argv[1:2] == ["--one"] else main(sys.argv[1:] or MODELS)
