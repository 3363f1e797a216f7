"""Holds a program against the same program in plain NumPy."""

import numpy as np

import autodiff as tf
from tests import differences


def placeholders_for(arrays):
    return [tf.placeholder(np.asarray(array).dtype, np.shape(array)) for array in arrays]


def assert_close(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        assert np.shape(ours) == np.shape(theirs)
        np.testing.assert_allclose(ours, theirs, rtol=1e-9, atol=1e-11)


def assert_gradients(found, function, point):
    """`found` holds the gradients for the first arguments of the scalar NumPy `function`."""
    for position, gradient in enumerate(found):
        # A small step, so that no branch or trip count changes within it.
        expected = differences.gradient(function, point, position, step=1e-5)
        assert np.any(expected != 0)
        np.testing.assert_allclose(gradient, expected, rtol=1e-6, atol=1e-8)


def dense_gradients(y, xs):
    return [tf.convert_to_tensor(gradient) for gradient in tf.gradients(y, xs)]
