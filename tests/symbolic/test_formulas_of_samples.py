"""Each row of the table of samples as a formula, whose values must be the reference's."""

import numpy as np
import pytest
import sympy

import autodiff as tf
from tests import sample_graphs
from tests.samples import families, listed
from tests.test_complex_twins import ROWS, TWINS, is_refused

# Where one of these decides the result, a refusal is right. Any other fails the test.
WITHOUT_FORMULA = [
    "ArgSort",
    "FindDistinct",
    "GeneralFactors",
    "HermitianFactors",
    "Lu",
    "MatrixExponential",
    "MatrixExponentialSlope",
    "MatrixLogarithm",
    "MatrixSquareRoot",
    "QrFactors",
    "Range",
    "RidgeSolve",
    "SearchSorted",
    "SingularFactors",
    "TopPlaces",
    "Where",
]
TOO_LARGE = ("lbeta", "reduce_std-(2, 3, 2)-None")
"""The second only as a complex twin, whose gradient has 24 unknowns in each term."""


def is_ordinary(sample):
    """Formulas are about finite numbers."""
    arrays = [*sample.arrays, *sample.expected()]
    return all(x.dtype != object and np.isfinite(x).all() for x in arrays)


def rows(is_quick):
    return [
        pytest.param(
            sample, id=f"{family}-{sample}", marks=[] if is_quick(k) else [pytest.mark.full]
        )
        for family, samples in families().items()
        for k, sample in enumerate(filter(is_ordinary, samples))
    ]


def elements(formula):
    shape = getattr(formula, "shape", None)
    return (
        [formula] if shape is None else [formula[place] for place in np.ndindex(*map(int, shape))]
    )


def compare(tensors, expected, inputs, sample):
    pairs = list(zip(inputs, sample.arrays, strict=True))
    given = {x: array for x, array in pairs if not x.dtype.is_inexact}
    point = {
        symbol: sympy.Float(float(number.real), 30) + sympy.I * sympy.Float(float(number.imag), 30)
        for x, array in pairs
        if x not in given
        for symbol, number in zip(elements(tf.to_sympy(x)), array.flat, strict=True)
    }
    for tensor, array in zip(tensors, expected, strict=True):
        try:
            formula = tf.to_sympy(tensor, given)
        except ValueError as error:
            excuses = [f": {name} needs inputs" for name in WITHOUT_FORMULA]
            excuses += ["only in a run", *["too large"] * sample.name.startswith(TOO_LARGE)]
            excuses += ["limit of an iteration"] * sample.name.startswith("find_root")
            excuses += ["GammaQuantile has no"] * sample.name.startswith("gamma-quantile")
            # Whether a factorisation succeeds is a question about numbers.
            excuses += ["IsFinite has no"] * sample.name.startswith("try_")
            # That gradient adds at the places of the maxima, which depend on the symbols.
            excuses += ["GatherAdd needs"] * sample.name.startswith("max_pool")
            assert any(text in str(error) for text in excuses)
            continue
        assert getattr(formula, "shape", ()) == array.shape
        number = bool if array.dtype == bool else complex
        found = [number(item.xreplace(point)) for item in elements(formula)]
        tolerance = 1e-7 if array.real.dtype.itemsize == 8 else 1e-3
        np.testing.assert_allclose(found, array.ravel(), tolerance, tolerance / 100)


@pytest.mark.parametrize("sample", rows(lambda k: k % 12 == 0))
def test_a_formula_has_the_references_values(sample):
    inputs = sample_graphs.placeholders(tf, sample.arrays, "known")
    outputs = listed(sample.build(tf, *inputs))
    # Such a placeholder is a symbol itself, which the row has no value for.
    outputs = [y.op.inputs[0] if y.op.type == "PlaceholderWithDefault" else y for y in outputs]
    compare(outputs, sample.expected(), inputs, sample)


@pytest.mark.parametrize(
    "sample", [row for row in rows(lambda k: k == 1) if sample_graphs.differentiated(*row.values)]
)
def test_the_formula_of_a_gradient_has_its_values(sample, run):
    inputs = sample_graphs.placeholders(tf, sample.arrays, "known")
    pairs = zip(listed(sample.build(tf, *inputs)), sample.expected(), strict=True)
    terms = [
        tf.real(
            y * np.resize([1 + 2j, 2, -3j] if y.dtype.is_complex else [1.0, 2, -3], array.shape)
        )
        for y, array in pairs
        if y.dtype.is_inexact
    ]
    xs = [inputs[k] for k in sample_graphs.differentiated(sample)]
    slopes = list(map(tf.convert_to_tensor, tf.gradients(terms, xs, unconnected_gradients="zero")))
    expected = run(slopes, dict(zip(inputs, sample.arrays, strict=True)))
    compare(slopes, list(map(np.asarray, expected)), inputs, sample)


@pytest.mark.full
@pytest.mark.parametrize(("family", "row"), ROWS, ids=str)
def test_the_formulas_of_a_complex_twin_have_its_values(family, row, run):
    twin = TWINS[family][row]
    if not is_refused(twin) and is_ordinary(twin):
        test_a_formula_has_the_references_values(twin)
        if sample_graphs.differentiated(twin):
            test_the_formula_of_a_gradient_has_its_values(twin, run)
