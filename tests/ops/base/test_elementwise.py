"""What the rows do not reach: every dtype at its limits, Python's operators, and bad input."""

import inspect
import operator

import numpy as np
import pytest

import autodiff as tf
from autodiff.graph.op_types import DEFINITIONS

INTEGER_DIVISIONS = ["floordiv", "truncatediv", "mod", "truncatemod", "div"]


def limits_of(dtype):
    if dtype.is_integer:
        return np.array([dtype.min, dtype.max, 1, 2, 7, -1, -7]).astype(dtype.numpy)
    sizes = [0, np.finfo(dtype.numpy).smallest_subnormal, 0.5, 1, 2.5, 3, 200, dtype.max, np.inf]
    return np.array([np.nan, *sizes, *np.negative(sizes)], dtype.numpy)


def every_elementwise_op(x, y):
    """Each op of one or two operands that takes this dtype and needs no attribute."""
    results = {}
    for name, definition in DEFINITIONS.items():
        form = getattr(definition, "sympy", None)
        parameters = list(inspect.signature(form).parameters.values())[1:] if form else []
        parameters = [p for p in parameters if p.default is p.empty]
        is_plain = all(p.kind is p.POSITIONAL_OR_KEYWORD for p in parameters)
        if definition.elementwise and len(parameters) in (1, 2) and is_plain:
            try:
                results[name] = definition(*[x, y][: len(parameters)])
            except TypeError:
                continue
    return results


def on_limits(dtype, backend):
    values = limits_of(dtype)
    x, y = tf.placeholder(dtype, [len(values), 1]), tf.placeholder(dtype, [None])
    ops = every_elementwise_op(x, y)
    if dtype.is_integer:
        ops["Pow"] = x ** tf.maximum(y, 0)
    assert len(ops) > 15
    return ops, tf.compile([x, y], ops, backend=backend)(
        values[:, None], values[values != 0] if dtype.is_integer else values
    )


@pytest.mark.parametrize(
    "dtype", [tf.float32, tf.float64, tf.int8, tf.uint8, tf.int32, tf.int64], ids=repr
)
def test_both_back_ends_agree_at_the_limits_of_a_dtype(dtype):
    (_, plain), (_, native) = on_limits(dtype, "numpy"), on_limits(dtype, "native")
    for name, want in plain.items():
        if want.dtype.kind == "f":
            limits = np.finfo(want.dtype)
            np.testing.assert_allclose(
                native[name], want, 64 * limits.eps, limits.tiny, err_msg=name
            )
        else:
            np.testing.assert_array_equal(native[name], want, name)


@pytest.mark.parametrize("dtype", [tf.float16, tf.int16], ids=repr)
def test_narrow_dtypes_stay_narrow(dtype):
    ops, results = on_limits(dtype, "numpy")
    assert [name for name, op in ops.items() if results[name].dtype != op.dtype.numpy] == []


@pytest.mark.parametrize("name", INTEGER_DIVISIONS)
def test_integer_division_by_zero_raises(session, name):
    y = tf.placeholder(tf.int32, [2])
    with pytest.raises(tf.errors.InvalidArgumentError, match="division by zero"):
        session.run(getattr(tf, name)(7, y), {y: [1, 0]})


def test_an_integer_to_a_negative_power_raises(session):
    y = tf.placeholder(tf.int32, [])
    with pytest.raises(tf.errors.InvalidArgumentError, match="negative integer powers"):
        session.run(2**y, {y: -1})


@pytest.mark.parametrize(
    "name", ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "lt", "le", "gt", "ge"]
)
def test_an_operator_takes_a_tensor_on_either_side(run, name):
    function, a, b = getattr(operator, name), np.array([7.0, 2.0, 3.0]), np.array([2.0, 2.0, -4.0])
    x, y = tf.constant(a, tf.float32), tf.constant(b, tf.float32)
    for got in run([function(x, y), function(a, y), function(x, b), function(a.tolist(), y)]):
        assert got.dtype in (np.float32, bool)
        np.testing.assert_allclose(got, function(a, b), 1e-6)


def test_the_logical_and_unary_operators(run):
    p, q, x = tf.constant([True, True, False]), np.array([True, False, False]), tf.constant(-2)
    assert np.array_equal(
        run([p & q, q | p, p ^ q, ~p]), [[1, 0, 0], [1, 1, 0], [0, 1, 0], [0, 0, 1]]
    )
    assert run([-x, abs(x)]) == [2, 2]


@pytest.mark.parametrize(
    ("build", "error", "cause"),
    [
        (lambda: tf.constant(1.0) + tf.constant(1), TypeError, "float32 and int32 differ"),
        (lambda: tf.atan2(tf.constant(1.0), tf.constant(1.0, tf.float64)), TypeError, "differ"),
        (lambda: tf.constant(1) * 0.5, TypeError, "Expected int32"),
        (lambda: tf.floor(1), TypeError, "Floor: int32 is not among"),
        (lambda: tf.xlogy(1, 2), TypeError, "Xlogy: int32 is not among"),
        (lambda: tf.is_nan("a"), TypeError, "string is not among"),
        (lambda: tf.logical_and(1, 0), TypeError, "int32 is not among"),
        (lambda: tf.scalar_mul([1.0, 2.0], [1.0, 2.0]), ValueError, "takes a scalar first"),
        (lambda: tf.add_n([]), ValueError, "at least one"),
        (lambda: tf.add_n([[1], [1, 2]]), ValueError, "not compatible"),
    ],
)
def test_bad_operands_raise_while_building(build, error, cause):
    with pytest.raises(error, match=cause):
        build()


def test_scalar_mul_checks_an_unknown_rank_when_it_runs(run):
    factor = tf.placeholder(tf.float32)
    with pytest.raises(tf.errors.InvalidArgumentError, match="shape"):
        run(tf.scalar_mul(factor, [1.0, 2.0]), {factor: [1, 2]})


def test_scalar_mul_keeps_a_sparse_gradient_sparse(run):
    table = tf.ones([5, 2])
    (rows,) = tf.gradients(tf.gather(table, [3]), table)
    scaled = run(tf.scalar_mul(3, rows))
    assert (scaled.values.tolist(), scaled.indices.tolist()) == ([[3, 3]], [3])
