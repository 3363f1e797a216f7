"""The checker with complex xs, ys and values between them."""

import numpy as np
import pytest

import autodiff as tf
from autodiff.test import assert_gradients, check_gradients, check_op

Z = np.array([0.7 - 0.4j, -1.2 + 0.9j, 0.5j, 2.0])


def square_with(rule):
    @tf.custom_gradient
    def square(z):
        return z * z, lambda grad: rule(grad, 2 * z)

    return square


def right(grad, slope):
    return grad * tf.conj(slope)


@pytest.mark.parametrize("dtype", [tf.complex64, tf.complex128])
@pytest.mark.parametrize(
    "function",
    [
        lambda z: tf.exp(z) / (3 + z),
        lambda z: tf.abs(tf.sin(z)) * tf.angle(z),
        lambda z: z * tf.conj(z),
        lambda z: tf.reduce_sum(tf.imag(square_with(right)(z) * z)),
    ],
)
def test_right_rules_pass(function, dtype):
    z = tf.placeholder(dtype, [4])
    assert_gradients(function(z), [z], {z: Z}, order=2)


def test_real_and_complex_xs_pass_through_a_loop_and_a_variable():
    x, z = tf.constant(0.3, tf.float64), tf.Variable(Z)
    turn = tf.exp(tf.complex(0 * x, x))
    y = tf.scan(lambda total, item: turn * total * tf.conj(item) + item, z)
    assert_gradients(y, [x, z], order=2)


@pytest.mark.parametrize(
    ("rule", "hint"),
    [
        (lambda grad, slope: grad * slope, "lacks a conjugate"),
        (lambda grad, slope: grad * tf.conj(tf.conj(slope)), "has one twice"),
        (lambda grad, slope: tf.conj(grad) * slope, "is the conjugate of the true one"),
        (lambda grad, slope: tf.conj(grad * slope), "conjugates the gradient that it is given"),
        (lambda grad, slope: -right(grad, slope), "wrong sign"),
        (lambda grad, slope: right(grad, slope) / 2, "0.5 times"),
    ],
)
@pytest.mark.parametrize("dtype", [tf.complex64, tf.complex128])
def test_a_wrong_rule_is_named_with_its_mistake(rule, hint, dtype):
    z = tf.placeholder(dtype, [4])
    square = square_with(rule)(tf.sin(z))
    report = check_gradients(tf.abs(tf.exp(square) + 1j), [z], {z: Z})
    assert (report.verdict, report.culprit) == ("wrong", square.op)
    assert hint in report.hint


def test_a_wrong_rule_between_real_xs_and_a_real_y_is_found():
    x = tf.constant([0.3, 1.1])
    square = square_with(tf.multiply)(tf.complex(x, x * x))
    report = check_gradients(tf.imag(square), [x])
    assert (report.verdict, report.culprit) == ("wrong", square.op)


def test_the_one_gradient_that_lacks_a_conjugate_is_named():
    @tf.custom_gradient
    def product(a, b):
        return a * b, lambda grad: (grad * tf.conj(b), grad * a)

    a, b = tf.constant(Z), tf.constant(Z[::-1] + 1j)
    assert "argument 1 lacks a conjugate" in check_gradients(product(a, b), [a, b]).hint


def test_a_matrix_that_is_transposed_but_not_conjugated_is_found():
    matrix = tf.constant(np.outer(Z, Z[::-1] + 1))

    @tf.custom_gradient
    def apply(v):
        return matrix @ v, lambda grad: tf.transpose(matrix) @ grad

    v = tf.constant(Z[:, None])
    assert "lacks a conjugate" in check_gradients(apply(v), [v]).hint


def test_an_error_in_the_imaginary_part_alone_is_found_on_the_real_axis():
    @tf.custom_gradient
    def same(z):
        return z, lambda grad: tf.complex(tf.real(grad), 1.01 * tf.imag(grad))

    z = tf.constant([1 + 0j], name="z")
    worst = check_gradients(tf.identity(same(z), "y"), [z]).worst
    assert (str(worst), worst.part) == ("d imag(y[0]) / d imag(z[0])", "imag")
    assert (worst.symbolic, worst.numeric) == pytest.approx((1.01, 1))


def test_a_missing_conjugate_on_the_real_axis_shows_at_the_second_order():
    z = tf.constant(1.5 + 0j)
    y = square_with(tf.multiply)(z)
    assert [check_gradients(y, [z], order=k).verdict for k in (1, 2)] == ["ok", "wrong"]


