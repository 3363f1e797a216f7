"""A scatter into a large variable costs its rows, and keeps every promise about state."""

import pickle
import threading
import tracemalloc

import numpy as np
import pytest

import autodiff as tf

ROWS = 50_000
START = np.arange(ROWS * 8, dtype=np.float64).reshape(ROWS, 8)


@pytest.fixture
def table(session):
    variable = tf.Variable(START)
    session.run(variable.initializer)
    return variable


@pytest.fixture
def rows():
    return tf.placeholder(tf.int32, [None])


def added(*indices):
    result = START.copy()
    np.add.at(result, list(indices), 1)
    return result


def in_a_loop(table, rows):
    def body(k):
        step = tf.cond(
            tf.not_equal(rows[k], 7),
            lambda: tf.scatter_add(table, rows[k], 1.0)[0, 0] * 0,
            lambda: tf.zeros([], tf.float64),
        )
        return k + 1 + tf.cast(step, tf.int32)

    return tf.while_loop(lambda k: k < tf.size(rows), body, [0])


def at_once(table, rows):
    return tf.scatter_add(table, rows, 1.0).op


def twice(table, rows):
    return tf.group(tf.scatter_add(table, rows[:2], 1.0), tf.scatter_add(table, rows[2:], 1.0))


def test_assigning_to_a_slice_costs_the_slice(session, table, rows):
    step = table[rows[0] : rows[1]].assign(-1.0).op
    session.run(step, {rows: [1, 2]})
    tracemalloc.start()
    session.run(step, {rows: [-2, ROWS + 5]})
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < ROWS
    assert np.flatnonzero(session.run(table)[:, 0] < 0).tolist() == [1, ROWS - 2, ROWS - 1]


@pytest.mark.parametrize("write", [at_once, twice, in_a_loop])
def test_a_write_copies_no_table_and_a_failed_one_changes_nothing(session, table, rows, write):
    step = write(table, rows)
    session.run(step, {rows: [1, 2, 1, 3]})
    memory = session._state.values[table.op.name]
    tracemalloc.start()
    session.run(step, {rows: [5, 1, 6, 6]})
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < START.nbytes / 20 and session._state.values[table.op.name] is memory
    with pytest.raises(tf.errors.InvalidArgumentError):
        session.run(step, {rows: [6, 9, 6, ROWS]})
    np.testing.assert_array_equal(session.run(table), added(1, 2, 1, 3, 5, 1, 6, 6))


def test_an_interrupt_after_the_write_undoes_it(session, table, rows):
    def interrupt():
        raise KeyboardInterrupt

    with tf.control_dependencies([at_once(table, rows)]):
        last = tf.py_func(interrupt, [], [])
    with pytest.raises(KeyboardInterrupt):
        session.run(last, {rows: [4, 4]})
    np.testing.assert_array_equal(session.run(table), START)


def test_reads_and_fetches_are_snapshots(session, table, rows):
    fetches = [table.read_value(), table[3], tf.scatter_add(table, rows, 1.0), table]
    first = session.run(fetches, {rows: [3]})
    for _ in range(2):
        session.run(at_once(table, rows), {rows: [3]})
    for got, want in zip(first, [START, START[3], added(3), added(3)], strict=True):
        np.testing.assert_array_equal(got, want)
        got[...] = -1
    np.testing.assert_array_equal(session.run(table), added(3, 3, 3))


def test_a_scatter_into_a_read_leaves_the_variable_alone(session, table, rows):
    other = tf.tensor_scatter_nd_add(table.read_value(), [[0, 0]], [5.0])
    result, _ = session.run([other, at_once(table, rows)], {rows: [1]})
    assert (result - START).sum() == 5
    np.testing.assert_array_equal(session.run(table), added(1))


def test_a_failure_after_a_dense_and_a_sparse_write_changes_nothing(session, table, rows):
    step = tf.scatter_add(tf.scatter_add(table.assign(table * 2), [1], 1.0), rows, 1.0).op
    with pytest.raises(tf.errors.InvalidArgumentError):
        session.run(step, {rows: [-1]})
    np.testing.assert_array_equal(session.run(table), START)


def test_what_was_fed_pickled_or_begun_as_a_transaction_is_not_changed(session, table, rows):
    fed, given, step = START.copy(), tf.placeholder(tf.float64), at_once(table, rows)
    session.run(table.assign(given).op, {given: fed})
    session.run(step, {rows: [2]})
    wide = tf.compile([], table, session=session).in_float64()
    pickled = pickle.dumps(wide)
    with pytest.raises(ZeroDivisionError), session._state.transaction():
        session.run(step, {rows: [2]})
        raise ZeroDivisionError
    session.run(step, {rows: [3]})
    np.testing.assert_array_equal(fed, START)
    np.testing.assert_array_equal([wide(), pickle.loads(pickled)()], [added(2)] * 2)
    np.testing.assert_array_equal(session.run(table), added(2, 3))


def test_threads_lose_no_update_while_the_shapes_keep_changing(session, table, rows, monkeypatch):
    monkeypatch.setattr("autodiff.compiler.executable.MOST_VERSIONS", 2)
    step = at_once(table, rows)

    def work():
        for count in range(1, 21):
            session.run(step, {rows: [0] * count})

    threads = [threading.Thread(target=work) for _ in range(6)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    np.testing.assert_array_equal(session.run(table), added(*[0] * 6 * 210))
