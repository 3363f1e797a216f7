"""A mistake names its cause and the line that made it, with TensorFlow's error class."""

import inspect
import os
import signal
import threading

import numpy as np
import pytest

import autodiff as tf

InvalidArgument = tf.errors.InvalidArgumentError


def line_above():
    return f"test_errors.py:{inspect.currentframe().f_back.f_lineno - 1}"


@pytest.mark.parametrize(
    ("mistake", "error", "cause"),
    [
        (lambda x: x + tf.ones([4]), ValueError, r"\(2, 3\) and \(4,\) do not broadcast"),
        (lambda x: x * tf.ones([], tf.float64), TypeError, "float32 and float64 differ.*tf.cast"),
        (lambda x: tf.matmul(x, x), ValueError, r"MatMul.*inner sizes, 3 and 2.*float32 \(2, 3\)"),
        (lambda x: tf.reshape(x, [4]), ValueError, "6 elements do not fill"),
        (lambda x: tf.nn.softmax(x, 2), ValueError, "Softmax.*axis 2 is out of range"),
        (lambda x: x[2], ValueError, "index 2 is out of bounds"),
    ],
)
def test_a_mistake_in_a_shape_or_dtype_raises_on_its_line(mistake, error, cause):
    with pytest.raises(
        error, match=f"(?s){cause}.*test_errors.py:{mistake.__code__.co_firstlineno}"
    ):
        mistake(tf.ones([2, 3]))


def test_a_missing_feed(session):
    x = tf.placeholder(tf.float32, [2], name="data")
    line = line_above()
    with pytest.raises(InvalidArgument, match=f"(?s)must feed.*'data'.*{line}") as caught:
        session.run(x + 1)
    assert caught.value.op is x.op


def test_a_feed_of_the_wrong_shape(session):
    x = tf.placeholder(tf.float32, [None, 2], name="data")
    line = line_above()
    with pytest.raises(ValueError, match=rf"(?s)shape \(3,\).*'data:0'.*\(\?, 2\).*{line}"):
        session.run(x + 1, {x: [1, 2, 3]})


@pytest.mark.parametrize("value", ["text", None, [[1], [1, 2]], [1, None], 2**40, np.nan, 1j])
def test_a_feed_that_is_not_numbers_of_the_dtype(run, value):
    x = tf.placeholder(tf.int32, name="data")
    with pytest.raises((TypeError, ValueError), match="Cannot feed Tensor 'data:0'"):
        run(x, {x: value})


@pytest.mark.parametrize(
    ("access", "cause"),
    [
        (lambda x, i: x[i], "index 3 is out of bounds for axis 0 with size 3"),
        (lambda x, i: x[-1 - i], "index -4 is out of bounds for axis 0 with size 3"),
        (lambda x, i: tf.gather(x, [0, i])[0], r"index 3 is not in \[0, 3\)"),
        (lambda x, i: tf.slice(x, [i], [1])[0], "the slice 3:4 is not within axis 0"),
        (lambda x, i: tf.cast(1 // (i - 3), x.dtype), "integer division by zero"),
    ],
)
def test_a_failure_in_a_loop_gives_the_iterations(session, access, cause):
    x = tf.placeholder(tf.float32, [3])

    def inner(total, i):
        return total + tf.foldl(lambda t, j: t + access(x, i + j), tf.range(2), 0.0)

    line = f"test_errors.py:{access.__code__.co_firstlineno}"
    with pytest.raises(
        InvalidArgument, match=f"(?s){cause}.*{line}.*iteration 1, inside iteration 2"
    ):
        session.run(tf.foldl(inner, tf.range(5), 0.0), {x: [1, 2, 3]})


def test_a_failure_in_a_gradient_gives_the_forward_line_and_iteration(session):
    x = tf.placeholder(tf.float32, [])

    def step(total, i):
        @tf.custom_gradient
        def checked(u):
            return u, lambda grad: grad * tf.gather([1.0, 1.0], 2 - i)

        return checked(total)

    with pytest.raises(InvalidArgument, match=r"(?s)gradient of.*checked\(total\).*iteration 0$"):
        session.run(tf.gradients(tf.foldl(step, tf.range(3), x), x), {x: 1})


def test_shapes_that_clash_only_in_the_run(session):
    x, bias = tf.placeholder(tf.float32), tf.placeholder(tf.float32)
    y = tf.nn.bias_add(x, bias)
    line = line_above()
    with pytest.raises(InvalidArgument, match=f"(?s)2 channels, and the bias 1.*{line}"):
        session.run(y, {x: np.ones((1, 2)), bias: [1]})


def test_shapes_that_depend_on_the_data_are_checked_too(session):
    count = tf.placeholder(tf.int32, [])
    y = tf.nn.bias_add(tf.ones([1, 2]), tf.ones([count]))
    assert session.run(y, {count: 2}).tolist() == [[2, 2]]
    with pytest.raises(InvalidArgument, match="2 channels, and the bias 1"):
        session.run(y, {count: 1})


def test_set_shape_is_checked_in_the_run(session):
    x = tf.placeholder(tf.float32, [None])
    y = x + 1
    y.set_shape([2])
    with pytest.raises(InvalidArgument, match="not compatible"):
        session.run(y, {x: [1]})


def test_an_op_that_can_fail_stays_inside_a_loop_that_may_be_empty(session):
    index, count = tf.placeholder(tf.int32, []), tf.placeholder(tf.int32, [])
    y = tf.while_loop(lambda i: i < count, lambda i: i + tf.gather([1], index) + 1 // index, [0])
    assert session.run(y, {index: 0, count: 0}) == session.run(y, {index: 5, count: 0}) == 0


def test_a_control_dependency_on_an_op_that_fails_raises(session):
    index = tf.placeholder(tf.int32, [])
    with tf.control_dependencies([tf.gather([1], index) + 1]):
        y = tf.identity(1)
    with pytest.raises(InvalidArgument):
        session.run(y, {index: 1})


def test_a_tensor_too_large_for_memory(session):
    x = tf.placeholder(tf.float32, [])
    with pytest.raises(tf.errors.ResourceExhaustedError):
        session.run(tf.fill([2**20, 2**20, 2**10], x), {x: 1})


def test_an_interrupt_stops_an_endless_loop_and_changes_no_variable(session):
    v, limit = tf.Variable(0.0), tf.placeholder(tf.float32, [])
    loop = tf.while_loop(lambda x: x < limit, lambda x: tf.sin(v.assign_add(1)), [0.0])
    session.run(v.initializer)
    session.run(loop, {limit: 0})
    timer = threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGUSR1])
    before = signal.signal(signal.SIGUSR1, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            session.run(loop, {limit: 2})
    finally:
        signal.signal(signal.SIGUSR1, before)
    assert session.run(v) == 0