@pytest.mark.parametrize(
    ("function", "point"),
    [
        *[(f, -2 + 0j) for f in (tf.log, tf.sqrt, tf.rsqrt, tf.log1p, tf.angle, tf.asin)],
        *[(f, 2 + 0j) for f in (tf.acos, tf.atanh)],
        (tf.atan, 2j),
        (tf.asinh, -2j),
        (tf.acosh, 0.5 + 0j),
        (lambda z: z**0.3, complex(-2, -0.0)),
    ],
)
def test_a_branch_cut_is_a_jump_and_no_fault(function, point):
    z = tf.placeholder(tf.complex128, [])
    y = function(z)
    report = check_gradients(y, [z], {z: point})
    assert report.verdict == "inconclusive"
    assert "There is a kink or a jump within the step" in report.reason
    assert_gradients(y, [z], {z: point + 1e-6 * (1 - 1j)})


@pytest.mark.parametrize("function", [tf.linalg.sqrtm, tf.linalg.logm])
def test_an_eigenvalue_on_a_branch_cut_is_a_jump(function):
    z = tf.placeholder(tf.complex128, [])
    y = function([[z, 1], [0, 3]])
    assert "There is a kink or a jump within the step" in check_gradients(y, [z], {z: -2}).reason
    assert_gradients(y, [z], {z: -2 - 1e-4j}, order=2)


def test_abs_has_a_kink_at_zero_and_whole_powers_have_no_cut():
    z = tf.constant([0j, -2])
    report = check_gradients(tf.abs(z), [z])
    assert report.verdict == "inconclusive"
    assert "kink" in report.reason
    assert_gradients(z**3 + z, [z], order=2)


def test_a_nan_is_traced_to_its_op():
    z = tf.constant([0j, 1j])
    assert "Sqrt" in check_gradients(tf.sqrt(z), [z]).reason


@pytest.mark.parametrize(("rule", "verdict"), [(right, "ok"), (tf.multiply, "wrong")])
@pytest.mark.parametrize("kept", [np.complex64, np.asarray])
def test_python_functions_and_data_are_widened(rule, verdict, kept):
    @tf.custom_gradient
    def sine(z):
        y = tf.py_func(lambda z: kept(np.sin(z)), [z], tf.complex64)
        return y, lambda grad: rule(grad, tf.cos(z))

    z = tf.constant(Z, tf.complex64)
    data = tf.data.Dataset.from_tensors(Z.astype(np.complex64))
    y = sine(z) * tf.data.make_one_shot_iterator(data).get_next()
    assert check_gradients(y, [z]).verdict == verdict


def test_a_table_of_complex_values_is_widened():
    table = tf.lookup.experimental.DenseHashTable(tf.int64, tf.complex64, 1j, -1, -2)
    z = tf.constant(Z[:2], tf.complex64)
    with tf.Session(backend="numpy"):
        table.insert([4], [2 - 1j]).run()
        assert_gradients(tf.sin(z * table.lookup([4, 5])), [z])


@pytest.mark.full
def test_check_op_tries_both_parts_of_each_result():
    def square(rule):
        return tf.define_op(
            "ComplexSquare",
            np.square,
            infer=lambda z: z,
            gradient=lambda op, grad: rule(grad, 2 * op.inputs[0]),
        )

    check_op(square(right), Z)
    with pytest.raises(AssertionError, match="lacks a conjugate"):
        check_op(square(tf.multiply), Z)


def test_compute_gradient_has_a_row_and_a_column_for_each_part():
    z = tf.placeholder(tf.complex128, [2])
    with tf.Session(backend="numpy"):
        # By the Cauchy-Riemann equations, a factor a + bi is the block [[a, b], [-b, a]].
        for found in tf.test.compute_gradient(z, [2], (2 + 3j) * z, [2]):
            np.testing.assert_allclose(found, np.kron(np.eye(2), [[2, 3], [-3, 2]]), atol=1e-9)
        for found in tf.test.compute_gradient(z, [2], tf.abs(z[0]), [], np.array([3 + 4j, 1])):
            np.testing.assert_allclose(found, [[0.6], [0.8], [0], [0]], atol=1e-7)
        assert tf.test.compute_gradient_error(z, [2], square_with(tf.multiply)(z), [2], Z[:2]) > 1
        x = tf.placeholder(tf.float64, [])
        for found in tf.test.compute_gradient(x, [], tf.complex(x, -2 * x), []):
            np.testing.assert_allclose(found, [[1, -2]])
        with pytest.raises(TypeError, match="complex"):
            tf.test.compute_gradient(x, [], x, [], np.array(1j))


@pytest.mark.parametrize("decompose", [tf.linalg.eig, tf.linalg.eigh])
def test_the_nan_of_a_repeated_eigenvalue_is_not_blamed_on_the_input(decompose):
    a = tf.constant(np.eye(2, dtype=np.float32))
    assert "The first NaN was made by" in check_gradients(decompose(a)[1], [a]).reason
