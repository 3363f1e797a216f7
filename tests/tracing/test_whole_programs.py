import pytest

import autodiff as ad
from benchmarks.numpy_programs import PROGRAMS
from benchmarks.plain_numpy import check


@pytest.mark.parametrize("backend", ["numpy", pytest.param("native", marks=pytest.mark.full)])
@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_is_staged_whole_and_has_the_slope_of_its_differences(name, backend):
    f, x = PROGRAMS[name](0.02)
    both = ad.value_and_grad(f, backend=backend)
    value, slope = both(x)
    assert value == pytest.approx(f(x.copy()), 1e-10)
    check(f, x, slope)
    explanation = both.explain(x)
    assert (explanation.unstaged, explanation.single_use) == ({}, None)
