import numpy as np
import pytest

import autodiff as tf
from autodiff.compiler.passes.dead_code import drop_dead_code
from autodiff.compiler.passes.invariants import (
    forward_unchanged_values,
    hoist_loop_invariants,
    share_invariant_histories,
)
from tests.compiler.programs import after, fed, loops, names, only_loop, optimized, three_times


def left_in_loop(fetch):
    return names([only_loop(after(hoist_loop_invariants, of=fetch))])


def test_state_that_is_only_passed_on_leaves_the_loop():
    x = fed()
    results = three_times(lambda a, b: (a * b, b), x, x)
    program = after(forward_unchanged_values, of=results)
    assert len(only_loop(program).state) == len(only_loop(after(of=results)).state) - 1
    assert program.block.results[1] is program.feeds[0]


@pytest.mark.parametrize("step", [lambda y: y, lambda y: y * 1])
def test_a_loop_that_never_moves_is_not_dropped_as_if_it_had_ended(step):
    first = fed(dtype=tf.int32)
    for start in (first, 0):
        end = tf.while_loop(lambda y: y < 1, step, [start])
        assert "while " in tf.compile([first], end + 1).source


def test_state_leaves_a_loop_whose_condition_is_a_flag_that_it_carries():
    x = fed()
    _, y = tf.while_loop(lambda going, y: going, lambda going, y: (y > 0, y), (x > 0, x))
    program = after(forward_unchanged_values, of=y)
    assert program.block.results == program.feeds


def test_a_branchs_output_is_forwarded_only_if_both_sides_give_one_outer_value():
    x, y = fed(), fed()
    outputs = tf.cond(x > 0, lambda: (x, x), lambda: (x, y))
    program = after(forward_unchanged_values, of=outputs)
    assert [result in program.feeds for result in program.block.results] == [True, False]


def test_what_a_side_keeps_for_its_gradient_is_forwarded_only_if_it_comes_from_outside():
    weight, x = tf.Variable(np.ones(2)), fed(2)
    y = tf.cond(x[0] > 0, lambda: tf.exp(x * weight), lambda: x)
    program = after(forward_unchanged_values, of=tf.gradients(y, x))
    forward = next(node for node in program.block.nodes if node.blocks)
    assert program.variables[0].value not in forward.blocks[0].results
    assert "Exp" in names(forward.blocks[0].nodes)


def test_invariants_are_hoisted_unless_they_can_fail():
    x = fed(2)
    (y,) = three_times(lambda a: (a * tf.exp(x) + tf.gather(x, tf.cast(x[0], tf.int32)),), x)
    inside = left_in_loop(y)
    assert "Exp" not in inside and "GatherV2" in inside


def test_what_follows_from_an_inner_loops_state_stays_in_it(run):
    x = fed()
    (y,) = three_times(lambda y: three_times(lambda z: (2 * z,), y), x)
    assert run(y, {x: 1}) == 2**9


def test_an_invariant_of_a_branch_in_a_loop_is_computed_once_and_never_stacked(session):
    x = fed(50)

    def step(i, y):
        return i + 1, tf.cond(tf.equal(i % 2, 0), lambda: y * tf.reduce_sum(tf.exp(x)), lambda: y)

    (slope,) = tf.gradients(tf.while_loop(lambda i, _: i < 5, step, (0, x[0]))[1], x)
    both = loops(optimized(slope))
    assert "Exp" not in names(both)
    assert sum(value.spec.size for value in both[0].state if value.spec.depth) == 2  # y, the choice
    at = np.linspace(-2, -1, 50)
    total = np.exp(at).sum()
    expected = at[0] * 3 * total**2 * np.exp(at) + total**3 * np.eye(50)[0]
    np.testing.assert_allclose(session.run(slope, {x: at}), expected, rtol=1e-13)


def test_an_invariant_that_outgrows_its_inputs_stays_in_a_branch_that_may_never_run():
    x = fed(2**21)

    def step(y):
        return (tf.cond(y < 0, lambda: tf.reduce_sum(x[:, None] * tf.exp(x)), lambda: y + 1),)

    inside = left_in_loop(three_times(step, x[0]))
    assert "Mul" in inside and "Exp" not in inside


def directly(step, y):
    return step(y)


def in_a_loop(step, y):
    return three_times(lambda y: (step(y),), y)[0]


def in_a_loop_in_a_branch(step, y):
    return tf.cond(y[0] > 0, lambda: in_a_loop(step, y), lambda: y)


@pytest.mark.parametrize(
    ("place", "factors"), [(directly, 3), (in_a_loop, 9), (in_a_loop_in_a_branch, 9)]
)
def test_a_variable_that_a_loop_only_reads_is_not_stacked(run, place, factors):
    weight, x = tf.Variable(np.arange(1.0, 6)), fed(5)
    (slope,) = tf.gradients(three_times(lambda y: (place(lambda y: y * weight, y),), x), x)

    def stacked_shapes(*passes):
        program = after(forward_unchanged_values, *passes, drop_dead_code, of=slope)
        return {v.spec.shape for loop in loops(program) for v in loop.state if v.spec.depth}

    assert (5,) in stacked_shapes() and (5,) not in stacked_shapes(share_invariant_histories)
    run(weight.initializer)
    np.testing.assert_array_equal(run(slope, {x: np.ones(5)}), np.arange(1.0, 6) ** factors)


def test_a_loop_that_ends_at_its_first_test_keeps_its_counter(run):
    tests, x = tf.Variable(0), fed()

    def never(y):
        with tf.control_dependencies([tests.assign_add(1)]):
            return tf.constant(False)

    run(tests.initializer)
    assert (run(tf.while_loop(never, lambda y: y + 1, [x]), {x: 5}), run(tests)) == (5, 1)
