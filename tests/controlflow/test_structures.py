"""How the results of loops and branches are nested and converted."""

import contextlib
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


@contextlib.contextmanager
def wrapped(block):
    with block:
        yield


def after_other_ops(block):
    with block:
        tf.square(2.0)
        return 7


def computed(block):
    for number in range(7, 9):
        with block, tf.name_scope("inner"):
            return int(number)


def in_a_wrapper(block):
    with wrapped(block):
        return 7


def in_a_stack(block):
    with contextlib.ExitStack() as stack:
        stack.enter_context(block)
        return 7


def through_a_call(block):
    with tf.control_dependencies([]):
        return after_other_ops(block) if block else 0


def after_an_empty_block(block):
    with block:
        pass
    return 7


def after_a_return_not_taken(block):
    with block:
        if block is None:
            return 0
    return 7


def after_an_inner_block(block):
    with tf.control_dependencies([]):
        with block:
            pass
        return 7


def after_a_break(block):
    while True:
        with block:
            break
    return 7


def in_a_later_iteration(block):
    for is_last in (False, True):
        if is_last:
            return 7
        with block:
            pass


def after_a_call(block):
    after_other_ops(block)
    return 7


def before_a_block_in_an_exit(block):
    @contextlib.contextmanager
    def finishing():
        yield
        with block:
            tf.no_op()

    with finishing():
        return 7


def lifted(block):
    with block, tf.control_dependencies(None):
        return 7


INSIDE = [after_other_ops, computed, in_a_wrapper, in_a_stack, through_a_call]
OUTSIDE = [after_an_empty_block, after_a_return_not_taken, after_an_inner_block, after_a_break]
OUTSIDE += [in_a_later_iteration, after_a_call, before_a_block_in_an_exit, lifted]


@pytest.mark.parametrize("function", INSIDE + OUTSIDE)
def test_a_number_takes_the_dependencies_of_just_the_blocks_around_its_return(session, function):
    v = tf.Variable(0)
    for caller in CALLERS.keys() - {"tuple"}:
        result = CALLERS[caller](lambda: function(tf.control_dependencies([v.assign_add(1)])))
        session.run(v.initializer)
        assert session.run(result) == 7
        assert session.run(v) == (function in INSIDE), caller


def test_a_constant_that_a_condition_or_a_dataset_returns_keeps_its_assertion(run):
    def checked(x):
        with tf.control_dependencies([tf.Assert(x > 5, [x])]):
            return False

    numbers = tf.data.Dataset.range(3)
    datasets = numbers.map(checked), numbers.filter(checked)
    elements = [tf.data.make_one_shot_iterator(dataset).get_next() for dataset in datasets]
    for result in [*elements, tf.while_loop(checked, lambda i: i + 1, [0])]:
        with pytest.raises(tf.errors.InvalidArgumentError):
            run(result)


def test_out_of_a_branch_only_a_variables_gradient_stays_in_rows():
    def gradient(x):
        y = tf.cond(tf.placeholder(tf.bool, []), lambda: tf.gather(x, 0), lambda: tf.gather(x, 1))
        return tf.gradients(y, x)[0]

    assert isinstance(gradient(tf.Variable([1.0, 2.0])), tf.IndexedSlices)
    assert isinstance(gradient(tf.constant([1.0, 2.0])), tf.Tensor)
