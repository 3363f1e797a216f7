"""Makes the compiler treat small arrays as it does large ones, so that small tests reach it all.

`pytest -p tests.compiler.thresholds` does that for any test.
"""

import pytest

from autodiff.compiler.codegen import arranging, moving, scheduling
from autodiff.compiler.passes import journaling, recomputing, spreading
from autodiff.graph import selections
from autodiff.loops.kernels import products
from autodiff.ops.arrays import padding
from autodiff.ops.lists import lists


def lower_thresholds(patch, *, short_functions=False):
    patch.setattr(scheduling, "_LEAST_WORK_FOR_THREADS", 10)
    patch.setattr(scheduling, "_LEAST_WORK_IN_A_TASK", 4)
    patch.setattr(scheduling, "_SHORTEST_VECTOR", 2)
    patch.setattr(scheduling, "_SHORTEST_COPY", 2)
    patch.setattr(products, "_LEAST_WORK_FOR_KERNELS", 1)
    patch.setattr(products, "_LEAST_WORK_FOR_THREADS", 10)
    patch.setattr(products, "_LEAST_DEPTH_IN_A_TASK", 7)
    patch.setattr(arranging, "_MOST_BYTES_FOR_A_BOUND", 8)
    patch.setattr(moving, "_MOST_BYTES_TO_COPY", 8)
    patch.setattr(lists, "_MOST_BYTES_TO_COPY", 8)
    patch.setattr(padding, "_LEAST_SIZE_TO_SPARE", 2)
    patch.setattr(recomputing, "_LEAST_BYTES", 9)
    patch.setattr(recomputing, "_LEAST_GAIN", 1)
    patch.setattr(journaling, "_LEAST_ELEMENTS", 2)
    patch.setattr(spreading, "_LEAST_WORK_IN_A_CHUNK", 1)
    patch.setattr(selections, "_LEAST_ELEMENTS", 1)
    patch.setattr(selections, "_LEAST_GAIN", 1)
    if short_functions:  # The loops of one nest then land in different functions.
        patch.setattr(arranging, "_LONGEST_FUNCTION", 8)


def pytest_configure():
    lower_thresholds(pytest.MonkeyPatch())
