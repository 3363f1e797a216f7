"""Complex rows that are no twin of a real one. `tests/test_complex_twins.py` has those."""

import numpy as np

from tests.samples import Sample, complex_numbers, numbers

Z, W = complex_numbers(2, 3), complex_numbers(2, 3, seed=1)

SAMPLES = [
    Sample(
        "complex",
        lambda tf, x, y: tf.complex(x, y),
        lambda x, y: x + 1j * y,
        numbers(2, 1),
        numbers(3),
    ),
    Sample("real", lambda tf, z: tf.real(z), np.real, Z),
    Sample("imag", lambda tf, z: tf.imag(z), np.imag, Z),
    Sample(
        "imag-of-floats",
        lambda tf, x: tf.imag(x) + tf.real(x),
        lambda x: x.imag + x.real,
        numbers(3),
    ),
    Sample("imag-of-integers", lambda tf, x: tf.imag(x), np.imag, [4, -1]),
    Sample("conj", lambda tf, z: tf.conj(z), np.conj, Z),
    Sample("abs", lambda tf, z: tf.abs(z), np.abs, Z),
    Sample("sign", lambda tf, z: tf.sign(z), lambda z: z / abs(z), Z),
    Sample("angle", lambda tf, z: tf.angle(z), np.angle, Z),
    Sample("angle-of-floats", lambda tf, x: tf.angle(x) * x, lambda x: np.angle(x) * x, numbers(4)),
    Sample(
        "squared_difference",
        lambda tf, z, w: tf.squared_difference(z, w),
        lambda z, w: abs(z - w) ** 2 + 0j,
        Z,
        W,
    ),
    Sample(
        "cast-to-complex",
        lambda tf, x, z: tf.cast(x, z.dtype) * z,
        lambda x, z: x * z,
        numbers(3),
        Z,
    ),
    Sample("cast-to-real", lambda tf, z: tf.cast(z, z.dtype.real_dtype), np.real, Z),
    Sample("cast-to-int", lambda tf, z: tf.cast(z, tf.int32), lambda z: z.real.astype("i4"), Z),
    Sample("exp-of-many", lambda tf, z: tf.exp(z), np.exp, complex_numbers(9)),
    Sample(
        "transpose-conjugate",
        lambda tf, z: [tf.transpose(z, conjugate=True), tf.linalg.adjoint(z)],
        lambda z: [z.conj().T] * 2,
        Z,
    ),
    Sample(
        "matmul-adjoint",
        lambda tf, z, w: [tf.matmul(z, w, adjoint_a=True), tf.matmul(z, w, adjoint_b=True)],
        lambda z, w: [z.conj().T @ w, z @ w.conj().T],
        Z,
        W,
    ),
    Sample(
        "matmul-in-panels",
        lambda tf, z, w: tf.matmul(z, w, transpose_b=True),
        lambda z, w: z @ w.T,
        complex_numbers(2, 5, 6),
        complex_numbers(5, 6, seed=1),
        order=1,
    ),
    Sample(
        "matvec-adjoint",
        lambda tf, z, w: tf.linalg.matvec(z, w, adjoint_a=True),
        lambda z, w: z.conj().T @ w,
        Z,
        complex_numbers(2),
    ),
]
