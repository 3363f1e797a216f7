"""Times the eight workloads beside whichever peers are installed, and checks that all agree.

    python -m benchmarks.race [--engines jax,autodiff_native] [--workloads pendulum,mlp]

Each engine and workload gets a process of its own. A time is the median of the calls that fit in a
second, NumPy arrays in and out. The exit status is 1 if an engine fails or disagrees.
"""

import argparse
import importlib
import importlib.util
import os
import pickle
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks import peers, workloads

OURS = "autodiff_native"


class Measurement(NamedTuple):
    seconds: float
    first_seconds: float
    """Building, compiling with a cold cache, and the first call."""
    outputs: list


def measure(engine, workload):
    importlib.import_module(engine.split("_")[0])
    arrays = workloads.inputs(workload)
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
    return statistics.median(times), first, outputs


def measure_apart(engine, workload):
    """A measurement, or the last line of the error."""
    # These variables slow a current NumPy, so no engine gets them.
    environment = {k: v for k, v in os.environ.items() if not k.startswith("OPENBLAS_")}
    with tempfile.TemporaryDirectory() as folder:
        result = Path(folder, "result")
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


def race(engines, workload):
    results = {engine: measure_apart(engine, workload) for engine in engines}
    finished = [engine for engine in engines if isinstance(results[engine], Measurement)]
    for engine in finished[1:]:
        if not agree(results[finished[0]].outputs, results[engine].outputs):
            results[engine] = f"its results disagree with those of {finished[0]}"
    return results


def report(workload, results):
    """Print one workload's lines, and return each engine's time over ours."""
    ours, ratios = results.get(OURS), {}
    for engine, result in results.items():
        if isinstance(result, str):
            print(f"{workload:12} {engine:16} failed: {result}", flush=True)
            continue
        if isinstance(ours, Measurement):
            ratios[engine] = result.seconds / ours.seconds
        ratio = f"{ratios[engine]:14.2f}" if ratios else ""
        times = f"{result.seconds * 1e3:10.4f} {result.first_seconds:8.2f}"
        print(f"{workload:12} {engine:16} {times}{ratio}", flush=True)
    return ratios


def main():
    names = [engine.__name__ for engine in peers.ENGINES]
    installed = [name for name in names if importlib.util.find_spec(name.split("_")[0])]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--engines", default=",".join(installed))
    parser.add_argument("--workloads", default=",".join(w.__name__ for w in workloads.ALL))
    parser.add_argument("--one", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.one:
        engine, workload, path = options.one
        Path(path).write_bytes(pickle.dumps(measure(engine, workload)))
        return False

    print(f"Not installed: {', '.join(sorted(set(names) - set(installed))) or 'none'}")
    print(f"{'workload':12} {'engine':16} {'ms':>10} {'first, s':>8} {'time / native':>13}")
    engines, failed, table = options.engines.split(","), False, []
    for workload in options.workloads.split(","):
        results = race(engines, workload)
        failed |= any(isinstance(result, str) for result in results.values())
        table.append(report(workload, results))
    for engine in engines:
        if engine != OURS and all(engine in ratios for ratios in table):
            mean = statistics.geometric_mean(ratios[engine] for ratios in table)
            print(f"{'geom. mean':12} {engine:16} {mean:33.2f}")
    return failed


if __name__ == "__main__":
    sys.exit(main())
