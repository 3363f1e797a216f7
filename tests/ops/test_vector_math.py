import mpmath
import numpy as np
import pytest

import autodiff as tf

FUNCTIONS = {
    "exp": (tf.exp, mpmath.exp, 1.5),
    "tanh": (tf.tanh, mpmath.tanh, 3),
    "sigmoid": (tf.sigmoid, lambda x: 1 / (1 + mpmath.exp(-x)), 3),
    "slope of tanh": (lambda x: tf.gradients(tf.tanh(x), x)[0], lambda x: mpmath.sech(x) ** 2, 5),
}


def points(dtype):
    """Every scale from the subnormals up, and densely where the results are not yet flat."""
    limits, generator = np.finfo(dtype), np.random.default_rng(0)
    scales = 2.0 ** generator.uniform(limits.minexp - limits.nmant, 12, 400)
    edge = float(np.log(limits.max))
    spread = [
        scales,
        generator.uniform(0, 3, 600),
        generator.uniform(0, 1.2 * edge, 600),
        [0, edge],
    ]
    positive = np.concatenate(spread).astype(dtype)
    return np.concatenate([positive, -positive])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_c_functions_are_within_a_few_units_in_the_last_place(dtype):
    arguments = points(dtype)
    x = tf.placeholder(dtype, arguments.shape)
    results = tf.compile([x], {name: f(x) for name, (f, *_) in FUNCTIONS.items()}, "native")(
        arguments
    )
    for name, (_, exact, most_units) in FUNCTIONS.items():
        with mpmath.workprec(100), np.errstate(all="ignore"):
            for argument, got in zip(arguments.tolist(), results[name], strict=True):
                want = exact(mpmath.mpf(argument))
                rounded = dtype(float(want))
                if np.isinf(rounded):
                    assert got == rounded
                else:
                    assert abs(float(got) - want) <= most_units * float(np.spacing(abs(rounded))), (
                        name
                    )


def test_tanh_keeps_the_sign_of_zero():
    x = tf.placeholder(tf.float32, [2])
    assert np.signbit(tf.compile([x], tf.tanh(x), "native")([0.0, -0.0])).tolist() == [False, True]
