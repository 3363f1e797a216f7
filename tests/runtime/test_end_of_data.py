"""A loop that ends with OutOfRangeError keeps the writes that ran before its end."""

import pickle

import numpy as np
import pytest

import autodiff as tf


def numbers(*bounds):
    return tf.data.Dataset.range(*bounds).make_one_shot_iterator()


def zero():
    return tf.Variable(np.int64(0))


def after(op, build):
    with tf.control_dependencies([op]):
        return build()


def repeated(step, times=100):
    return tf.while_loop(lambda i: i < times, lambda i: after(step(), lambda: i + 1), [0])


def run_out(session, fetches, feeds=None):
    session.run(tf.global_variables_initializer())
    with pytest.raises(tf.errors.OutOfRangeError):
        session.run(fetches, feeds)


@pytest.mark.parametrize(
    "loop",
    [
        repeated,
        lambda step: repeated(lambda: repeated(step, 2)),
        lambda step: repeated(lambda: tf.cond(tf.random_uniform([]) < 2, step, zero().value)),
        lambda step: tf.cond(tf.random_uniform([]) < 2, lambda: repeated(step), lambda: 0),
        lambda step: tf.while_loop(lambda i: step() >= 0, lambda i: i + 1, [0]),
        lambda step: tf.map_fn(lambda _: step(), tf.zeros([9], tf.int64)),
        lambda step: tf.scan(lambda a, _: a + step(), tf.zeros([9], tf.int64)),
    ],
)
def test_every_kind_of_loop_keeps_what_it_made_of_its_data(session, loop):
    total, rows = zero(), numbers(1, 6)
    run_out(session, loop(lambda: total.assign_add(rows.get_next())))
    assert session.run(total) == 15


def test_earlier_writes_stand_and_later_ones_do_not(session):
    before, steps, total, later, rows = zero(), zero(), zero(), zero(), numbers(1, 4)
    loop = after(
        before.assign_add(7),
        lambda: repeated(lambda: total.assign_add(after(steps.assign_add(1), rows.get_next))),
    )
    run_out(session, after(loop, lambda: later.assign_add(1)))
    assert session.run([before, steps, total, later]) == [7, 4, 6, 0]


def test_an_inner_loop_keeps_its_data_when_the_outer_one_runs_out(run):
    total, epochs, rows, tests = zero(), zero(), numbers(1, 100), numbers(1)

    def epoch():
        training = repeated(lambda: total.assign_add(rows.get_next()), 2)
        return after(after(training, lambda: epochs.assign_add(1)), tests.get_next)

    run_out(run.__self__, repeated(epoch))
    assert run([total, epochs]) == [1 + 2 + 3 + 4, 2]


def test_a_loop_that_draws_its_next_batch_last_keeps_the_step_on_every_batch(run):
    total, rows = zero(), numbers(1, 4)

    def step(batch):
        return after(total.assign_add(batch), rows.get_next)

    run_out(run.__self__, tf.while_loop(lambda _: True, step, [rows.get_next()]))
    assert run(total) == 1 + 2 + 3


def test_a_write_that_does_not_wait_for_the_data_counts_only_finished_iterations(run):
    steps, total, rows = zero(), zero(), numbers(1, 4)
    loop = repeated(lambda: tf.group(steps.assign_add(1), total.assign_add(rows.get_next())))
    run_out(run.__self__, loop)
    assert run([steps, total]) == [3, 6]


def test_another_error_in_the_loop_undoes_everything(run):
    total, rows = zero(), numbers(5)
    loop = repeated(lambda: total.assign_add(tf.gather(np.arange(3), rows.get_next())))
    run(total.initializer)
    with pytest.raises(tf.errors.InvalidArgumentError):
        run(loop)
    assert run(total) == 0


def test_the_end_of_the_data_outside_a_loop_undoes_everything(run):
    total, rows = zero(), numbers(3)
    loop = repeated(lambda: total.assign_add(rows.get_next()), 3)
    run_out(run.__self__, after(loop, rows.get_next))
    assert run(total) == 0


