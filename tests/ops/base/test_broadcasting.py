"""Values and gradients under broadcasting, against NumPy, however little of a shape is known."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import autodiff as tf
from tests.samples import numbers, positive

# Each op, its value, and its partial derivatives at the broadcast shape.
OPS = [
    (tf.add, np.add, lambda x, y: (1, 1)),
    (tf.subtract, np.subtract, lambda x, y: (1, -1)),
    (tf.multiply, np.multiply, lambda x, y: (y, x)),
    (tf.divide, np.divide, lambda x, y: (1 / y, -x / y**2)),
    (tf.div_no_nan, np.divide, lambda x, y: (1 / y, -x / y**2)),
    (tf.pow, np.power, lambda x, y: (y * x ** (y - 1), x**y * np.log(x))),
    (tf.mod, np.mod, lambda x, y: (1, -(x // y))),
    (tf.maximum, np.maximum, lambda x, y: (x > y, x < y)),
    (tf.squared_difference, lambda x, y: (x - y) ** 2, lambda x, y: (2 * (x - y), 2 * (y - x))),
    (tf.atan2, np.arctan2, lambda x, y: (y / (x * x + y * y), -x / (x * x + y * y))),
    (tf.xlogy, lambda x, y: x * np.log(y), lambda x, y: (np.log(y), x / y)),
]


def quick(examples):
    return settings(max_examples=examples, derandomize=True, database=None, deadline=None)


@st.composite
def operands(draw, count):
    """Arrays that broadcast, each with a shape to declare that may hide any sizes, or the rank."""
    shapes = arrays.mutually_broadcastable_shapes(
        num_shapes=count, max_dims=3, min_side=0, max_side=3
    )
    results = []
    for seed, shape in enumerate(draw(shapes).input_shapes):
        sizes = st.tuples(*(st.sampled_from([size, None]) for size in shape))
        results.append((positive(*shape, seed=seed), draw(sizes | st.none())))
    return results


def summed_to(terms, array):
    """Adds each term to the element that broadcasting put at its place."""
    places = np.broadcast_to(np.arange(array.size).reshape(array.shape), terms.shape)
    return np.bincount(places.ravel(), terms.ravel(), array.size).reshape(array.shape) * 1.0


def check(ops, inputs, backend):
    values = [array for array, _ in inputs]
    weights = numbers(*np.broadcast_shapes(*(x.shape for x in values)), seed=9)
    with tf.Graph().as_default():
        xs = [tf.placeholder(tf.float64, declared) for _, declared in inputs]
        ys = [op(*xs) for op, _, _ in ops]
        fetches = [[y, *tf.gradients(y * weights, xs, unconnected_gradients="zero")] for y in ys]
        results = tf.compile(xs, fetches, backend=backend)(*values)
    for (_, reference, slopes), tensors, got in zip(ops, fetches, results, strict=True):
        gradients = map(summed_to, (weights * slope for slope in slopes(*values)), values)
        for tensor, result, want in zip(
            tensors, got, [reference(*values), *gradients], strict=True
        ):
            assert tensor.shape.is_compatible_with(want.shape) and result.shape == want.shape
            np.testing.assert_allclose(result, want, rtol=1e-11, atol=1e-12)


@quick(100)
@given(st.sampled_from(OPS), operands(2))
def test_an_op_and_its_gradients_broadcast(op, inputs):
    check([op], inputs, "numpy")


@quick(5)
@given(operands(2))
def test_they_broadcast_natively_too(inputs):
    check(OPS, inputs, "native")


@quick(40)
@given(operands(3))
def test_where_broadcasts_its_mask_and_hides_the_side_not_taken(inputs):
    def slopes(c, x, y):
        taken = (c > 1) & (x > 1)
        return 0, taken / np.abs(x - 1), ~taken

    def reference(c, x, y):
        return np.where((c > 1) & (x > 1), np.log(np.abs(x - 1)), y)

    def op(c, x, y):
        return tf.where_v2((c > 1) & (x > 1), 2 * tf.log(tf.sqrt(x - 1)), y)

    check([(op, reference, slopes)], inputs, "numpy")


@quick(40)
@given(operands(2))
def test_second_derivatives_broadcast(inputs):
    # The gradient is 2 x s, where s sums y**2 over the places that each element of x went to.
    (x, _), (y, _) = inputs
    whole = np.broadcast_shapes(x.shape, y.shape)
    sums = summed_to(np.broadcast_to(y * y, whole), x)
    weights = numbers(*x.shape, seed=9)
    with tf.Graph().as_default():
        xs = [tf.placeholder(tf.float64, declared) for _, declared in inputs]
        (first,) = tf.gradients(tf.square(xs[0] * xs[1]), xs[0])
        got = tf.compile(xs, tf.gradients(first * weights, xs), backend="numpy")(x, y)
    np.testing.assert_allclose(got[0], 2 * weights * sums, atol=1e-12, strict=True)
    np.testing.assert_allclose(got[1], summed_to(4 * weights * x * y, y), atol=1e-12, strict=True)


def test_one_graph_broadcasts_either_way_from_run_to_run(run):
    x, y = (tf.placeholder(tf.float64, [None]) for _ in range(2))
    gradients = tf.gradients(x * y, [x, y])
    # Enough lengths that the runner gives up on a program for each shape.
    for length in range(40):
        long = np.arange(float(length))
        for one, many in [(0, 1), (1, 0)]:
            got = run(gradients, {[x, y][one]: [2.0], [x, y][many]: long})
            assert got[one].tolist() == [long.sum()] and got[many].tolist() == [2.0] * length


def test_shapes_that_do_not_broadcast_raise_as_soon_as_they_are_known(session):
    with pytest.raises(ValueError, match=r"\(2,\) and \(3,\) do not broadcast"):
        tf.squared_difference([1, 2], [1, 2, 3])
    x = tf.placeholder(tf.float32)
    with pytest.raises(tf.errors.InvalidArgumentError, match="do not broadcast"):
        session.run(tf.xlogy(x, [1, 2, 3]), {x: [1, 2]})


def test_add_n_does_not_broadcast_at_run_time(session):
    x = tf.placeholder(tf.float32, [None])
    y = tf.placeholder(tf.float32, [None])
    with pytest.raises(tf.errors.InvalidArgumentError, match="not compatible"):
        session.run(tf.add_n([x, y]), {x: [1], y: [1, 2]})
