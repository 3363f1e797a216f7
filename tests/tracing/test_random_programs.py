"""Run `python -m tests.tracing.test_random_programs FIRST STOP` for more seeds."""

import collections
import sys

import numpy as np
import pytest

import autodiff as ad
from autodiff.tracing import functions
from autodiff.tracing.trace import Caution
from tests.tracing.generating import program


def check(seed, *, stages=True, backend="numpy"):
    """Returns whether all of it was staged. A kink or a jump near the point spares the slope."""
    f, source = program(seed)
    rng, both = np.random.default_rng(seed), ad.value_and_grad(f, backend=backend)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(functions, "Caution", lambda: Caution(is_careful=not stages))
        for x, way in rng.normal(size=(2, 2, 6)):
            value, slope = both(x)
            np.testing.assert_allclose(value, f(x.copy()), 1e-7, 1e-9, err_msg=source)
            far, near = ((f(x + h * way) - f(x - h * way)) / (2 * h) for h in (1e-5, 1e-6))
            if np.isclose(far, near, 1e-6, 1e-6):
                np.testing.assert_allclose(slope @ way, near, 1e-5, 1e-5, err_msg=source)
    return not any(version.unstaged for version in both._versions)


@pytest.mark.parametrize("seed", range(100))
def test_a_random_program_agrees_with_numpy(seed):
    check(seed)


@pytest.mark.parametrize("seed", range(100, 200))
def test_a_random_program_agrees_with_numpy_when_nothing_is_staged(seed):
    check(seed, stages=False)


@pytest.mark.full
@pytest.mark.parametrize("seed", range(200, 260))
def test_a_random_program_agrees_with_numpy_in_c(seed):
    check(seed, backend="native")


if __name__ == "__main__":
    outcomes = collections.Counter()
    for seed in range(*map(int, sys.argv[1:3])):
        for stages in (True, False):
            try:
                is_staged = check(seed, stages=stages)
                outcomes["not staged" if not stages else "staged" if is_staged else "partly"] += 1
            except Exception as error:
                outcomes[type(error).__name__] += 1
                print(seed, stages, type(error).__name__, str(error).strip()[:150], flush=True)
    print(dict(outcomes))
