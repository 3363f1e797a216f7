"""Every row of floats in `tests/samples` again, with complex numbers in their place.

A twin gives the right values and derivatives, or it is refused while it is built, because the row
holds an op that only real numbers have.
"""

import functools

import numpy as np
import pytest

import autodiff as tf
from tests import differences, sample_graphs
from tests.samples import families, listed

ONLY_FOR_REAL_NUMBERS = {
    # Complex numbers have no order.
    *("Less", "LessEqual", "Greater", "GreaterEqual", "Maximum", "Minimum", "Max", "Min", "Range"),
    *("ArgMax", "ArgMin", "ArgSort", "TopKV2", "InTopKV2", "SearchSorted", "Bucketize"),
    *("SegmentMax", "SegmentMin", "UnsortedSegmentMax", "UnsortedSegmentMin"),
    *("TensorScatterMax", "TensorScatterMin", "Floor", "Ceil", "FloorDiv", "FloorMod"),
    *("TruncateDiv", "TruncateMod", "Complex", "Atan2", "RFFT", "RFFT2D", "RFFT3D"),
    # Neither NumPy nor TensorFlow has these for complex numbers.
    *("Relu", "Relu6", "LeakyRelu", "Elu", "Selu", "Softplus", "Softsign", "LogSigmoid", "LRN"),
    *("Softmax", "LogSoftmax", "ReduceLogSumExp", "MaxPool", "AvgPool", "L2Loss", "LogisticLoss"),
    *("SoftmaxCrossEntropyWithLogits", "SparseSoftmaxCrossEntropyWithLogits", "WeightedCost"),
    *("Erf", "Erfc", "Lgamma", "Digamma", "Polygamma", "Multinomial"),
    *("RandomUniform", "RandomStandardNormal", "TruncatedNormal"),
    # Special functions.
    *(f"Bessel{kind}{index}" for kind in "IJKY" for index in "01"),
    *("BesselI0e", "BesselI1e", "BesselK0e", "BesselK1e", "Dawsn", "Erfcx", "Erfinv", "Expint"),
    *("Ndtr", "LogNdtr", "Ndtri", "Igamma", "Igammac", "Betainc", "Zeta", "Interp"),
    *("CumulativeLogsumexp", "RandomGamma", "GammaQuantile"),
}
REFUSED_BY_NAME = (
    "controlflow-hessians",
    "normalization-batch_normalization",
    "regularization-dropout-of-nothing",
    "solving-ridge",
)

TWINS = {
    family: {row: twin for row in rows if (twin := row.twin())}
    for family, rows in families().items()
}
ROWS = [(family, row) for family, twins in TWINS.items() for row in twins]


def rows(quick):
    """One row in `quick` is in the quick tests."""
    return [
        pytest.param(
            family,
            row,
            id=f"{family}-{row}",
            marks=[] if k % quick == 0 else [pytest.mark.full],
        )
        for k, (family, row) in enumerate(ROWS)
    ]


@functools.cache
def is_refused(twin):
    with tf.Graph().as_default():
        try:
            sample_graphs.build(twin, "known", ["values"])
        except (TypeError, ValueError) as error:
            assert "complex" in str(error)
            return True
    return False


def check_forward_mode(twin):
    inputs = sample_graphs.placeholders(tf, twin.arrays, "known")
    positions, directions = sample_graphs.differentiated(twin), sample_graphs.directions_of(twin)
    floats = [k for k, y in enumerate(twin.expected()) if sample_graphs.is_float(y)]
    ys = [listed(twin.build(tf, *inputs))[k] for k in floats]
    xs, vs = ([items[k] for k in positions] for items in (inputs, directions))
    tangents = tf.jvp(ys, xs, vs, unconnected_gradients="zero")
    for k, got in zip(floats, tf.compile(inputs, tangents, "numpy")(*twin.arrays), strict=True):
        want = differences.directional(
            lambda *xs, k=k: twin.expected(xs)[k], twin.arrays, directions
        )
        sample_graphs.assert_same(got, np.asarray(want), "first")


@pytest.mark.parametrize(("family", "row"), rows(quick=4))
def test_a_twin_is_right_on_numpy_or_needs_real_numbers(graph, family, row):
    twin = TWINS[family][row]
    if is_refused(twin):
        sample_graphs.build(row, "known", ["values"])
        ops = graph.get_operations()
        used = {
            op.type for op in ops if any(x.dtype.is_floating for x in (*op.inputs, *op.outputs))
        }
        assert used & ONLY_FOR_REAL_NUMBERS or f"{family}-{row}".startswith(REFUSED_BY_NAME)
        return
    built = sample_graphs.build(twin, "known")
    function = tf.compile(list(built.feeds), built.fetches, backend="numpy")
    sample_graphs.check(twin, function(*built.feeds.values()))
    if twin.native:
        assert function.explain(*built.feeds.values()).fallbacks == []
    if sample_graphs.differentiated(twin):
        check_forward_mode(twin)


def native_results(family):
    twins = [twin for twin in TWINS[family].values() if not is_refused(twin)]
    kind = "known" if len(family) % 2 else "none_dimensions"
    with tf.Graph().as_default(), pytest.MonkeyPatch.context() as patch:
        if kind != "known":
            sample_graphs.name_sizes(patch, shared=False)
        built = [sample_graphs.build(x, kind if x.needs != "shape" else "known") for x in twins]
        feeds = {tensor: array for one in built for tensor, array in one.feeds.items()}
        results = tf.Session(backend="native").run([one.fetches for one in built], feeds)
    return dict(zip(twins, results, strict=True))


@pytest.mark.full
@pytest.mark.parametrize("family", [family for family, twins in TWINS.items() if twins])
def test_the_twins_are_right_in_c(family):
    for twin, results in native_results(family).items():
        sample_graphs.check(twin, results)
