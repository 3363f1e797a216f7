import pytest

from tests.random_programs.checking import check


def seeds(quick, full):
    return [pytest.param(k, marks=() if k < quick else pytest.mark.full) for k in range(full)]


@pytest.mark.parametrize("seed", seeds(60, 400))
def test_a_random_program_on_numpy_agrees_with_itself_unrolled(seed):
    check(seed, "numpy")


@pytest.mark.parametrize("seed", seeds(10, 60))
def test_a_random_program_runs_wholly_in_c_and_agrees_with_itself_unrolled(seed):
    check(1000 + seed, "native")


@pytest.mark.parametrize("seed", seeds(6, 40))
def test_a_random_program_that_mixes_c_and_numpy_agrees_with_itself_unrolled(seed):
    check(2000 + seed, "native", mixed=True)
