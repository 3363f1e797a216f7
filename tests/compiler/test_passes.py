import numpy as np
import pytest

import autodiff as tf
from autodiff.compiler.lowering import lower
from autodiff.compiler.passes.algebra import bypass_broadcasts
from autodiff.compiler.passes.common_subexpressions import merge_common_subexpressions
from autodiff.compiler.passes.dead_code import drop_dead_code
from autodiff.compiler.passes.invariants import forward_unchanged_values, hoist_loop_invariants
from autodiff.compiler.passes.ownership import insert_copies
from autodiff.compiler.passes.specializing import specialize
from autodiff.compiler.program import Instruction, Loop, walk


def specialized(fetch, feed, shape):
    return drop_dead_code(specialize(lower(feed.graph, [fetch], [feed]), [shape], []))


def names(nodes):
    return [node.primitive.name for node in walk(nodes) if isinstance(node, Instruction)]


def only_loop(program):
    (loop,) = [node for node in program.block.nodes if isinstance(node, Loop)]
    return loop


def three_times(step, *state):
    return tf.while_loop(lambda i, *_: i < 3, lambda i, *s: (i + 1, *step(*s)), (0, *state))[1:]


@pytest.fixture
def x():
    return tf.placeholder(tf.float32)


def test_specializing_folds_shape_arithmetic_and_unbroadcasting(x):
    (slope,) = tf.gradients(tf.sin(x) * tf.cos(x), x)
    assert {"Shape", "SumTo"} <= set(names(lower(x.graph, [slope], [x]).block.nodes))
    assert not {"Shape", "SumTo"} & set(names(specialized(slope, x, (3,)).block.nodes))


def test_specializing_finds_what_holds_in_every_iteration(x):
    growing, same = three_times(lambda a, b: (tf.concat([a, b], 0), -b), x, x)
    loop = only_loop(specialized(growing + tf.reduce_sum(same), x, (2, 5)))
    assert [value.spec.shape for value in loop.state[2:]] == [(None, 5), (2, 5)]


def test_algebra_keeps_nan_and_the_sign_of_zero(x, session):
    results = session.run([x * 0, x - x, x / x, 1 / (x + 0), 1 / (x * 1)], {x: [np.inf, -0.0]})
    want = [[np.nan, 0], [np.nan, 0], [np.nan, np.nan], [0, np.inf], [0, -np.inf]]
    np.testing.assert_array_equal(results, want)


def test_a_product_with_filled_ones_goes(x):
    program = bypass_broadcasts(specialized(tf.sin(x) * tf.ones_like(x), x, (5000,)))
    assert names(drop_dead_code(program).block.nodes) == ["Sin"]


def test_equal_instructions_merge_but_not_across_branches(x):
    y = tf.sin(x) + tf.cond(x > 0, lambda: tf.sin(x) * tf.cos(x), lambda: tf.cos(x))
    found = names(merge_common_subexpressions(specialized(y, x, ())).block.nodes)
    assert (found.count("Sin"), found.count("Cos")) == (1, 2)


def test_state_that_is_only_passed_on_leaves_the_loop(x):
    y, _ = three_times(lambda a, b: (a * b, b), x, x)
    program = specialized(y, x, ())
    assert (
        len(only_loop(forward_unchanged_values(program)).state) == len(only_loop(program).state) - 1
    )


def test_state_that_only_a_shape_needed_is_dead(x):
    y, _ = three_times(lambda a, b: (a + tf.ones_like(b), tf.sin(b)), x, x)
    assert "Sin" not in names(specialized(y, x, (2,)).block.nodes)


def test_invariants_are_hoisted_unless_they_can_fail(x):
    (y,) = three_times(lambda a: (a * tf.exp(x) + tf.gather(x, tf.cast(x[0], tf.int32)),), x)
    inside = names(only_loop(hoist_loop_invariants(specialized(y, x, (2,)))).body.nodes)
    assert "Exp" not in inside and "GatherV2" in inside


@pytest.mark.parametrize(("keeps_old", "copies"), [(False, 0), (True, 1)])
def test_an_update_is_in_place_unless_the_old_value_is_still_needed(x, keeps_old, copies):
    old = tf.TensorArray(x.dtype, 2).write(0, x)
    new = old.write(1, x).stack()
    y = new + old.read(tf.cast(new[0], tf.int32)) if keeps_old else new + 1
    assert names(insert_copies(specialized(y, x, ())).block.nodes).count("Copy") == copies
