import numpy as np
import pytest

import autodiff as tf
from autodiff.compiler.passes.recomputing import recompute_cheap_histories
from autodiff.compiler.program import Block, instruction
from autodiff.ops.lists.lists import LIST_SIZE
from tests.compiler.programs import after, fed, loops, optimized


def stacked_shapes(fetches):
    """Of the floats that the forward loop stacks."""
    specs = [value.spec for value in loops(optimized(fetches))[0].outputs]
    return sorted((x.shape for x in specs if x.depth and x.dtype.is_floating), key=str)


def slope_through(step, start, x):
    _, h = tf.while_loop(lambda i, _: i < 3, lambda i, h: (i + 1, step(i, h)), (0, start))
    return tf.gradients(h, x)[0]


def test_a_row_and_an_outer_sum_are_stacked_as_what_they_come_from():
    x = fed(3, 32, 32)
    slope = slope_through(
        lambda i, h: tf.reduce_sum(tf.sin(h[:, None] + x[0]) * x[i], 0), fed(32), x
    )
    # Only the sine is left, which is not cheap.
    assert stacked_shapes(slope).count((32, 32)) == 1


@pytest.mark.parametrize(
    ("make", "size", "is_stacked"),
    [
        (lambda h, w: h * w, 32, False),
        (lambda h, w: -(h * w), 32, False),
        (lambda h, w: h * w + 1 + 2 + 3, 32, True),
        (lambda h, w: h * w, 8, True),
        (lambda h, w: tf.stop_gradient(tf.sin(h * w)) + h, 32, True),
        (lambda h, w: tf.concat([h] * 32, 1), 32, True),
        (lambda h, w: tf.check_numerics(h * w, "it"), 32, True),
    ],
)
def test_only_a_large_value_that_is_a_few_cheap_steps_from_small_ones_is_not_stacked(
    make, size, is_stacked
):
    w, x = fed(size), fed(size, 1)
    slope = slope_through(lambda i, h: tf.reduce_sum(tf.sin(make(h, w)), 1, keepdims=True), x, x)
    assert ((size, size) in stacked_shapes(slope)) == is_stacked


def test_a_value_that_follows_from_a_stacked_one_shares_its_stack():
    x = fed(200)
    slope = slope_through(lambda i, h: tf.sin(h) + tf.sin(-h), x, x)
    assert stacked_shapes(slope) == [(200,)]


def test_a_value_is_not_traded_for_a_source_of_its_own_size():
    x = fed(200)
    slope = slope_through(lambda i, h: tf.sin(h + tf.stop_gradient(tf.cos(h))), x, x)
    assert stacked_shapes(slope) == [(200,)]


def test_a_stack_that_leaves_an_inner_loop_for_an_outer_one_stays(run):
    w, x = fed(32), fed(32, 1)

    def step(i, h):
        return i + 1, tf.reduce_mean(tf.square(h * w), 1, keepdims=True)

    slope = slope_through(lambda i, h: tf.while_loop(lambda j, _: j < 1, step, (0, h))[1], x, x)
    at = np.linspace(0.5, 1, 32)[:, None]
    np.testing.assert_allclose(run(slope, {w: np.ones(32), x: at}), 8 * at**7, rtol=1e-13)


def test_recomputed_values_give_the_gradient_of_the_unrolled_loop(session):
    xs = fed(3, 20, 20)

    def step(i, h):
        return i + 1, tf.reduce_sum(tf.sin(2 * (h[:, None] - h)) * xs[i], 0)

    _, looped = tf.while_loop(lambda i, _: i < 3, step, (0, xs[0, 0]))
    _, unrolled = step(*step(*step(0, xs[0, 0])))
    slopes = [tf.gradients(tf.gradients(h, xs)[0] ** 2, xs)[0] for h in (looped, unrolled)]
    got, want = session.run(slopes, {xs: np.random.default_rng(0).normal(0, 0.2, (3, 20, 20))})
    np.testing.assert_allclose(got, want, rtol=1e-9, atol=1e-12)


def test_a_value_is_computed_from_the_nearest_one_that_is_stacked_or_small():
    def step(i, h):
        total = h + tf.stop_gradient(tf.cos(h))
        return tf.sin(total) + tf.sin(-total)

    x, w, column = fed(200), fed(32), fed(32, 1)
    assert stacked_shapes(slope_through(step, x, x)) == [(200,)]

    def outer(i, h):
        small = h + tf.stop_gradient(tf.cos(h))
        return tf.reduce_sum(tf.sin(small + w), 1, keepdims=True)

    assert stacked_shapes(slope_through(outer, column, column)) == [(32, 1)]


def test_a_row_is_not_traded_for_a_table_of_unknown_size():
    x = fed(None, 200)
    slope = slope_through(lambda i, h: h + tf.sin(h[i]), x, x)
    assert (None, 200) not in stacked_shapes(slope)


def test_a_stack_that_is_not_only_read_is_not_replaced():
    w, x = fed(32), fed(32, 1)
    slope = slope_through(lambda i, h: tf.reduce_sum(tf.sin(h * w), 1, keepdims=True), x, x)
    program = after(of=slope)
    (stack,) = [v for v in loops(program)[0].outputs if v.spec.depth and v.spec.shape == (32, 32)]
    size = instruction(LIST_SIZE, [stack], program.block.nodes[0].origin)
    sized = program.with_block(Block((*program.block.nodes, size), size.outputs))
    assert recompute_cheap_histories(sized) == sized
