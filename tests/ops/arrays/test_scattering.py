import time

import numpy as np
import pytest

import autodiff as tf

STEPS = 500


def read(table, state, places):
    return table, state + tf.reduce_sum(tf.gather_nd(table, places))


def add(table, state, places):
    return tf.tensor_scatter_nd_add(table, places, [state, state]), state


def write(table, state, places):
    return tf.tensor_scatter_nd_update(table, places, [2 * state, state]), state


@pytest.mark.parametrize(("step", "slope"), [(read, 1), (add, 1 + 2 * STEPS), (write, 1 + STEPS)])
def test_a_step_of_a_loop_costs_its_rows_and_not_the_table(backend, step, slope):
    table, start = tf.placeholder(tf.float32, [4_000_000, 1]), tf.placeholder(tf.float32, [])

    def body(i, carried, state):
        changed, state = step(table if step is read else carried, state, [[i, 0], [i, 0]])
        return i + 1, carried if step is read else changed, state

    _, final, state = tf.while_loop(lambda i, *_: i < STEPS, body, [0, table, start])
    slopes = tf.gradients([final, state], [table, start])
    function = tf.compile([table, start], slopes, backend=backend)
    zeros = np.zeros(table.shape, np.float32)
    function(zeros, 1.0)

    def seconds(work):
        began = time.thread_time()
        work()
        return time.thread_time() - began

    assert function(zeros, 1.0)[1] == slope
    # One copy in each step would take five times as long as is allowed.
    one_copy = min(seconds(zeros.copy) for _ in range(3))
    steps = 0.3 * (backend == "numpy")
    assert seconds(lambda: function(zeros, 1.0)) < STEPS / 5 * one_copy + steps
    assert not zeros.any()


def test_the_last_of_many_equal_tuples_gets_the_whole_gradient(session):
    places = np.random.default_rng(0).integers(0, 9, (300, 2))
    indices, updates = tf.placeholder(tf.int64, [300, 2]), tf.placeholder(tf.float32, [300])
    y = tf.tensor_scatter_nd_update(tf.zeros([9, 9]), indices, updates)
    value, slope = session.run(
        [y, *tf.gradients(y, updates)], {indices: places, updates: range(300)}
    )
    last = {tuple(place): k for k, place in enumerate(places)}
    assert {place: value[place] for place in last} == last
    assert np.flatnonzero(slope).tolist() == sorted(last.values())


def test_a_write_leaves_its_input_as_it_was(session):
    x = tf.placeholder(tf.float32, [3])
    doubled = 2 * x
    shifted = tf.tensor_scatter_nd_update(doubled, [[1], [2]], doubled[:2])
    again = tf.tensor_scatter_nd_add(shifted, [[1], [2]], shifted[:2])
    results = session.run([doubled, again], {x: [1, 2, 3]})
    assert [result.tolist() for result in results] == [[2, 4, 6], [2, 4, 6]]


@pytest.mark.parametrize("take", [tf.gather, lambda x, rows: tf.gather_nd(x, rows[:, None])])
def test_the_gradient_of_ten_rows_of_a_million_is_ten_rows(session, take):
    table = tf.placeholder(tf.float32, [1_000_000, 4])
    rows = np.arange(10) * 99_999
    (slices,) = tf.gradients(3 * take(table, rows), table)
    assert isinstance(slices, tf.IndexedSlices)
    assert isinstance(-slices, tf.IndexedSlices)
    found = session.run(slices, {table: np.zeros(table.shape, np.float32)})
    np.testing.assert_array_equal(found.values, np.full((10, 4), 3))
    assert (found.indices.tolist(), found.dense_shape.tolist()) == (rows.tolist(), [1_000_000, 4])
