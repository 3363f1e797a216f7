import math
import tracemalloc

import numpy as np
import pytest

import autodiff as tf


def chain(x, count, step, checkpoints):
    return tf.while_loop(
        lambda i, _: i < count, lambda i, s: (i + 1, step(s)), (0, x), checkpoints=checkpoints
    )[1]


def fewest_replays(steps, slots):
    """Griewank and Walther's bound, less the replay that each step gets when it is undone."""
    repeats = next(r for r in range(steps + 1) if math.comb(slots + r, slots) >= steps)
    return repeats * steps - math.comb(slots + repeats, slots + 1) if steps else 0


@pytest.mark.parametrize("slots", [1, 2, 3, 10, 1000])
def test_the_schedule_replays_as_few_steps_as_any_can(slots, monkeypatch):
    x, n = tf.placeholder(tf.float64, []), tf.placeholder(tf.int32, [])
    (slope,) = tf.gradients(chain(x, n, tf.sin, slots), x)
    function, calls, sine = tf.compile([x, n], slope, "numpy"), [], np.sin
    monkeypatch.setattr(np, "sin", lambda x: calls.append(x) or sine(x))
    for steps in (0, 1, 2, 7, 10, 11, 57):
        calls.clear()
        want, state = 1.0, 1.0
        for _ in range(steps):
            want, state = want * math.cos(state), math.sin(state)
        assert function(1.0, steps) == pytest.approx(want)
        assert len(calls) == fewest_replays(steps, slots)


def test_memory_is_that_of_the_checkpoints():
    x = tf.placeholder(tf.float64, [10_000])
    function = tf.compile([x], tf.gradients(chain(x, 500, tf.sin, 8), x), "numpy")
    start = np.ones(10_000)
    function(start)
    tracemalloc.start()
    function(start)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < (8 + 10) * start.nbytes  # The rest is the values that a step works with.


def test_a_replay_repeats_no_py_func_and_no_print(session, capfd):
    x, calls = tf.placeholder(tf.float64, []), []

    def factor():
        calls.append(len(calls) + 2.0)
        return calls[-1]

    def step(s):
        asked = tf.cond(
            s > 0, lambda: tf.reshape(tf.py_func(factor, [], tf.float64), []), lambda: s
        )
        return tf.Print(s * s * asked, [], "step") / s

    y = chain(x, 4, step, 2)
    assert session.run([y, tf.gradients(y, x)[0]], {x: 0.5}) == pytest.approx([60, 120])
    assert len(calls) == capfd.readouterr().err.count("step") == 4


def test_a_print_does_not_make_a_checkpointed_loop_stack_what_it_passes_on():
    x = tf.placeholder(tf.float64, [3])
    y = chain(x, 4, lambda s: tf.sin(tf.Print(s, [], "step")), 2)
    assert "append(" not in tf.compile([x], [y, *tf.gradients(y, x)]).source


def test_a_replay_has_the_data_the_draws_and_the_variables_that_the_loop_had(session):
    x, v = tf.placeholder(tf.float64, []), tf.Variable(np.float64(0))
    numbers = tf.data.make_one_shot_iterator(tf.data.Dataset.range(1, 100))

    def step(state):
        with tf.control_dependencies([v.assign_add(1)]):
            factor = v * tf.cast(numbers.get_next(), tf.float64)
        drawn = tf.random_uniform([], 1, 2, tf.float64)
        return state[0] * factor * drawn * x, state[1] * drawn

    y, draws = chain((tf.ones_like(x), tf.ones_like(x)), 4, step, 2)
    session.run(v.initializer)
    slope, product, count = session.run([tf.gradients(y, x)[0], draws, v], {x: 2})
    assert slope == pytest.approx(4 * 2**3 * 24**2 * product)
    assert (count, session.run(numbers.get_next())) == (4, 5)


@pytest.mark.parametrize("walk", [tf.scan, tf.foldl, tf.foldr])
def test_checkpoints_bound_the_memory_of_a_walk_over_rows_and_copy_no_list(walk):
    rows, depth = np.full((60, 1000), 0.1), 10
    x = tf.placeholder(tf.float64, rows.shape)

    def step(state, row):
        for _ in range(depth):
            state = tf.sin(state + row)
        return state

    plain, bounded = (
        tf.compile([x], tf.gradients(tf.sqrt(walk(step, x, checkpoints=n)), x), "numpy")
        for n in (None, 4)
    )
    np.testing.assert_allclose(bounded(rows), plain(rows), rtol=1e-12)
    tracemalloc.start()
    bounded(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    # The results and the cotangents are each as large as the rows.
    assert peak < 0.7 * depth * rows.nbytes
    assert " = list(" not in bounded.source
