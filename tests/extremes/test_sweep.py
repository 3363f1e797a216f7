import functools

import numpy as np
import pytest

import autodiff as tf
from tests.extremes import sweeping
from tests.extremes.cases import FAMILIES

QUICK = {
    (np.float16, "numpy"): {"Pow", "Tanh", "RealDiv"},
    (np.float32, "numpy"): {
        "Pow",
        "RealDiv",
        "Atan2",
        "logsumexp",
        "norm",
        "clip_by_norm",
        "prod",
        "lbeta",
        "sympy_beta",
    },
    (np.float32, "native"): {"RealDiv", "x**-2"},
}
ENGINES = [(dtype, "numpy") for dtype in sweeping.SCALES]
ENGINES += [(np.float32, "native"), (np.float64, "native")]


def is_quick(case, dtype, backend):
    return case.name in QUICK.get((dtype, backend), ())


def rows():
    for family, cases in FAMILIES.items():
        for case in cases:
            for dtype, backend in ENGINES:
                marks = [pytest.mark.xdist_group(f"extremes-{family}-{dtype.__name__}")]
                marks += [] if is_quick(case, dtype, backend) else [pytest.mark.full]
                name = f"{case}-{dtype.__name__}-{backend}"
                yield pytest.param(family, case, dtype, backend, id=name, marks=marks)


@functools.cache
def computed(cases, dtype, backend):
    with tf.Graph().as_default():
        built = {case: sweeping.built(case, dtype) for case in cases}
        feeds = {rows: sweeping.expected(case, dtype)[0] for case, (rows, _) in built.items()}
        results = tf.Session(backend=backend).run([ys for _, ys in built.values()], feeds)
    return dict(zip(cases, results, strict=True))


@pytest.mark.parametrize(("family", "case", "dtype", "engine"), list(rows()))
def test_two_orders_keep_their_digits_at_extreme_arguments(family, case, dtype, engine):
    # In C a family is one program, since starting the compiler is the slow part.
    is_alike = functools.partial(is_quick, dtype=dtype, backend=engine)
    together = [other for other in FAMILIES[family] if is_alike(other) == is_alike(case)]
    results = computed(tuple(together if engine == "native" else [case]), dtype, engine)
    assert sweeping.faults(case, dtype, results[case]) == []


def test_the_sweep_finds_a_slope_that_cancels():
    (case,) = (case for case in FAMILIES["elementwise"] if case.name == "Tanh")
    results = list(computed((case,), np.float16, "numpy")[case])
    (x, scale), _ = sweeping.expected(case, np.float16)
    results[1] = scale * (1 - np.tanh(x) ** 2)
    assert any("by (0,)" in line for line in sweeping.faults(case, np.float16, results))
