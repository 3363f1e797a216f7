import collections
import sys

import numpy as np
import pytest

import autodiff as tf


def test_Print_writes_the_first_elements_to_stderr(run, capsys):
    data = [[1.0, -2.0], "a", [True], np.arange(12).reshape(2, 2, 3), 1.23456789e10, np.ones(0)]
    assert run(tf.Print(7, data, "seen ", summarize=5)) == 7
    assert capsys.readouterr().err == (
        "seen [1 -2][a][1][[[0 1 2][3 4...]]...][1.23456788e+10][]\n"
    )


def test_Print_stops_after_first_n(run, capsys):
    x = tf.Print(0, [[1, 2, 3, 4]], first_n=2)
    for _ in range(3):
        run(x)
    assert capsys.readouterr().err == "[1 2 3...]\n" * 2


def test_Print_in_a_loop_prints_once_an_iteration_even_with_a_gradient(session, capsys):
    x = tf.constant(2.0)
    y = tf.while_loop(lambda i, y: i < 3, lambda i, y: (i + 1, tf.Print(y, [i]) * x), [0, 1.0])[1]
    assert session.run([y, *tf.gradients(y, x)]) == [8, 12]
    assert capsys.readouterr().err == "[0]\n[1]\n[2]\n"


def test_what_is_only_printed_gets_no_gradient():
    x = tf.constant(1.0)
    assert tf.gradients(tf.Print(2.0, [x]), x) == [None]


def test_print_lays_out_tensors_inside_python_values(run, capsys):
    Point = collections.namedtuple("Point", "x")
    one, two = tf.constant(1), tf.constant([2.5])
    run(tf.print("{}", 3, None, [one, "t"], {"b": one, "a": (two,)}, Point(two), sep="|", end="."))
    assert capsys.readouterr().err == "{}|3|None|[1, 't']|{'a': ([2.5],), 'b': 1}|Point(x=[2.5])."


def test_print_shows_both_ends_of_each_axis(run, capsys):
    run(tf.print(tf.reshape(tf.range(9), [3, 3]), summarize=1, output_stream=sys.stdout))
    run(tf.print(tf.constant("plain"), output_stream=sys.stdout))
    assert capsys.readouterr().out == "[[0 ... 2]\n ...\n [6 ... 8]]\nplain\n"


def test_print_appends_to_a_file(run, tmp_path):
    op = tf.print(tf.constant(1), output_stream=f"file://{tmp_path / 'log'}")
    run(op)
    run(op)
    assert (tmp_path / "log").read_text() == "1\n1\n"


def test_prints_follow_control_dependencies(session, capsys):
    with tf.control_dependencies([tf.print("first")]):
        second = tf.print("second")
    session.run(second)
    assert capsys.readouterr().err == "first\nsecond\n"


def test_bad_arguments_raise_at_once():
    with pytest.raises(ValueError, match="Cannot print to"):
        tf.print(1, output_stream="somewhere")
    with pytest.raises(ValueError, match="no value"):
        tf.print(tf.no_op())
    with pytest.raises(TypeError, match="must be a list"):
        tf.Print(1, tf.constant([1]))


def test_print_takes_a_path_and_names_one_that_it_cannot_write(run, tmp_path):
    run(tf.print(1, output_stream=tmp_path / "log"))
    assert (tmp_path / "log").read_text() == "1\n"
    with pytest.raises(tf.errors.NotFoundError, match="missing"):
        run(tf.print(1, output_stream=tmp_path / "missing" / "log"))
