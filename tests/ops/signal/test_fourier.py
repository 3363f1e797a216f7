import numpy as np
import pytest
from scipy import fft

import autodiff as tf
from tests import differences
from tests.sample_graphs import name_sizes
from tests.samples import complex_numbers, numbers


def assert_near(got, want):
    assert got.shape == want.shape
    tolerance = 20 * np.finfo(got.dtype).eps
    np.testing.assert_allclose(got, want, 0, tolerance * np.abs(want).max(initial=0))


TRANSFORMS = {
    "fft": lambda z: np.fft.fft(z),
    "ifft": lambda z: np.fft.ifft(z),
    "rfft": lambda x: np.fft.rfft(x),
    "irfft": lambda z: np.fft.irfft(z),
    "fft2d": lambda z: np.fft.fft2(z),
    "rfft2d": lambda x: np.fft.rfft2(x),
    "irfft2d": lambda z: np.fft.irfft2(z),
    "ifft3d": lambda z: np.fft.ifftn(z, axes=(-3, -2, -1)),
}


def given(name, shape, dtype):
    array = numbers(*shape) if name.startswith("rfft") else complex_numbers(*shape)
    return array.astype(dtype if name.startswith("rfft") else np.result_type(dtype, np.complex64))


def check_in_c(cases, dtype):
    arrays = [given(name, shape, dtype) for name, shape in cases]
    inputs = [tf.placeholder(x.dtype, x.shape) for x in arrays]
    outputs = [getattr(tf.signal, name)(x) for (name, _), x in zip(cases, inputs, strict=True)]
    function = tf.compile(inputs, outputs, "native")
    assert function.explain(*arrays).fallbacks == []
    for (name, _), x, got in zip(cases, arrays, function(*arrays), strict=True):
        assert got.real.dtype == dtype
        assert_near(got, TRANSFORMS[name](x.astype(np.result_type(x, np.float64))))


def test_short_powers_of_two_run_as_c():
    check_in_c([("rfft", (256,)), ("irfft", (3, 129)), ("ifft", (128,)), ("fft2d", (16, 8))], "f8")


