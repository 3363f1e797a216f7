"""Times the workloads beside whichever peers are installed, and checks that all agree.

    python -m benchmarks.race [--varied] [--warm] [--engines jax,torch] [--workloads pendulum,mlp]

Each engine and workload gets a process of its own. A time is the median of the calls that fit in a
second, NumPy arrays in and out. The exit status is 1 if an engine fails or disagrees.
With `--warm`, our engines run in a second process, which finds the cache that the first has filled.
"""

import argparse
import importlib
import importlib.util
import os
import pickle
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks import peers, varied_workloads, workloads

OURS = "autodiff_native"


class Measurement(NamedTuple):
    seconds: float
    first_seconds: float
    """Building, compiling, and the first call."""
    megabytes: float
    """The process's peak, above what it held after the imports."""
    outputs: list


def peak_megabytes():
    status = Path("/proc/self/status")  # On Linux, ru_maxrss starts from the parent's peak.
    if status.exists():
        return int(status.read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def measure(engine, workload):
    importlib.import_module(engine.split("_")[0])
    imported = peak_megabytes()
    arrays = peers.family(workload).inputs(workload)
    started = time.perf_counter()
    run = getattr(peers, engine)(workload)
    outputs = run(*arrays)
    first = time.perf_counter() - started
    # The first results are read after a call on other inputs, which would show a reused buffer.
    outputs = [np.array(y) for y in [*outputs, *run(np.asarray(arrays[0] * 0.5), *arrays[1:])]]
    times, deadline = [], time.perf_counter() + 1
    while len(times) < 3 or time.perf_counter() < deadline:
        started = time.perf_counter()
        run(*arrays)
        times.append(time.perf_counter() - started)
    return statistics.median(times), first, peak_megabytes() - imported, outputs


def measure_apart(engine, workload, is_warm=False):
    """A measurement, or the last line of the error."""
    # These variables slow a current NumPy, so no engine gets them.
    environment = {k: v for k, v in os.environ.items() if not k.startswith("OPENBLAS_")}
    with tempfile.TemporaryDirectory() as folder:
        result = Path(folder, "result")
        for _ in range(2 if is_warm and engine.startswith("autodiff") else 1):
            done = subprocess.run(
                [sys.executable, "-m", "benchmarks.race", "--one", engine, workload, str(result)],
                capture_output=True,
                text=True,
                env=environment | {"AUTODIFF_CACHE_DIR": folder},
                check=False,
            )
        if done.returncode:
            return (done.stderr.strip().splitlines() or ["killed"])[-1]
        return Measurement(*pickle.loads(result.read_bytes()))


def agree(outputs, others):
    def same(a, b):
        typical = np.sqrt(np.mean(np.square(a, dtype=np.float64)))
        return a.shape == b.shape and np.allclose(a, b, rtol=2e-3, atol=2e-3 * typical)

    return len(outputs) == len(others) and all(map(same, outputs, others))


def race(engines, workload, is_warm=False):
    results = {engine: measure_apart(engine, workload, is_warm) for engine in engines}
    finished = [engine for engine in engines if isinstance(results[engine], Measurement)]
    for engine in finished[1:]:
        if not agree(results[finished[0]].outputs, results[engine].outputs):
            results[engine] = f"its results disagree with those of {finished[0]}"
    return results


def report(workload, results):
    ours = results.get(OURS)
    for engine, result in results.items():
        if isinstance(result, str):
            print(f"{workload:12} {engine:16} failed: {result}", flush=True)
            continue
        ratio = f"{result.seconds / ours.seconds:14.2f}" if isinstance(ours, Measurement) else ""
        times = f"{result.seconds * 1e3:10.4f} {result.first_seconds:8.2f} {result.megabytes:6.0f}"
        print(f"{workload:12} {engine:16} {times}{ratio}", flush=True)


def summarize(table, engines):
    """The geometric means of each engine's times over ours, and of the best peer's."""

    def mean(names, field):
        return statistics.geometric_mean(
            min(getattr(row[name], field) for name in names) / getattr(row[OURS], field)
            for row in table
        )

    groups = {engine: [engine] for engine in engines if engine != OURS}
    groups["best peer"] = [engine for engine in engines if not engine.startswith("autodiff")]
    for label, names in groups.items():
        if names:
            first, steady = mean(names, "first_seconds"), mean(names, "seconds")
            print(f"{'geom. mean':12} {label:16} {first:18.2f}x {steady:20.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--varied", action="store_true", help="the other kinds of workload")
    parser.add_argument("--warm", action="store_true", help="our first call with a warm cache")
    parser.add_argument("--engines")
    parser.add_argument("--workloads")
    parser.add_argument("--one", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.one:
        engine, workload, path = options.one
        Path(path).write_bytes(pickle.dumps(measure(engine, workload)))
        return False

    names = [e.__name__ for e in peers.ENGINES if not options.varied or e not in peers.EIGHT_ONLY]
    installed = [name for name in names if importlib.util.find_spec(name.split("_")[0])]
    engines = options.engines.split(",") if options.engines else installed
    every = [w.__name__ for w in (varied_workloads if options.varied else workloads).ALL]
    print(f"Not installed: {', '.join(sorted(set(names) - set(installed))) or 'none'}")
    print(
        f"{'workload':12} {'engine':16} {'ms':>10} {'first, s':>8} {'MB':>6} {'time / native':>13}"
    )
    table = []
    for workload in options.workloads.split(",") if options.workloads else every:
        table.append(race(engines, workload, options.warm))
        report(workload, table[-1])
    failed = any(isinstance(result, str) for row in table for result in row.values())
    if not failed and OURS in engines:
        summarize(table, engines)
    return failed


if __name__ == "__main__":
    sys.exit(main())
