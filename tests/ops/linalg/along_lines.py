"""Derivatives of a function of a matrix along a line: ours in each mix of modes, and mpmath's."""

import itertools

import mpmath
import numpy as np

import autodiff as tf
from tests.samples import complex_numbers, numbers

GAPS = [0, *(10.0**k for k in range(-16, 1))]


def like(dtype, *shape, seed=0):
    return (complex_numbers if dtype is complex else numbers)(*shape, seed=seed)


def orthonormal(dtype, rows, columns, seed=0):
    return np.linalg.qr(like(dtype, rows, columns, seed=seed))[0]


def hermitian(x):
    return (x + x.conj().T) / 2


def with_eigenvalues(values, dtype=float):
    turn = orthonormal(dtype, len(values), len(values))
    return hermitian(turn * values @ turn.conj().T)


def with_singular_values(values, shape, dtype=float):
    left, right = (orthonormal(dtype, n, len(values), seed=k) for k, n in enumerate(shape))
    return left * values @ right.conj().T


def compiled(function, direction, order, backend="numpy", modes="rf"):
    """From a point to a list for each order, of the derivative in each mix of the modes."""
    point, t = tf.placeholder(direction.dtype, direction.shape), tf.constant(0.0, tf.float64)
    found = {(): tf.reduce_sum(tf.real(function(point + tf.cast(t, point.dtype) * direction)))}
    steps = {"r": lambda y: tf.gradients(y, t)[0], "f": lambda y: tf.jvp(y, [t], [np.ones(())])[0]}
    for count in range(1, order + 1):
        for mix in itertools.product(modes, repeat=count):
            found[mix] = steps[mix[-1]](found[mix[:-1]])
    by_order = [[y for mix, y in found.items() if len(mix) == k] for k in range(order + 1)]
    return tf.compile([point], by_order, backend=backend)


def exact(function, point, direction, order):
    """The real parts of the value and the derivatives, by differences in 120 digits."""
    with mpmath.workdps(120):
        a, e, step = mpmath.matrix(point), mpmath.matrix(direction), mpmath.mpf(10) ** -28
        values = [mpmath.re(function(a + k * step * e)) for k in range(order + 1)]
        return [float(np.diff(values, k)[0] / step**k) for k in range(order + 1)]


def weighted(weights, matrix):
    return mpmath.fsum(weights[i, j] * matrix[i, j] for i, j in np.ndindex(weights.shape))


def assert_matches(got, want, tolerance):
    for order, (mixes, value) in enumerate(zip(got, want, strict=True)):
        np.testing.assert_allclose(mixes, value, tolerance, tolerance, err_msg=f"order {order}")