@pytest.mark.full
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", ["fft", "ifft", "rfft", "irfft"])
def test_the_kernel_is_right_at_each_of_its_lengths(name, dtype):
    lengths = [2**k for k in range(2 if "r" in name else 1, 11)]
    check_in_c([(name, (2, n // 2 + 1 if name == "irfft" else n)) for n in lengths], dtype)


@pytest.mark.full
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_kernel_is_right_across_lines_and_on_threads(dtype):
    cases = [("fft2d", (256, 128)), ("rfft2d", (3, 64, 128)), ("irfft2d", (32, 17))]
    check_in_c([*cases, ("ifft3d", (2, 4, 8, 2)), ("fft", (37, 1024)), ("fft", (0, 8))], dtype)


def test_the_kernel_takes_a_batch_of_any_size(monkeypatch):
    name_sizes(monkeypatch, shared=False)
    x = tf.placeholder(tf.float64, [None, 16])
    function = tf.compile([x], tf.signal.irfft(tf.signal.rfft(x) ** 2), "native")
    for rows in (0, 1, 5, 3000):
        array = numbers(rows, 16)
        assert_near(function(array), np.fft.irfft(np.fft.rfft(array) ** 2))


@pytest.mark.parametrize("length", [1, 2, 3, 17, 97, 360, 2048])
def test_every_length_works_inside_a_loop(session, length):
    z = tf.placeholder(tf.complex128, [length])
    _, twice = tf.while_loop(lambda i, _: i < 2, lambda i, y: (i + 1, tf.signal.fft(y)), (0, z))
    array = complex_numbers(length)
    assert_near(session.run(twice, {z: array}), length * np.roll(array[::-1], 1))


def test_an_input_that_is_not_finite_gives_what_scipy_does(backend):
    x = tf.placeholder(tf.float64, [2, 8])
    z = tf.complex(x, x[::-1])
    function = tf.compile([x], [tf.signal.rfft(x), tf.signal.irfft(z[:, :5])], backend)
    for odd in (np.inf, np.nan):
        array = numbers(2, 8)
        array[1, 3] = odd
        pairs = np.stack([array, array[::-1]], -1).view(complex)[..., 0]
        for got, want in zip(
            function(array), [fft.rfft(array), fft.irfft(pairs[:, :5])], strict=True
        ):
            np.testing.assert_allclose(got.view(float), want.view(float), atol=1e-14)


@pytest.mark.parametrize("length", [7, 8])
def test_an_asymmetric_filter_has_the_slopes_of_its_zero_and_nyquist_terms(session, length):
    """The filter is complex in those two terms too, whose imaginary parts `irfft` drops."""
    signal, response = numbers(length), complex_numbers(length // 2 + 1)
    weights = numbers(length, seed=1)
    x, h = tf.constant(signal), tf.constant(response)
    loss = tf.reduce_sum(weights * tf.signal.irfft(tf.signal.rfft(x) * h, [length]) ** 2)

    def reference(x, h):
        return np.sum(weights * np.fft.irfft(np.fft.rfft(x) * h, length) ** 2)

    found = session.run(tf.gradients(loss, [x, h]), {x: signal, h: response})
    for position, got in enumerate(found):
        want = differences.gradient(reference, [signal, response], position)
        np.testing.assert_allclose(got, want, 1e-8, 1e-9)
    assert found[1][0].imag == 0
    assert (found[1][-1].imag == 0) == (length % 2 == 0)


def test_the_lines_of_a_batch_stay_apart_in_a_sparsity_pattern():
    x = tf.placeholder(tf.float64, [2, 3])
    pattern = tf.sparse_jacobian(tf.signal.rfft(x), x).sparsity.pattern.toarray()
    np.testing.assert_array_equal(pattern, np.kron(np.eye(2), np.ones((2, 3))))


def test_an_array_keeps_its_precision():
    assert tf.signal.rfft(np.ones(4)).dtype is tf.complex128
    assert tf.signal.fft(np.ones(4, np.float32)).dtype is tf.complex64
    assert tf.signal.fft([1, 2]).dtype is tf.complex64


@pytest.mark.parametrize(
    ("build", "error", "words"),
    [
        (lambda: tf.signal.fft(tf.ones([4])), TypeError, "Use rfft"),
        (lambda: tf.signal.rfft([1j, 2]), TypeError, "complex128 is not among"),
        (lambda: tf.signal.rfft([1.0, 2.0], 4), ValueError, "a list of 1"),
        (lambda: tf.signal.rfft([1.0, 2.0], [0]), ValueError, "at least 1"),
        (lambda: tf.signal.irfft([1j]), ValueError, "at least 1"),
        (lambda: tf.signal.rfft2d([1.0, 2.0]), ValueError, "rank 2 or more"),
        (lambda: tf.signal.fft(1j), ValueError, "rank 1 or more"),
        (lambda: tf.signal.fftshift([1, 2], 1), ValueError, "out of range"),
        (lambda: tf.signal.dct([1.0], 1), ValueError, "at least 2"),
        (lambda: tf.signal.dct([1.0], 5), ValueError, "1, 2, 3 or 4"),
        (lambda: tf.signal.dct([1.0], n=0), ValueError, "at least 1"),
        (lambda: tf.signal.dct([1.0], norm="forward"), ValueError, "'ortho'"),
        (lambda: tf.signal.dct([[1.0]], axis=0), NotImplementedError, "must be -1"),
    ],
)
def test_a_mistake_is_named_while_building(build, error, words):
    with pytest.raises(error, match=words):
        build()


def test_a_fed_length_below_one_fails_the_run(session):
    length = tf.placeholder(tf.int32, [1])
    with pytest.raises(tf.errors.InvalidArgumentError, match="at least 1"):
        session.run(tf.signal.rfft([1.0, 2.0], length), {length: [-1]})
