import argparse
import gc
import sys

from tests.random_programs.checking import check
from tests.random_programs.mapping import check_mapping

parser = argparse.ArgumentParser(description="Check random programs, one for each seed.")
parser.add_argument("--backend", choices=["numpy", "native"], default="numpy")
parser.add_argument("--first", type=int, default=0, help="the seed to start or resume at")
parser.add_argument("--count", type=int, default=1000)
parser.add_argument("--mixed", action="store_true", help="keep some steps out of C")
parser.add_argument("--maps", action="store_true", help="draw maps and recompute_grad too")
options = parser.parse_args()

gc.set_threshold(100_000)  # Building graphs makes many objects, and little garbage.
failures = 0
for seed in range(options.first, options.first + options.count):
    try:
        (check_mapping if options.maps else check)(seed, options.backend, options.mixed)
    except Exception as error:
        failures += 1
        print(
            f"seed {seed}: {type(error).__name__}: {' '.join(str(error).split())[:300]}", flush=True
        )
    if seed % 100 == 99:
        print(f"done up to seed {seed}", flush=True)
print(f"{options.count - failures} passed, {failures} failed")
sys.exit(bool(failures))
