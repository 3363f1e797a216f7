import numpy as np
import pytest

import autodiff as tf
from tests.samples import numbers
from tests.sliding import pool


@pytest.mark.parametrize(("name", "reduction"), [("max_pool", np.max), ("avg_pool", np.mean)])
@pytest.mark.parametrize("padding", ["SAME", "VALID", [[0, 0], [0, 0], [2, 1], [0, 0]]], ids=str)
@pytest.mark.parametrize("data_format", ["NHWC", "NCHW"])
@pytest.mark.parametrize("ksize", [[1, 2, 3, 1], [1, 1, 3, 2], [2, 5, 6, 4]], ids=str)
def test_every_padding_window_and_format(run, name, reduction, padding, data_format, ksize):
    images, x = numbers(2, 5, 6, 4), tf.placeholder(tf.float64)
    y = getattr(tf.nn, name)(x, ksize, [1, 1, 2, 1], padding, data_format)
    want = pool(reduction, images, ksize, [1, 1, 2, 1], padding)
    np.testing.assert_allclose(run(y, {x: images}), want, atol=1e-15, strict=True)


@pytest.mark.parametrize(("data_format", "shape"), [("NHWC", [1, 2, 3, 1]), ("NCHW", [1, 1, 2, 3])])
def test_the_first_of_a_tie_gets_the_whole_gradient(session, data_format, shape):
    x = tf.placeholder(tf.float32, [6])
    y = tf.nn.max_pool(tf.reshape(x, shape), 2, 1, "VALID", data_format)
    (grad,) = tf.gradients(y, x)
    assert session.run(grad, {x: [0, 1, 1, 1, 1, 1]}).tolist() == [0, 2, 0, 0, 0, 0]
    assert session.run(grad, {x: [0, 0, 1, 1, 0, 1]}).tolist() == [0, 0, 1, 1, 0, 0]


def test_padding_never_wins_and_nan_always_does(session):
    x = tf.placeholder(tf.float32, [1, 1, 4, 1])
    y = tf.nn.max_pool(x, [1, 2], [1, 2], [[0, 0], [0, 0], [1, 1], [0, 0]])
    feed = {x: np.reshape([-np.inf, 5, np.nan, -1], (1, 1, 4, 1))}
    values, grad = session.run([y, *tf.gradients(y, x)], feed)
    np.testing.assert_array_equal(values.ravel(), [-np.inf, np.nan, -1])
    assert grad.ravel().tolist() == [1, 0, 1, 1]


@pytest.mark.parametrize(
    ("ksize", "padding", "cause"),
    [
        (4, "VALID", "does not fit"),
        (0, "SAME", "positive"),
        (2, [[0, 0], [2, 0], [0, 0], [0, 0]], "smaller than the window"),
    ],
)
def test_bad_windows_raise_at_once(ksize, padding, cause):
    with pytest.raises(ValueError, match=cause):
        tf.nn.max_pool(input=tf.ones([1, 3, 3, 1]), ksize=ksize, strides=1, padding=padding)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"pooling_type": "MIN"}, "pooling_type"),
        ({"window_shape": 2}, "window_shape"),
        ({"strides": [1, 2, 1]}, "strides"),
        ({"dilations": [2]}, "padding"),
        ({"data_format": "NHWC"}, "data_format"),
    ],
)
def test_pool_names_the_argument_that_is_wrong(change, cause):
    arguments = {"window_shape": [2], "pooling_type": "MAX", "padding": "SAME"} | change
    with pytest.raises(ValueError, match=cause):
        tf.nn.pool(tf.ones([1, 4, 1]), **arguments)
