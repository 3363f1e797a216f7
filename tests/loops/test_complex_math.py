"""Complex functions on cuts, at zeros and infinities, and at the ends of the range."""

import numpy as np
import pytest

import autodiff as tf

STANDARD = "exp log sqrt sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh expm1"
OF_ONE = {name: getattr(np, name) for name in f"{STANDARD} abs sign angle rint".split()}
OF_ONE |= {"reciprocal": lambda z: 1 / z, "is_nan": np.isnan, "is_finite": np.isfinite}
OF_TWO = {"divide": np.divide, "pow": np.power, "equal": np.equal, "not_equal": np.not_equal}


def grid(reals, dtype):
    reals = np.array(reals, dtype)
    pairs = np.stack(np.broadcast_arrays(reals[:, None], reals), -1)
    return pairs.view(np.result_type(dtype, np.complex64)).ravel()


def ends(dtype):
    limits = np.finfo(dtype)
    sizes = [0.0, float(limits.tiny) * 8, 0.5, 1.0, 2.0, 80.0, float(limits.max) / 8, np.inf]
    return grid([*sizes, *(-x for x in sizes), np.nan], dtype)


def assert_as_numpy(got, want, name):
    """Alike in each part, in NaNs, infinities and the signs of zeros too."""
    assert got.dtype == want.dtype, name
    if want.dtype == bool:
        return np.testing.assert_array_equal(got, want, name)
    limits = np.finfo(want.dtype)
    with np.errstate(all="ignore"):
        floor = (
            16 * limits.eps * np.nan_to_num(np.abs(want), posinf=0) + limits.smallest_subnormal * 8
        )
        for ours, theirs in [(got.real, want.real), (got.imag, want.imag)]:
            is_alike = (ours == theirs) | (abs(ours - theirs) <= floor)
            is_alike &= (theirs != 0) | (ours != 0) | (np.signbit(ours) == np.signbit(theirs))
            wrong = ~(is_alike | (np.isnan(ours) & np.isnan(theirs)))
            assert not wrong.any(), (name, np.argwhere(wrong)[:3], got[wrong][:3], want[wrong][:3])


@pytest.mark.parametrize("dtype", [np.float64, pytest.param(np.float32, marks=pytest.mark.full)])
def test_c_gives_what_numpy_does(dtype):
    points = ends(dtype)
    z = tf.placeholder(points.dtype, points.shape)
    results = {name: getattr(tf, name)(z) for name in OF_ONE}
    results |= {name: getattr(tf, name)(z[:, None], z) for name in OF_TWO}
    found = tf.compile([z], results, "native")(points)
    with np.errstate(all="ignore"):
        wanted = {name: function(points) for name, function in OF_ONE.items()}
        wanted |= {name: function(points[:, None], points) for name, function in OF_TWO.items()}
    for name, want in wanted.items():
        assert_as_numpy(found[name], want, name)


def test_a_quotient_does_not_overflow_on_the_way(session):
    z = tf.placeholder(tf.complex128, [])
    for size in (1e300, 1e-300):
        got = session.run([z / tf.conj(z), tf.abs(z)], {z: size * (3 + 4j)})
        np.testing.assert_allclose(got, [(-7 + 24j) / 25, 5 * size], 1e-15)


def test_log1p_and_expm1_keep_their_digits_near_zero(session):
    z, small = tf.placeholder(tf.complex128, []), 3e-20 + 4e-20j
    for got in session.run([tf.log1p(z), tf.expm1(z)], {z: small}):
        np.testing.assert_allclose([got.real, got.imag], [3e-20, 4e-20], 1e-15)


def test_sigmoid_and_the_slopes_of_tanh_and_tan_do_not_overflow(session):
    z = tf.placeholder(tf.complex128, [2])
    slopes = [tf.jvp(y, z, np.ones(2))[0] for y in (tf.tanh(z), tf.tan(1j * z) / 1j)]
    points = np.array([-300 + 1j, 900 - 1j])
    sigmoid, *found = session.run([tf.sigmoid(z), *slopes], {z: points})
    np.testing.assert_allclose(sigmoid, [np.exp(points[0]), 1], 1e-13)
    np.testing.assert_allclose(found, [[4 * np.exp(2 * points[0]), 0]] * 2, 1e-13)
