import pytest

import autodiff as tf
from tests.compiler.thresholds import lower_thresholds
from tests.random_programs.checking import check
from tests.random_programs.mapping import check_mapping
from tests.random_programs.wide import check_wide
from tests.sample_graphs import name_sizes


def seeds(quick, full):
    return [pytest.param(k, marks=() if k < quick else pytest.mark.full) for k in range(full)]


@pytest.mark.parametrize("seed", seeds(30, 400))
def test_a_random_program_on_numpy_agrees_with_itself_unrolled(seed):
    check(seed, "numpy")


@pytest.mark.parametrize("seed", seeds(6, 60))
def test_a_random_program_runs_wholly_in_c_and_agrees_with_itself_unrolled(seed):
    check(1000 + seed, "native")


@pytest.mark.parametrize("seed", seeds(4, 100))
def test_a_random_program_of_complex_numbers_agrees_on_numpy(seed):
    check(4000 + seed, "numpy", dtype=tf.complex128)


@pytest.mark.parametrize("seed", seeds(1, 8))
def test_a_random_program_of_complex_numbers_runs_wholly_in_c_and_agrees(seed):
    check(5000 + seed, "native", dtype=tf.complex128)


@pytest.mark.parametrize("seed", seeds(3, 40))
def test_a_random_program_that_mixes_c_and_numpy_agrees_with_itself_unrolled(seed):
    check(2000 + seed, "native", mixed=True)


@pytest.mark.parametrize("seed", seeds(1, 24))
def test_a_random_program_that_is_compiled_for_any_shapes_is_native_and_agrees(seed, monkeypatch):
    name_sizes(monkeypatch, shared=seed % 2 == 0)
    check(3 * seed, "native", mixed=seed % 4 == 3)


@pytest.mark.parametrize("seed", seeds(1, 6))
def test_a_random_program_that_is_cut_up_as_large_ones_are_agrees_too(seed, monkeypatch):
    lower_thresholds(monkeypatch, short_functions=seed % 2)
    check(3000 + seed, "native")


@pytest.mark.full
@pytest.mark.parametrize("seed", range(1, 8))
def test_a_random_program_over_large_arrays_gives_the_same_on_both_back_ends(seed):
    check_wide(seed)


@pytest.mark.parametrize("seed", seeds(5, 150))
def test_a_random_program_with_maps_agrees_with_itself_unrolled_in_both_modes(seed):
    check_mapping(4 + seed, "numpy")


@pytest.mark.parametrize("seed", seeds(1, 24))
def test_a_random_program_with_maps_agrees_in_c(seed):
    check_mapping(1029 + seed, "native", mixed=seed % 6 == 5)
