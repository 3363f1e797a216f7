import numpy as np
import pytest

import autodiff as tf
from autodiff.compiler.passes.ownership import insert_copies
from tests.compiler.programs import after, fed, loops, names, optimized, three_times

START = np.array([1.0, 2.0, 3.0])
FIRST = np.array([1.0, 0.0, 0.0])


@pytest.fixture
def x():
    return fed(3)


def bumped(x):
    """`x + FIRST`, as an update in place."""
    return tf.tensor_scatter_nd_add(x, [[0]], np.ones(1))


def copies(fetches):
    return names(after(insert_copies, of=fetches)).count("Copy")


def copies_in_loops(fetches):
    return names(loops(optimized(fetches))).count("Copy")


@pytest.mark.parametrize(("keeps_old", "count"), [(False, 0), (True, 1)])
def test_an_update_is_in_place_unless_the_old_value_is_still_needed(x, keeps_old, count):
    old = tf.TensorArray(x.dtype, 2).write(0, x)
    new = old.write(1, x).stack()
    y = new + old.read(tf.cast(new[0, 0], tf.int32)) if keeps_old else new + 1
    assert copies(y) == count


def test_a_condition_that_scatters_into_the_state_leaves_it_as_it_was(x, session):
    def test(i, y):
        return bumped(y)[0] < 5

    # The body does not read `y`, so only the loop's outputs need it after the condition.
    _, y = tf.while_loop(test, lambda i, y: (i + 1, x * (i + 1)), (np.float64(0), -x))
    np.testing.assert_array_equal(session.run(y, {x: START}), 4 * START)


def test_a_feed_and_a_constant_are_copied_before_an_update(x, run):
    given, fetches = START.copy(), [bumped(x), bumped(tf.constant(np.zeros(2000)))[:3] + x]
    for _ in range(2):
        np.testing.assert_array_equal(run(fetches, {x: given}), [START + FIRST] * 2)


def test_a_view_keeps_the_elements_from_before_an_update(x, run):
    old = -x
    view = old[::-1]
    np.testing.assert_array_equal(run(bumped(old) + view, {x: START}), FIRST - START - START[::-1])


def test_reading_before_an_update_costs_no_copy(x):
    old = -x
    assert copies(tf.sin(old) + bumped(old)) == 0


def test_an_update_may_take_its_own_target_as_an_operand(x, run):
    old = -x
    new = tf.tensor_scatter_nd_add(old, [[2], [1], [0]], old)
    assert copies(new) == 1
    np.testing.assert_array_equal(run(new, {x: START}), -START - START[::-1])


def test_a_mutable_operand_is_copied_into_a_list_but_not_into_a_tensor(x, run):
    old = -x
    added = tf.tensor_scatter_nd_add(tf.exp(x), [[2], [1], [0]], old)
    assert copies([added, bumped(old)]) == 0
    items = tf.TensorArray(x.dtype, 1).write(0, old)
    y = bumped(old) + items.read(0)
    np.testing.assert_array_equal(run(y, {x: START}), FIRST - 2 * START)


def test_two_loop_variables_that_start_as_one_value_part_ways(x, run):
    start = -x
    a, b = three_times(lambda a, b: (bumped(a), bumped(bumped(b))), start, start)
    np.testing.assert_array_equal(run([a, b], {x: START}), [3 * FIRST - START, 6 * FIRST - START])


def test_state_that_is_never_updated_does_not_share_state_that_is(x, run):
    start = -x
    _, lagging = three_times(lambda a, b: (bumped(a), a), start, start)
    np.testing.assert_array_equal(run(lagging, {x: START}), 2 * FIRST - START)


def test_each_iteration_updates_its_own_copy_of_a_value_from_outside(x, run):
    outer = -x
    (y,) = three_times(lambda y: (y + tf.tensor_scatter_nd_add(outer, [[0]], y[1:2]),), x)
    np.testing.assert_array_equal(run(y, {x: START}), [-2, -4, -6])


def test_a_value_is_not_updated_while_a_later_loop_or_branch_reads_it(x, run):
    old = -x
    new = bumped(old)
    (looped,) = three_times(lambda y: (y + old,), new)
    chosen = tf.cond(new[0] < 9, lambda: new + old, lambda: x)
    np.testing.assert_array_equal(run(looped, {x: START}), FIRST - 4 * START)
    np.testing.assert_array_equal(run(chosen, {x: START}), FIRST - 2 * START)


def test_updates_flow_through_loops_and_branches_with_no_copy(x):
    def step(y):
        (y,) = three_times(lambda y: (bumped(y),), y)
        return (bumped(tf.cond(y[0] > 0, lambda: bumped(bumped(y)), lambda: -y)),)

    # The one copy is of the view `y[0]`.
    assert copies_in_loops(three_times(step, x)) == 1


def test_no_result_shares_memory_with_a_feed_or_another_result(x):
    y = -x
    results = tf.compile([x], [x, x[::-1], y, tf.identity(y), y[1:]], backend="numpy")(START)
    arrays = [START, *results]
    assert not any(np.shares_memory(a, b) for k, a in enumerate(arrays) for b in arrays[:k])


def test_a_journaled_variable_goes_through_a_loop_and_back_with_no_copy():
    table = tf.Variable(tf.zeros([5000]))

    def step(i):
        with tf.control_dependencies([tf.scatter_add(table, [i], [1.0])]):
            return i + 1

    program = optimized(tf.while_loop(lambda i: i < 3, step, [0]).op)
    assert program.journaled and "Copy" not in names(program)
    assert program.final_values["Variable"] in program.mutable


def test_a_variable_may_be_initialized_in_a_branch_beside_an_update(x, run):
    variable = tf.Variable(START)
    write = tf.cond(x[0] > 0, lambda: variable.assign(bumped(x)), lambda: x)
    run(write, {x: START})
    np.testing.assert_array_equal(run(variable), START + FIRST)


def test_a_view_is_copied_before_an_update(x, run):
    old = -x
    y = bumped(old[::-1]) + old
    np.testing.assert_array_equal(run(y, {x: START}), FIRST - START[::-1] - START)


def test_state_that_a_branch_may_leave_alone_is_updated_with_no_copy(x):
    flag = fed(dtype=tf.bool)
    y = three_times(lambda y: (tf.cond(flag, lambda: bumped(y), lambda: y),), x)
    assert copies_in_loops(y) == 0


def test_a_predicate_is_not_updated_before_its_branch_reads_it():
    flag = fed() > 0
    lowered = tf.tensor_scatter_nd_update(flag, np.zeros((1, 0), np.int32), [False])
    chosen = tf.cond(flag, lambda: tf.logical_not(lowered), lambda: False)
    assert copies(tf.logical_not(chosen)) == 1
