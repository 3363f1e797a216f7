"""A `Map` in lanes gives what its elements give one by one, however its body is rearranged."""

import numpy as np
import pytest

import autodiff as tf
from autodiff.compiler.printing import describe
from tests.compiler.codegen.test_chunks import in_turn, iterated
from tests.compiler.programs import fed, optimized
from tests.samples import numbers

COUNT = 150

STEPS = {
    "subscripts": lambda y, w: tf.stack([y[1], y[2] - w[0, 0] * tf.sin(y[0]), y[0] * y[1]]),
    "broadcasts": lambda y, w: tf.reduce_sum(tf.sin(y[:, None] * w[:, :2]), 1),
    "products": lambda y, w: tf.tanh(w[:, :2] @ (w[:2] @ y[:, None]))[:, 0],
    "moves": lambda y, w: tf.pad(y[::-1], [[1, 0]], constant_values=0.5)[:3] * tf.gather(w[0], 2),
    "folds": lambda y, w: tf.cumsum(y) * tf.reduce_mean(y * w[1]) + tf.reduce_prod(y),
    "choices": lambda y, w: tf.where(y > 0.1, y * w[0], tf.reduce_max(y) - y),
    "branch": lambda y, w: tf.cond(y[0] > 0, lambda: tf.sin(y * w[2]), lambda: y[::-1]),
    "whole": lambda y, w: tf.nn.softmax(tf.tensordot(w, y, 1)),
    "nested": lambda y, w: iterated(lambda z: tf.sin(tf.roll(z, 1, 0) + y * w[0]), y, 2),
}


def compare(backend, element, *arrays, tolerance=1e-11):
    """Values and gradients, against those of a plain loop."""
    x, w = feeds = [tf.placeholder(a.dtype, a.shape) for a in arrays]
    ys = [mapping(lambda row: element(row, w), x) for mapping in (tf.map_fn, in_turn)]
    ours, theirs = ([y, *tf.gradients(y * y, feeds)] for y in ys)
    found = tf.compile(feeds, ours, backend)(*arrays)
    for got, want in zip(found, tf.compile(feeds, theirs, "numpy")(*arrays), strict=True):
        np.testing.assert_allclose(got, want, tolerance, tolerance * np.abs(want).max())


@pytest.mark.parametrize("backend", ["numpy", pytest.param("native", marks=pytest.mark.full)])
@pytest.mark.parametrize("step", STEPS.values(), ids=list(STEPS))
def test_a_loop_over_a_tiny_vector_keeps_its_values_and_slopes(backend, step):
    def element(row, w):
        return iterated(lambda y: step(y, w), row, 3)

    compare(backend, element, np.sin(numbers(COUNT, 3)), np.cos(3 * numbers(3, 3)))


def program_of(element, *shapes):
    x, w = feeds = [fed(*shape) for shape in shapes]
    y = tf.map_fn(lambda row: element(row, w), x)
    return describe(optimized(tf.gradients(y * y, feeds)))


def test_a_tiny_vector_is_carried_as_a_block_for_each_element():
    def element(row, w):
        return iterated(lambda y: STEPS["subscripts"](y, w), row, 3)

    text = program_of(element, (1024, 3), (3, 3))
    loops = [line for line in text.splitlines() if "loop(" in line and ": int32" in line]
    assert loops and all("[128]" in line and "[128, 3]" not in line for line in loops)


def two_layers(row, w):
    hidden = tf.tanh(row[None] @ w)
    return tf.matmul(w, hidden, transpose_b=True)[:, 0]


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-11), (np.float32, 1e-4)])
def test_outer_products_of_all_lanes_add_up_as_one_product(backend, dtype, tolerance):
    arrays = numbers(COUNT, 40).astype(dtype), numbers(40, 50).astype(dtype) / 9
    compare(backend, two_layers, *arrays, tolerance=tolerance)


def test_no_lane_holds_an_outer_product_of_its_own():
    text = program_of(two_layers, (640, 40), (40, 50))
    assert "float64[64, 50]" in text and "64, 40, 50]" not in text


def test_the_rows_of_a_cotangent_pass_through_no_list():
    assert "list of" not in program_of(lambda row, w: tf.sin(row * w), (500, 3), (3,))
