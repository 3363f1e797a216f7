"""Ops with no C form, inside a loop that runs as C."""

import numpy as np
import pytest

import autodiff as tf
from autodiff.compiler.codegen import arranging
from tests.compiler.test_open_sizes import X, looped


def called(function, *arrays):
    """The types of the ops that C calls Python for. All else must be one region."""
    explanation = function.explain(*arrays)
    assert all(reason.endswith("so C calls it") for _, reason in explanation.fallbacks)
    assert len(explanation.regions) == 1
    return {origin.type for origin, _ in explanation.fallbacks}


def test_python_gets_copies_and_gives_any_size():
    x, seen = tf.placeholder(tf.float64, [6]), []

    def term(i):
        y = tf.py_func(lambda part: seen.append(part) or np.tile(part, 2), [2 * x[:i]], tf.float64)
        return tf.reduce_sum(tf.reshape(y, [-1])[1:])

    function = tf.compile([x], looped(4, term), "native")
    assert called(function, X) == {"PyFunc", "Reshape"}
    np.testing.assert_allclose(function(X), sum(np.tile(2 * X[:i], 2)[1:].sum() for i in range(4)))
    assert [part.tolist() for part in seen] == [(2 * X[:i]).tolist() for i in range(4)]


def test_text_from_outside_the_loop_is_handed_on():
    words = tf.placeholder(tf.string, [None])
    y = looped(3, lambda i: tf.cast(tf.strings.length(words[i] + tf.as_string(i)), tf.float64))
    function = tf.compile([words], y, "native")
    assert "StringLength" in called(function, ["a", "bc", ""])
    assert [function(["a", "bc", ""]), function(["abc", "é", "d"])] == [6, 9]


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_an_exception_ends_the_run_and_changes_no_variable(error):
    def fail(i, j):
        if (i, j) == (2, 1):
            raise error("my own words")
        return 1.0

    count = tf.Variable(np.float64(0))
    y = looped(
        4, lambda i: looped(3, lambda j: count.assign_add(tf.py_func(fail, [i, j], tf.float64)))
    )
    with tf.Session(backend="native") as session:
        session.run(count.initializer)
        expected = tf.errors.InvalidArgumentError if error is ValueError else error
        with pytest.raises(expected, match="my own words") as caught:
            session.run(y)
        assert error is not ValueError or "iteration 1, inside iteration 2" in str(caught.value)
        assert session.run(count) == 0


def test_the_writes_before_the_end_of_the_data_stand():
    total = tf.Variable(np.zeros(3))
    iterator = tf.data.make_one_shot_iterator(tf.data.Dataset.from_tensor_slices(X.reshape(2, 3)))
    y = looped(9, lambda _: total.assign_add(iterator.get_next())[0])
    with tf.Session(backend="native") as session:
        session.run(total.initializer)
        assert called(tf.compile([], y, "native")) == {"IteratorGetNext"}
        with pytest.raises(tf.errors.OutOfRangeError):
            session.run(y)
        np.testing.assert_array_equal(session.run(total), X[:3] + X[3:])


def test_a_counter_calls_python_only_at_its_limit():
    count = tf.Variable(0)
    y = looped(9, lambda _: tf.cast(count.count_up_to(5), tf.float64))
    with tf.Session(backend="native") as session:
        session.run(count.initializer)
        assert called(tf.compile([], y, "native")) == set()
        with pytest.raises(tf.errors.OutOfRangeError, match="iteration 5"):
            session.run(y)
        assert session.run(count) == 5


def test_a_branch_whose_rank_is_unknown_calls_python_only_where_it_is_taken():
    def term(i):
        rare = lambda: tf.py_func(lambda: 10.0, [], tf.float64)  # noqa: E731
        y = tf.cond(tf.equal(i, 2), rare, lambda: tf.cast(i, tf.float64))
        y.set_shape([])
        return y

    function = tf.compile([], looped(4, term), "native")
    assert "Cond" not in called(function) and function() == 14


@pytest.mark.parametrize("length", range(6, 22))
def test_its_inputs_last_where_a_long_function_is_cut_before_the_call(monkeypatch, length):
    monkeypatch.setattr(arranging, "_LONGEST_FUNCTION", length)
    x = tf.placeholder(tf.float64, [])

    def step(i, total):
        term = tf.py_func(lambda a, b, c: a + 10 * b + 100 * c, [x, total, x + total], tf.float64)
        return i + 1, tf.reshape(term, [])

    total = tf.while_loop(lambda i, _: i < 2, step, (0, x))[1]
    assert tf.compile([x], total, "native")(1.0) == 1 + 10 * 211 + 100 * 212
