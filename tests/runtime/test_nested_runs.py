"""A `py_func` or a dataset that uses the session from inside one of its runs."""

import pickle

import numpy as np
import pytest

import autodiff as tf


@pytest.fixture
def table(session):
    variable = tf.Variable(np.zeros(5000))  # Large enough to be scattered into in place.
    session.run(variable.initializer)
    return variable


def after(op, function):
    with tf.control_dependencies([op]):
        return tf.py_func(function, [], [])


def test_an_inner_run_save_or_dataset_sees_the_writes_so_far(session, table, tmp_path):
    saver, first, seen = tf.train.Saver(), table[0], []
    iterator = tf.data.Dataset.range(9).map(lambda _: table[0]).make_initializable_iterator()
    session.run(iterator.initializer)
    step = tf.scatter_add(table, [0], 1.0)
    session.run(after(step, lambda: saver.save(session, tmp_path / "inner")))
    session.run(after(step, lambda: seen.append(session.run(first))))
    with tf.control_dependencies([step]):
        seen.append(session.run(iterator.get_next()))
    assert [tf.train.load_variable(tmp_path, "Variable")[0], *seen] == [1, 2, 3]
    assert session.run(first) == 3


def test_a_save_from_a_training_loop_holds_that_steps_values(session, table, tmp_path):
    count, copies = tf.Variable(0), []
    f = tf.compile([], table[0], session=session)

    def save():
        saver.save(session, tmp_path / "model", len(copies))
        copies.append(pickle.dumps(f))

    def body(i):
        step = tf.group(tf.scatter_add(table, [0], 2.0), count.assign_add(1))
        with tf.control_dependencies([after(step, save)]):
            return i + 1

    saver = tf.train.Saver([table, count])
    session.run(count.initializer)
    failing = after(tf.while_loop(lambda i: i < 3, body, [0]), lambda: 1 / 0)
    with pytest.raises(tf.errors.UnknownError):
        session.run(failing)
    assert (session.run(count), f()) == (0, 0)
    for step in range(3):
        saver.restore(session, tmp_path / f"model-{step}")
        assert (session.run(count), f()) == (step + 1, 2 * step + 2)
        assert pickle.loads(copies[step])() == 2 * step + 2


def test_a_dataset_in_a_loop_sees_the_last_iterations_writes(session):
    power = tf.Variable(1)
    rows = tf.data.Dataset.range(9).map(lambda _: power + 0).make_initializable_iterator()
    session.run([power.initializer, rows.initializer])
    session.run(tf.map_fn(lambda _: power.assign_add(rows.get_next()), tf.range(4)))
    assert session.run(power) == 16


def test_a_variable_that_the_outer_run_initialized_has_a_value_inside_it(session):
    v, seen = tf.Variable(3), []
    with pytest.raises(tf.errors.UnknownError):
        session.run(after(v.initializer, lambda: seen.append(session.run(v)) or 1 / 0))
    assert seen == [3] and not session.run(tf.is_variable_initialized(v))


def test_two_writes_of_which_one_would_be_lost_are_refused(session, table):
    inner = tf.scatter_add(table, [1], 1.0)
    with pytest.raises(tf.errors.FailedPreconditionError, match="would be lost"):
        session.run(after(tf.scatter_add(table, [0], 1.0), lambda: session.run(inner)))
    assert not session.run(table).any()
    assert session.run(inner).sum() == 1


def test_an_inner_write_leaves_the_outer_read_a_snapshot(session, table):
    inner, read = tf.scatter_add(table, [0], 1.0), table.read_value()
    with tf.control_dependencies([after(read, lambda: session.run(inner.op))]):
        total = tf.reduce_sum(read)
    assert (session.run(total), session.run(table).sum()) == (0, 1)


def test_inner_and_outer_runs_draw_different_numbers(session):
    noise, draws = tf.random_uniform([], seed=1), []
    outer = [noise, after(noise, lambda: draws.append(session.run(noise)))]
    for _ in range(2):
        draws.append(session.run(outer)[0])
    assert len(set(draws)) == 4
