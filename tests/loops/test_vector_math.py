import mpmath
import numpy as np
import pytest
from scipy import special

import autodiff as tf

FUNCTIONS = {
    "exp": (tf.exp, mpmath.exp, 1.5),
    "expm1": (tf.expm1, mpmath.expm1, 3),
    "tanh": (tf.tanh, mpmath.tanh, 3),
    "erf": (tf.erf, mpmath.erf, 3),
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


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_logarithms_are_within_one_and_a_half_units_in_the_last_place(dtype):
    limits, generator = np.finfo(dtype), np.random.default_rng(0)
    scales = 2.0 ** generator.uniform(limits.minexp - limits.nmant, limits.maxexp - 1, 1000)
    positive = np.concatenate([scales, generator.uniform(0, 3, 1000), [limits.max]]).astype(dtype)
    above_minus_one = np.concatenate([positive, -positive[positive < 1]])
    for function, exact, arguments in (
        (tf.log, mpmath.log, positive),
        (tf.log1p, mpmath.log1p, above_minus_one),
    ):
        x = tf.placeholder(dtype, arguments.shape)
        results = tf.compile([x], function(x), "native")(arguments)
        with mpmath.workprec(100):
            for argument, got in zip(arguments.tolist(), results.tolist(), strict=True):
                want = exact(mpmath.mpf(argument))
                assert abs(got - want) <= 1.5 * float(np.spacing(abs(dtype(float(want)))))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_sin_and_cos_are_within_two_units_in_the_last_place_near_their_zeros_too(dtype):
    limits, generator = np.finfo(dtype), np.random.default_rng(0)
    scales = 2.0 ** generator.uniform(limits.minexp - limits.nmant, limits.maxexp - 1, 300)
    quarters = np.pi / 2 * np.concatenate([np.arange(200), generator.integers(0, 2**19, 500)])
    spread = [scales, quarters, generator.uniform(-10, 10, 1000), generator.uniform(-1e6, 1e6, 500)]
    arguments = np.concatenate(spread).astype(dtype)
    x = tf.placeholder(dtype, arguments.shape)
    results = tf.compile([x], [tf.sin(x), tf.cos(x)], "native")(arguments)
    with mpmath.workprec(100):
        for exact, result in zip((mpmath.sin, mpmath.cos), results, strict=True):
            for argument, got in zip(arguments.tolist(), result.tolist(), strict=True):
                want = exact(mpmath.mpf(argument))
                assert abs(got - want) <= 2 * float(np.spacing(abs(dtype(float(want)))))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_zeros_infinities_and_nan_give_what_numpy_gives(dtype):
    names = ["exp", "expm1", "tanh", "log", "log1p", "sin", "cos", "erf"]
    arguments = np.array([0, -0.0, np.inf, -np.inf, np.nan, -1, -2, -1e30] * 2, dtype)
    x = tf.placeholder(dtype, arguments.shape)
    results = tf.compile([x], [getattr(tf, name)(x) for name in names], "native")(arguments)
    for name, got in zip(names, results, strict=True):
        with np.errstate(all="ignore"):
            want = getattr(special if name == "erf" else np, name)(arguments)
        np.testing.assert_allclose(got, want, rtol=4 * np.finfo(dtype).eps, err_msg=name)
        assert np.array_equal(np.signbit(got[want == 0]), np.signbit(want[want == 0])), name


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_whole_and_half_powers_are_those_of_pow_at_its_special_points_too(dtype, backend):
    powers = [-16, -7, -2, -1.5, -1, -0.5, 0, 0.5, 1.5, 5, 15.5, 16]
    special_points = [0, -0.0, np.inf, -np.inf, np.nan, 1, -1, 1e30, -1e30]
    limits, generator = np.finfo(dtype), np.random.default_rng(0)
    subnormal_results = [float(limits.tiny / 100) ** (1 / p) for p in powers if p < -1]
    numbers = [*special_points, *subnormal_results, *generator.uniform(-9, 9, 500)]
    arguments = np.array(numbers, dtype)
    x = tf.placeholder(dtype, arguments.shape)
    results = tf.compile([x], [x**power for power in powers], backend)(arguments)
    for power, got in zip(powers, results, strict=True):
        with np.errstate(all="ignore"):
            want = np.float_power(arguments, np.full(arguments.shape, power)).astype(dtype)
        np.testing.assert_allclose(got, want, 8 * limits.eps, limits.smallest_subnormal)
        assert np.array_equal(np.signbit(got[want == 0]), np.signbit(want[want == 0])), power
