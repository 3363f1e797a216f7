"""How the results of loops and branches are nested and converted."""

from collections import namedtuple

import pytest

import autodiff as tf

Pair = namedtuple("Pair", "count value")


@pytest.mark.parametrize("wrap", [list, tuple])
@pytest.mark.parametrize("nested", [Pair, lambda a, b: {"a": a, "b": b}, lambda *both: list(both)])
def test_a_loop_over_one_nest_keeps_the_list_around_it(run, wrap, nested):
    def step(state):
        count, value = tf.nest.flatten(state)
        return nested(count + 1, value * 2)

    def go(state):
        return tf.nest.flatten(state)[0] < 3

    start = wrap([nested(0, 1)])
    assert run(tf.while_loop(go, lambda s: wrap([step(s)]), start)) == wrap([nested(3, 8)])
    assert run(tf.while_loop(go, step, start, maximum_iterations=2)) == nested(2, 4)


def test_a_loop_unwraps_one_tensor_or_array_but_not_a_sparse_tensor(run):
    def after_one_step(start):
        return tf.while_loop(lambda _: True, lambda x: [x], [start], maximum_iterations=1)

    assert run(after_one_step({"only": 1})) == {"only": 1}
    assert isinstance(after_one_step(tf.TensorArray(tf.int32, 1)), tf.TensorArray)
    (sparse,) = after_one_step(tf.SparseTensor([[0]], [5], [2]))
    assert run(sparse.values).tolist() == [5]


def rows(index, dtype):
    return tf.IndexedSlices([1.0 + index], tf.constant([index], dtype), tf.constant([2], dtype))


def test_branches_may_index_their_rows_with_different_dtypes(session):
    which = tf.placeholder(tf.int32, [])
    branches = [lambda: rows(0, tf.int32), lambda: rows(1, tf.int64)]
    for chosen in tf.cond(which < 1, *branches), tf.switch_case(which, branches):
        assert chosen.indices.dtype is tf.int64
        dense = tf.convert_to_tensor(chosen)
        assert [session.run(dense, {which: k}).tolist() for k in (0, 1)] == [[1, 0], [0, 2]]


def test_a_loop_keeps_the_index_dtype_that_its_rows_entered_with(run):
    _, final = tf.while_loop(
        lambda i, _: i < 1, lambda i, _: (i + 1, rows(1, tf.int64)), [0, rows(0, tf.int32)]
    )
    assert final.indices.dtype is tf.int32
    assert run(tf.convert_to_tensor(final)).tolist() == [0, 2]


CALLERS = {
    "cond": lambda f: tf.cond(tf.constant(True), f, lambda: 7),
    "tuple": lambda f: tf.cond(tf.constant(False), lambda: (0, 0), lambda: f(tf.constant(1)))[1],
    "case": lambda f: tf.case([(tf.constant(True), f)], lambda: 0),
    "lone branch": lambda f: tf.switch_case(0, [f]),
    "loop": lambda f: tf.while_loop(lambda x: x < 7, lambda _: f(), [0]),
    "map": lambda f: tf.map_fn(lambda _: f(), tf.constant([0]))[0],
    "fold": lambda f: tf.foldl(lambda *_: f(), tf.constant([0]), 0),
}


@pytest.mark.parametrize("caller", CALLERS)
def test_a_returned_number_keeps_its_control_dependencies(session, caller):
    first, second = tf.Variable(0), tf.Variable(0)

    def function(beside=None):
        with tf.control_dependencies([first.assign_add(1)]):  # noqa: SIM117
            with tf.control_dependencies([second.assign_add(1)]):
                return 7 if beside is None else (beside + 1, 7)

    result = CALLERS[caller](function)
    session.run(tf.global_variables_initializer())
    assert session.run(result) == 7
    assert session.run([first, second]) == [1, 1]


def test_a_returned_number_takes_no_dependency_of_an_earlier_block(run):
    v = tf.Variable(0)

    def branch():
        tf.group(v.assign_add(1))
        return 7

    run(v.initializer)
    assert run(tf.cond(tf.constant(True), branch, lambda: 0)) == 7
    assert run(v) == 0


def test_out_of_a_branch_only_a_variables_gradient_stays_in_rows():
    def gradient(x):
        y = tf.cond(tf.placeholder(tf.bool, []), lambda: tf.gather(x, 0), lambda: tf.gather(x, 1))
        return tf.gradients(y, x)[0]

    assert isinstance(gradient(tf.Variable([1.0, 2.0])), tf.IndexedSlices)
    assert isinstance(gradient(tf.constant([1.0, 2.0])), tf.Tensor)
