"""Forward mode and sparsity on every row of `tests/samples`, and on the random programs."""

import numpy as np
import pytest

import autodiff as tf
from tests import differences, sample_graphs
from tests.random_programs import checking
from tests.random_programs.engines import Graphs
from tests.samples import families, listed, numbers

ROWS = [
    (f"{family}-{sample}", sample)
    for family, samples in families().items()
    for sample in samples
    if sample_graphs.differentiated(sample)
]
SECOND_ORDER = {sample for _, sample in ROWS[::6]}


def rows(every):
    """One row in so many is quick. The rest are left to the full run."""
    return [
        pytest.param(sample, id=name, marks=[pytest.mark.full] * bool(k % every))
        for k, (name, sample) in enumerate(ROWS)
    ]


def built(sample, kind):
    inputs = sample_graphs.placeholders(tf, sample.arrays, kind)
    ys = listed(sample.build(tf, *inputs))
    floats = [k for k, y in enumerate(sample.expected()) if sample_graphs.is_float(y)]
    xs = [inputs[k] for k in sample_graphs.differentiated(sample)]
    return {k: ys[k] for k in floats}, xs, dict(zip(inputs, sample.arrays, strict=True))


@pytest.mark.parametrize("sample", rows(every=40))
def test_two_orders_of_forward_mode_match_differences_of_the_reference(run, sample):
    ys, xs, feeds = built(sample, sample_graphs.kinds_of(sample)[-1])
    directions = sample_graphs.directions_of(sample)
    vs = [v for v in directions if v is not None]
    orders = [list(ys.values())]
    for _ in range(min(sample.order, 2)):
        orders.append(tf.jvp(orders[-1], xs, vs, unconnected_gradients="zero"))
    found = run(orders[1:], feeds)
    for position, (k, y) in enumerate((k, sample.expected()[k]) for k in ys):
        weights = numbers(*y.shape, seed=k)

        def value(*arrays, k=k, weights=weights):
            return np.sum(weights * sample.expected(arrays)[k])

        def slope(*arrays, value=value):
            return differences.directional(value, arrays, directions)

        for tangents, f, part in zip(found, [value, slope], ["first", "second"], strict=False):
            assert np.shape(tangents[position]) == y.shape
            want = differences.directional(f, sample.arrays, directions)
            sample_graphs.assert_same(np.sum(weights * tangents[position]), np.array(want), part)


def with_constant_integers(sample):
    """The sample as a function of one vector, so that its indices are there for the pattern."""
    floats = {k: sample.arrays[k] for k in sample_graphs.differentiated(sample)}
    point = np.concatenate([array.ravel() for array in floats.values()])
    x = tf.placeholder(point.dtype, point.shape)
    parts = dict(zip(floats, tf.split(x, [array.size for array in floats.values()]), strict=True))
    inputs = [
        tf.reshape(tf.cast(parts[k], array.dtype), array.shape)
        if k in parts
        else tf.constant(array)
        for k, array in enumerate(sample.arrays)
    ]
    pairs = zip(listed(sample.build(tf, *inputs)), sample.expected(), strict=True)
    flat = [tf.reshape(y, [want.size]) for y, want in pairs if sample_graphs.is_float(want)]
    dtype = np.result_type(*(y.dtype.numpy for y in flat))
    return tf.concat([tf.cast(y, dtype) for y in flat], 0), x, point


@pytest.mark.parametrize("sample", rows(every=60))
def test_sparse_derivatives_leave_out_nothing_that_dense_ones_have(run, sample):
    y, x, point = with_constant_integers(sample)
    pairs = [(tf.sparse_jacobian(y, x, "forward"), tf.jacobian(y, x, "reverse"))]
    if sample.order > 1 and sample in SECOND_ORDER and x.dtype.is_floating:
        loss = tf.real(tf.sin(y))
        (dense,) = tf.gradients(loss, x, unconnected_gradients="zero")
        pairs.append((tf.sparse_hessian(loss, x), tf.jacobian(dense, x, "reverse")))
    for sparse, dense in run([(tf.sparse.to_dense(s), d) for s, d in pairs], {x: point}):
        np.testing.assert_allclose(sparse, dense, 1e-8, 1e-10 * max(1, abs(dense).max(initial=0)))


@pytest.mark.parametrize("sample", rows(every=48)[::8])
def test_sweeps_in_blocks_give_what_single_sweeps_do(run, sample):
    y, x, point = with_constant_integers(sample)
    y, weights = tf.real(y) + tf.imag(y), numbers(2, y.shape[0].value)
    mixed = (weights @ y[:, None])[:, 0]  # A matrix product is what brings blocks in.
    rows = [tf.gradients(y, x, [row], unconnected_gradients="zero")[0] for row in weights]
    jacobians = [tf.jacobian(mixed, x, mode) for mode in ("forward", "reverse")]
    want, *found = run([tf.stack(rows), *jacobians], {x: point})
    np.testing.assert_allclose(found, [want] * 2, 1e-8, 1e-10 * max(1, abs(want).max(initial=0)))


def seeds(quick, full):
    return [pytest.param(k, marks=() if k < quick else pytest.mark.full) for k in range(full)]


def check_program(seed, backend):
    floats, directions, integers = checking.draws(seed)
    xs = [tf.placeholder(tf.float64, [None] * x.ndim if seed % 3 == 0 else x.shape) for x in floats]
    counts = [tf.placeholder(tf.int32, []) for _ in integers]
    loss = tf.reduce_sum(checking.loss_of(Graphs(), seed, xs, counts))
    zero = {"unconnected_gradients": "zero"}
    (slope,) = tf.jvp(loss, xs, directions, **zero)
    mixed = [
        tf.gradients(slope, xs, **zero),
        tf.jvp(tf.gradients(loss, xs, **zero), xs, directions, **zero),
    ]
    fetches = [slope, *tf.jvp(slope, xs, directions, **zero)]
    fetches += [tf.concat([tf.reshape(part, [-1]) for part in parts], 0) for parts in mixed]
    found = tf.compile([*xs, *counts], fetches, backend)(*floats, *integers)
    _, gradient, curvature = checking.expected(seed)
    along = np.concatenate([v.ravel() for v in directions])
    for got, want in zip(
        found, [gradient @ along, curvature @ along, curvature, curvature], strict=True
    ):
        np.testing.assert_allclose(got, want, 1e-8, 1e-9 * max(1, np.abs(want).max()))


@pytest.mark.parametrize("seed", seeds(2, 12))
def test_forward_mode_mixes_with_both_modes_in_a_random_program(seed):
    check_program(seed, "numpy")


@pytest.mark.parametrize("seed", seeds(0, 2))
def test_it_does_so_in_c(seed):
    check_program(1000 + seed, "native")
