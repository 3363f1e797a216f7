from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import autodiff as tf


def test_reads_come_before_writes_and_a_fetched_variable_after(session):
    v = tf.Variable(1)
    write = v.assign_add(10)
    session.run(v.initializer)
    assert session.run([write, v + 0, v.read_value(), v]) == [11, 1, 1, 11]


def test_a_control_dependency_puts_a_read_after_a_write(session):
    v = tf.Variable(1)
    with tf.control_dependencies([v.assign(5)]):
        after = v * 2
    assert session.run(after) == 10


def test_writes_run_in_the_order_they_were_built(session):
    v = tf.Variable(1)
    slow = tf.foldl(lambda total, x: total + x, tf.range(4))
    writes = [v.assign(slow), v.assign_add(1), v.assign_sub(3)]
    assert session.run([writes[::-1], v]) == [[4, 7, 6], 4]


def test_two_variables_swap(session):
    a, b = tf.Variable([1]), tf.Variable([2])
    session.run(tf.global_variables_initializer())
    session.run([a.assign(b), b.assign(a)])
    assert np.array(session.run([a, b])).tolist() == [[2], [1]]


def test_a_loop_that_holds_a_write_counts_as_one_write(session):
    v = tf.Variable(0)
    loop = tf.while_loop(lambda i: i < 3, lambda i: v.assign_add(1), [0])
    session.run(v.initializer)
    assert session.run([loop, v + 0, v.assign_add(10)]) == [3, 0, 13]


def test_a_run_that_raises_commits_no_write(session):
    v, index = tf.Variable([1, 2]), tf.placeholder(tf.int32, [])
    failing = tf.gather(v.assign_add([5, 5]), index)
    session.run(v.initializer)
    with pytest.raises(tf.errors.InvalidArgumentError):
        session.run(failing, {index: 2})
    assert session.run(v).tolist() == [1, 2]


def test_feeds_and_results_never_alias_a_variable_or_each_other(session):
    v, x = tf.Variable(np.zeros(2)), tf.placeholder(tf.float64, [2])
    fed, twice = np.ones(2), 2 * x
    results = session.run([v.assign(x), v, x, twice, twice, twice[:], tf.constant([1.0])], {x: fed})
    for k, array in enumerate([fed, *results]):
        array[0] = 10 + k
    assert [array[0] for array in [fed, *results]] == list(range(10, 18))
    assert session.run(v).tolist() == [1, 1]


def test_an_initial_value_may_read_another_variable(session):
    first = tf.Variable(tf.random_uniform([]))
    second = tf.Variable(tf.cond(first < 2, lambda: first + 1, lambda: 0.0))
    session.run([second.initializer, first.initializer])
    a, b = session.run([first, second])
    assert b == a + 1


def test_an_uninitialized_variable_fails_only_where_it_is_read(session):
    v, wanted = tf.Variable(3, name="weights"), tf.placeholder(tf.bool, [])
    assert session.run(tf.cond(wanted, v.read_value, lambda: 0), {wanted: False}) == 0
    maybe = tf.cond(wanted, lambda: v.assign(3).op, tf.no_op)
    session.run(maybe, {wanted: False})
    assert not session.run(tf.is_variable_initialized(v))
    with pytest.raises(tf.errors.FailedPreconditionError, match=r"(?s)'weights'.*test_state.py"):
        session.run(v + 1)
    session.run(maybe, {wanted: True})
    assert session.run(v) == 3


def test_an_assignment_of_another_shape_is_refused_unless_the_variable_allows_it(session):
    fixed, free = tf.Variable([1]), tf.Variable([1], validate_shape=False)
    x = tf.placeholder(tf.int32)
    assert session.run([free.assign(x), free], {x: [1, 2]})[1].tolist() == [1, 2]
    with pytest.raises(tf.errors.InvalidArgumentError):
        session.run(fixed.assign(x), {x: [1, 2]})


def test_threads_lose_no_update(session):
    v = tf.Variable(0)
    step = v.assign(tf.foldl(lambda total, _: total + 1, tf.range(10), v))
    session.run(v.initializer)
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda _: session.run(step), range(200)))
    assert session.run(v) == 2000


def test_a_seed_gives_the_same_draws_on_both_back_ends_whatever_else_is_fetched():
    tf.set_random_seed(3)
    other = tf.random_uniform([2])
    draws = tf.map_fn(lambda _: tf.random_uniform([4]), tf.zeros([3]))
    on_numpy, on_native = tf.Session(backend="numpy"), tf.Session(backend="native")
    on_native.run(other)
    runs = [on_numpy.run(draws) for _ in range(2)]
    np.testing.assert_array_equal(runs, [on_native.run([other, draws])[1] for _ in range(2)])
    assert len(np.unique(runs)) == 2 * 3 * 4


def test_a_cond_that_holds_a_write_counts_as_one_write(session):
    v, wanted = tf.Variable(1), tf.placeholder(tf.bool, [])
    first = tf.cond(wanted, lambda: v.assign(5), lambda: 0)
    fetches = [v.assign_add(1), first, v * 1, v]
    session.run(v.initializer)
    assert session.run(fetches, {wanted: True}) == [6, 5, 1, 6]


def test_a_failed_run_takes_back_no_call_and_no_element(session):
    element, seen = tf.data.make_one_shot_iterator(tf.data.Dataset.range(9)).get_next(), []
    noted = tf.py_func(lambda k: seen.append(int(k)) or k, [element], tf.int64)
    with pytest.raises(tf.errors.InvalidArgumentError):
        session.run(tf.gather([1], noted + 5))
    assert (seen, session.run(element)) == ([0], 1)