def test_training_to_the_end_is_the_same_as_a_run_for_each_step(session):
    def model():
        w, step = tf.Variable([0.5, -1.0], dtype=tf.float64), zero()
        data = tf.data.Dataset.from_tensor_slices(np.arange(8.0).reshape(4, 2))
        rows, adam = data.make_one_shot_iterator(), tf.train.AdamOptimizer(0.1)

        def train():
            return adam.minimize(tf.reduce_sum((w * rows.get_next() - 1) ** 2), step, [w])

        return train, lambda: np.hstack(session.run([w, step, *adam.variables()]))

    (in_loop, looped), (alone, stepped) = model(), model()
    loop, one_step = repeated(in_loop), alone()
    run_out(session, loop)
    for _ in range(4):
        session.run(one_step)
    np.testing.assert_allclose(looped(), stepped(), rtol=1e-12)
    assert looped()[2] == 4


@pytest.mark.parametrize("writes_first", [False, True])
def test_a_large_table_that_changes_in_place_keeps_the_finished_rows(session, writes_first):
    table, untouched = tf.Variable(tf.zeros([5000])), tf.Variable(tf.zeros([5000]))
    rows = numbers(1, 4)

    def step():
        first = tf.scatter_add(table, [0], [1.0]) if writes_first else tf.no_op()
        return tf.scatter_add(table, [after(first, rows.get_next)], [2.0])

    run_out(session, [repeated(step), tf.scatter_add(untouched, [0], [1.0])])
    assert session.run(table)[:5].tolist() == [4 * writes_first, 2, 2, 2, 0]
    assert not session.run(untouched).any()


def test_a_hash_table_keeps_its_inserts(run):
    table = tf.lookup.experimental.DenseHashTable(tf.int64, tf.int64, 0, -1, -2)
    rows = numbers(4)
    run_out(run.__self__, repeated(lambda: table.insert(key := rows.get_next(), key * key)))
    assert run(table.lookup(np.arange(5))).tolist() == [0, 1, 4, 9, 0]


def test_a_kept_value_does_not_alias_a_feed(run):
    v, x, rows = tf.Variable([0.0]), tf.placeholder(tf.float32, [1]), numbers(1)
    fed = np.ones(1, np.float32)
    run_out(run.__self__, repeated(lambda: after(rows.get_next(), lambda: v.assign(x))), {x: fed})
    fed[0] = 2
    assert run(v) == 1


@pytest.mark.parametrize("count", [0, 3])
def test_a_variable_is_initialized_only_if_an_iteration_set_it(run, count):
    last, rows = tf.Variable(np.int64(9), collections=[]), numbers(count)
    run_out(run.__self__, repeated(lambda: last.assign(rows.get_next())))
    assert run(tf.is_variable_initialized(last)) == bool(count)


def test_the_next_epoch_draws_other_random_numbers(run):
    last, rows = tf.Variable(0.0), tf.data.Dataset.range(1).make_initializable_iterator()
    loop = repeated(lambda: after(rows.get_next(), lambda: last.assign(tf.random_normal([]))))
    drawn = set()
    for _ in range(2):
        run(rows.initializer)
        run_out(run.__self__, loop)
        drawn.add(run(last))
    assert len(drawn) == 2


def test_count_up_to_ends_a_loop_that_is_otherwise_all_c(backend):
    count, total, times = zero(), zero(), tf.placeholder(tf.int32, [])
    loop = repeated(lambda: total.assign_add(tf.count_up_to(count, 5)), times)
    f = pickle.loads(pickle.dumps(tf.compile([times], [loop, count, total], backend)))
    assert f(2) == [2, 2, 1] and not f.explain(2).fallbacks
    with pytest.raises(tf.errors.OutOfRangeError, match="iteration 3"):
        f(100)
    assert f(0) == [0, 5, 10]


def test_a_python_function_that_stops_the_loop_keeps_the_step_that_it_saw(session):
    steps = zero()

    def judge(count):
        if count == 3:
            raise StopIteration

    run_out(session, repeated(lambda: tf.py_func(judge, [steps.assign_add(1)], [])))
    assert session.run(steps) == 3
