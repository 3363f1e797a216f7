import numpy as np
import pytest

import autodiff as tf
from autodiff.compiler.passes import specializing
from autodiff.compiler.passes.dead_code import drop_dead_code
from tests.compiler.programs import fed, lowered, names, only_loop, specialized, three_times


@pytest.fixture
def x():
    return tf.placeholder(tf.float64)


def test_shape_arithmetic_and_unbroadcasting_fold(x):
    (slope,) = tf.gradients(tf.sin(x) * tf.cos(x), x)
    assert {"Shape", "SumTo"} <= set(names(lowered(slope)))
    assert not {"Shape", "SumTo"} & set(names(specialized(slope, (3,))))


def test_a_loops_state_gets_what_holds_in_every_iteration(x):
    growing, same = three_times(lambda a, b: (tf.concat([a, b], 0), -b), x, x)
    loop = only_loop(specialized(growing + tf.reduce_sum(same), (2, 5)))
    assert [value.spec.shape for value in loop.state[2:]] == [(None, 5), (2, 5)]


def test_nested_loops_do_not_multiply_the_visits_to_the_innermost(monkeypatch):
    def nested(depth, y):
        return three_times(lambda y: (nested(depth - 1, y),), y)[0] if depth else tf.sin(y)

    visits, block = [], specializing._Inference.block
    monkeypatch.setattr(specializing._Inference, "block", lambda *a: visits.append(a) or block(*a))
    specialized(nested(8, fed()))
    assert len(visits) < 2**8


@pytest.mark.parametrize(
    ("make", "steps"),
    [
        (lambda: tf.sin(np.ones(100)), []),
        (lambda: tf.sin(np.ones(5000)), ["Sin"]),
        (lambda: tf.where(np.arange(5000) % 2 == 0), []),
        (lambda: tf.range(5000), ["Range"]),
        (lambda: tf.Print(1.0, [2.0]), ["Print"]),
        (lambda: tf.print(1.0), ["PrintV2"]),
    ],
)
def test_small_results_and_constant_indices_fold_but_not_large_ones_or_effects(make, steps):
    assert names(specialized(make())) == steps


def test_equal_small_constants_become_one_value():
    first, second = specialized([tf.constant([1.0, 2.0]), tf.constant([1.0, 2.0])]).block.results
    assert first is second


@pytest.mark.parametrize(("shape", "step"), [((2,), "Sin"), ((3,), "Cos")])
def test_a_branch_on_a_shape_is_decided(x, shape, step):
    y = tf.cond(tf.size(x) < 3, lambda: tf.sin(x), lambda: tf.cos(x))
    assert names(specialized(y, shape)) == [step]


def test_a_size_that_both_sides_agree_on_is_a_constant(x):
    size = tf.cond(x[0] > 0, lambda: tf.size(x), lambda: tf.size(-x))
    assert specialized(size, (4,)).block.results[0].constant == 4


def test_a_check_goes_only_if_it_surely_passes(x):
    check = tf.Assert(tf.size(x) < 3, ["too long"])
    assert "Assert" not in names(specialized(check, (2,)))
    assert "Assert" in names(specialized(check, (3,)))


def then_more(y):
    return tf.sin(y)


def then_a_branch(y):
    return tf.cond(y[0] > 0, lambda: y, lambda: -y)


def then_a_loop(y):
    return tf.while_loop(lambda y: y[0] > 0, lambda y: y - 1, [y])


def then_a_list(y):
    return tf.TensorArray(y.dtype, 1).write(0, y).read(0)


def then_text(y):
    return tf.as_string(y)


@pytest.mark.parametrize("rest", [then_more, then_a_branch, then_a_loop, then_a_list, then_text])
def test_an_op_that_cannot_take_its_shapes_fails_only_if_it_is_reached(x, run, rest):
    is_taken, unfit = fed(dtype=tf.bool), lambda: rest(tf.reshape(x, [3]))
    y = tf.cond(is_taken, unfit, lambda: rest(x))
    assert "Fail" in names(specialized(y, (2,), ()))
    assert run(y, {x: [0, 0], is_taken: False}).shape == (2,)
    for fetch in (y, unfit()):
        with pytest.raises(tf.errors.InvalidArgumentError, match="Reshape"):
            run(fetch, {x: [0, 0], is_taken: True})


def test_reading_a_list_that_nothing_wrote_fails(run):
    with pytest.raises(tf.errors.InvalidArgumentError, match="no element of the TensorArray"):
        run(tf.TensorArray(tf.float64, 1).read(0) + 1)


def test_the_gradient_of_a_loop_that_could_only_fail_is_fine_if_it_never_runs(x, run):
    count = fed(dtype=tf.int32)

    def step(i, y):
        return i + 1, y * tf.reduce_sum(tf.reshape(x * y, [3]))

    _, y = tf.while_loop(lambda i, _: i < count, step, (0, tf.reduce_sum(x)))
    (slope,) = tf.gradients(y, x)
    assert "Fail" in names(specialized(slope, (2,), ()))
    np.testing.assert_array_equal(run(slope, {x: [5, 6], count: 0}), [1, 1])


def test_only_a_write_that_may_not_happen_leaves_a_flag_among_the_results():
    sure, unsure, flag = tf.Variable(1.0, name="sure"), tf.Variable(1.0, name="unsure"), fed()
    writes = [sure.assign(2.0), tf.cond(flag > 0, lambda: unsure.assign(2.0), lambda: 0.0)]
    program = drop_dead_code(
        specialized(writes, variables=[False] * len(lowered(writes).variables))
    )
    assert (program.maybe_initialized, program.fetch_count) == (("unsure",), 2)


def test_a_variable_with_no_value_does_not_hide_the_writes_that_stand_at_the_end_of_a_loop(run):
    counter, total, never = tf.Variable(0), tf.Variable(0), tf.Variable(0)

    def step(i):
        maybe = tf.cond(tf.size(i) > 1, lambda: never.assign(1), lambda: 0)
        with tf.control_dependencies([maybe, total.assign_add(1)]):
            return i + counter.count_up_to(2)

    run([counter.initializer, total.initializer])
    with pytest.raises(tf.errors.OutOfRangeError):
        run(tf.while_loop(lambda i: i < 99, step, [0]))
    assert run([counter, total]) == [2, 3]


def test_a_size_that_a_loop_keeps_is_a_constant_unless_the_loop_is_endless(x):
    (size,) = three_times(lambda _: (tf.size(x),), tf.size(x))
    endless = tf.while_loop(lambda n: n > 0, lambda _: tf.size(x), [tf.size(x)])
    results = specialized([size, endless], (4,)).block.results
    assert [result.constant for result in results] == [4, None]
