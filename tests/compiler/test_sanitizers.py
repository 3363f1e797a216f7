"""Runs other tests with their C built under the address and undefined-behaviour sanitizers.

`make sanitize` runs `python -m tests.compiler.test_sanitizers`, which takes in the whole table of
samples and the random programs.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
EXTREMES = "tests/compiler/test_extreme_inputs.py"
ANY_SIZE = "tests/compiler/test_any_size.py"
SOLVING = "tests/loops/test_native_solving.py"
CHUNKS = "tests/compiler/codegen/test_chunks.py"
RANDOM = "tests/random_programs/test_random_programs.py"


def sanitized(*arguments):
    """The status of Python with these arguments, or None if gcc and its sanitizers are missing."""
    question = ["gcc", "-print-file-name=libasan.so"]
    runtime = shutil.which("gcc") and subprocess.check_output(question, text=True).strip()
    if not (runtime and os.path.isabs(runtime)):
        return None
    settings = {
        # The compiler itself is not under test.
        "CC": "env -u LD_PRELOAD gcc -fsanitize=address,undefined -fno-sanitize-recover=all",
        "LD_PRELOAD": runtime,
        "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1",
    }
    return subprocess.call([sys.executable, *arguments], env=os.environ | settings, cwd=ROOT)


PYTEST = "-m", "pytest", "-q", "-s", "-p", "tests.compiler.thresholds"
PAST_THE_END = """
import ctypes
from autodiff.compiler.c import cache, units
source = '__attribute__((visibility("default"))) int at(int *x, int k) { return x[k]; }'
cache.load([units.Part(source)]).at((ctypes.c_int * 1000)(), 1000)
"""


@pytest.mark.full
def test_extreme_inputs_and_a_random_program_run_clean_where_a_bad_read_does_not(capfd):
    status = sanitized("-c", PAST_THE_END)
    if status is None:
        pytest.skip("It needs gcc with its sanitizers.")
    assert status and "heap-buffer-overflow" in capfd.readouterr().err
    assert sanitized(*PYTEST, EXTREMES, RANDOM, "-k", "native or cut_up") == 0


if __name__ == "__main__":
    chosen = "native or cut_up or wholly_in_c or mixes_c or any_size or test_chunks"
    files = EXTREMES, SOLVING, RANDOM, ANY_SIZE, "tests/test_samples.py", "tests/test_kernels.py"
    status = sanitized(*PYTEST, *files, CHUNKS, "-k", chosen, "-m", "", "-n", "2")
    sys.exit("gcc with its sanitizers is needed." if status is None else status)
