import numpy as np
import pytest

import autodiff as tf


def test_a_row_of_nan_gives_the_first_place(session):
    x = tf.placeholder(tf.float32, [2, 2])
    got = session.run([tf.argmax(x, 1), tf.argmin(x, 1)], {x: [[np.nan] * 2, [np.nan, -np.inf]]})
    assert [places.tolist() for places in got] == [[0, 0], [0, 1]]


def test_an_axis_that_turns_out_empty_raises_in_the_run(session):
    x = tf.placeholder(tf.float32, [None, 2])
    with pytest.raises(tf.errors.InvalidArgumentError, match="axis 0 is empty"):
        session.run(tf.argmax(x), {x: np.zeros((0, 2))})


def test_a_place_has_no_gradient():
    x = tf.constant([1.0, 2.0])
    assert tf.gradients(tf.cast(tf.argmax(x), tf.float32), x) == [None]


@pytest.mark.parametrize(
    ("shape", "arguments", "error", "cause"),
    [
        ([], {}, ValueError, "a scalar has no axis"),
        ([0], {}, ValueError, "axis 0 is empty"),
        ([2], {"axis": -2}, ValueError, "out of range"),
        ([2], {"axis": [0]}, TypeError, "one axis"),
        ([2], {"axis": 0, "dimension": 0}, ValueError, "both 'axis' and"),
        ([2], {"output_type": tf.float32}, TypeError, "float32 is not among"),
        ([40_000], {"output_type": tf.int16}, ValueError, "int16 cannot hold"),
    ],
)
def test_bad_arguments_raise_while_building(shape, arguments, error, cause):
    with pytest.raises(error, match=cause):
        tf.argmin(tf.placeholder(tf.float32, shape), **arguments)
