import numpy as np
import pytest

import autodiff as tf
from tests import differences
from tests.samples import complex_numbers, numbers


def test_the_gradient_of_a_real_loss_is_the_direction_of_steepest_ascent(run):
    z = tf.constant(1 + 2j)
    assert run(tf.gradients(3 * tf.real(z) + tf.imag(z) ** 2, z)) == [3 + 4j]
    np.testing.assert_allclose(run(tf.gradients(tf.abs(z) ** 2, z)), [2 + 4j])


def test_a_complex_result_needs_its_cotangent(run):
    z = tf.constant(1 + 2j)
    with pytest.raises(TypeError, match="needs grad_ys"):
        tf.gradients(z * z, z)
    assert run(tf.gradients(z * z, z, 1j)) == [1j * (2 - 4j)]


ON_CUTS = {
    "sqrt": [-2],
    "log": [-2],
    "log1p": [-3],
    "asin": [2, -2],
    "acos": [2, -2],
    "acosh": [0.5, -2],
    "atanh": [2, -2],
    "asinh": [2j, -2j],
    "atan": [2j, -2j],
}


@pytest.mark.parametrize("name", ON_CUTS)
@pytest.mark.parametrize("zero", [0.0, -0.0])
def test_on_a_cut_the_slope_is_that_of_the_side_that_gives_the_value(run, name, zero):
    is_upright = np.iscomplexobj(ON_CUTS[name])
    along = np.real(np.array(ON_CUTS[name]) / (1j if is_upright else 1)).astype(float)
    x, zeros = tf.constant(along), np.full(along.shape, zero)
    y = getattr(tf, name)(tf.complex(zeros, x) if is_upright else tf.complex(x, zeros))

    def reference(x):
        parts = [zeros, x] if is_upright else [x, zeros]
        return getattr(np, name)(np.stack(parts, -1).view(complex)[:, 0])

    want = differences.directional(reference, [along], [np.ones_like(along)])
    np.testing.assert_allclose(run(tf.linalg.diag_part(tf.jacobian(y, x, "reverse"))), want, 1e-9)


@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_a_jacobian_is_the_derivative_by_z(run, mode):
    point, reals = complex_numbers(2), numbers(2)
    z, x = tf.constant(point), tf.constant(reals)
    cases = [
        (z**3, z, 3 * point**2),
        (z * tf.conj(z) ** 2, z, point.conj() ** 2),
        (tf.abs(z) ** 2, z, 2 * point),
        (tf.exp(1j * tf.cast(x, tf.complex128)), x, 1j * np.exp(1j * reals)),
    ]
    for y, by, diagonal in cases:
        sparse = tf.sparse_jacobian(y, by, mode)
        dense, values = run([tf.jacobian(y, by, mode), sparse.values])
        np.testing.assert_allclose(dense, np.diag(diagonal), 1e-13)
        np.testing.assert_allclose(values, diagonal, 1e-13)


def test_second_derivatives_by_a_complex_tensor_come_from_hvp(run):
    z = tf.constant([1 + 2j])
    loss = tf.real(z * z) + 3 * tf.abs(z) ** 2  # 4 x**2 + 2 y**2
    np.testing.assert_allclose(run(tf.hvp(loss, z, [1 + 1j])), [[8 + 4j]])
    for hessian in (tf.hessians, tf.sparse_hessian):
        with pytest.raises(TypeError, match=r"Use tf\.hvp"):
            hessian(loss, z)


def test_abs_at_zero_has_a_slope_of_zero_and_no_quiet_second_derivative(run):
    z = tf.constant([0j])
    loss = tf.abs(z) ** 2
    assert run(tf.gradients(loss, z)) == [0]
    assert np.isnan(run(tf.hvp(loss, z, [1 + 0j]))).all()


@pytest.mark.parametrize("f", [tf.log, tf.sqrt, tf.sign, tf.angle, tf.reciprocal])
@pytest.mark.parametrize("pick", ["slice", "where", "factor"])
def test_an_element_that_is_left_out_adds_nothing(run, f, pick):
    def slopes(point):
        z = tf.constant(point)
        y = tf.real(f(z)) + 2 * tf.imag(f(z))
        picked = {
            "slice": lambda: y[1],
            "where": lambda: tf.where_v2([False, True], y, 0),
            "factor": lambda: y * [0.0, 1.0],
        }[pick]()
        direction = np.array([1 + 1j, 1 - 2j])
        return run([*tf.gradients(picked, z), tf.reduce_sum(tf.jvp(picked, z, direction))])

    for got, want in zip(slopes([0j, 1 + 2j]), slopes([3 + 0j, 1 + 2j]), strict=True):
        np.testing.assert_array_equal(got, want)


@pytest.mark.parametrize("f", [tf.sign, tf.abs, tf.sqrt, tf.conj])
def test_a_factor_of_zero_keeps_its_own_slope(run, f):
    point, weights, direction = (
        complex_numbers(2),
        np.array([0, 1 + 1j]),
        complex_numbers(2, seed=1),
    )
    z, w = tf.constant(point), tf.constant(weights)
    (slope,) = tf.gradients(tf.real(w * tf.cast(f(tf.log(z)), w.dtype)), z)
    (mixed,) = tf.gradients(slope, w, direction)
    function = {tf.sign: np.sign, tf.abs: np.abs, tf.sqrt: np.sqrt, tf.conj: np.conj}[f]
    want = differences.directional(lambda z: function(np.log(z)), [point], [direction]).conj()
    np.testing.assert_allclose(run(mixed), want, 1e-8)


@pytest.mark.parametrize(
    "build",
    [
        lambda: tf.ones([]) * 1j,
        lambda: tf.constant(np.array([1 + 0j]), tf.float64),
        lambda: tf.convert_to_tensor([tf.constant(1j)], tf.float64),
        lambda: tf.Variable(1.0).assign(1j),
        lambda: tf.jvp(x := tf.ones([]), x, 1j),
        lambda: tf.Session().run(x := tf.ones([1]), {x: np.array([1j])}),
        lambda: tf.compile([x := tf.placeholder(tf.int32)], x)([1, 1j]),
    ],
)
def test_an_implicit_cast_that_would_drop_an_imaginary_part_is_an_error(build):
    with pytest.raises(TypeError, match="would drop the imaginary part"):
        build()


def test_complex_numbers_are_shown_whole(session):
    z = tf.placeholder(tf.complex64, [2])
    feeds = {z: [1.5 + 2j, -0.25j]}
    assert session.run(tf.as_string(z, 1), feeds).tolist() == [b"(1.5,2.0)", b"(-0.0,-0.2)"]
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"\(1\.5\+2j\) \(-0-0\.25j\)"):
        session.run(tf.Assert(tf.equal(z[0], 0), [z]), feeds)
