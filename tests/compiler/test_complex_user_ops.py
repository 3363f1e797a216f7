"""Complex numbers in what users bring: ops, rules, Python functions and data."""

import numpy as np
import pytest

import autodiff as tf

Z = np.array([1 + 2j, -0.5 - 1j], np.complex64)
GRAD = np.array([2 - 1j, 1j], np.complex64)


def by_define_op(z):
    rule = lambda op, grad: grad * tf.conj(2 * op.inputs[0])  # noqa: E731
    return tf.define_op("OwnSquare", np.square, infer=lambda z: z, gradient=rule, c="x * x")(z)


@tf.custom_gradient
def by_custom_gradient(z):
    return z * z, lambda grad: grad * tf.conj(2 * z)


@tf.RegisterGradient("SquareOfComplex")
def _square_rule(op, grad):
    return grad * tf.conj(2 * op.inputs[0])


def by_py_func(z):
    with z.graph.gradient_override_map({"PyFunc": "SquareOfComplex"}):
        return tf.ensure_shape(tf.py_func(np.square, [z], z.dtype), z.shape)


@pytest.mark.parametrize("square", [by_define_op, by_custom_gradient, by_py_func])
def test_a_users_rule_takes_and_gives_cotangents_as_they_are(square, run):
    z = tf.constant(Z)
    y = square(z)
    found = run([y, *tf.gradients(y, z, GRAD), *tf.jvp(y, z, GRAD)])
    np.testing.assert_allclose(found, [Z * Z, GRAD * np.conj(2 * Z), GRAD * 2 * Z], rtol=1e-6)


def test_a_c_expression_leaves_complex_numbers_to_the_kernel(session):
    size = tf.define_op(
        "OwnSize", np.abs, infer=lambda x: (x.dtype.real_dtype, x.shape), c="fabs(x)"
    )
    root = tf.define_op(
        "OwnRoot", lambda x: np.sqrt(x + 0j), infer=lambda x: (tf.complex64, x.shape), c="sqrt(x)"
    )
    z, x = tf.placeholder(tf.complex64, []), tf.placeholder(tf.float32, [])
    assert session.run([size(z), size(x), root(x)], {z: 3 + 4j, x: -4}) == [5, 4, 2j]


def test_python_numbers_take_the_precision_of_an_ops_tensors(run):
    product = tf.define_op("OwnProduct", np.multiply, infer=lambda x, y: (y.dtype, x.shape))
    results = [product(tf.constant(Z), 2), product(tf.constant(2.0), 1j), by_custom_gradient(1j)]
    assert [y.dtype for y in results] == [tf.complex64, tf.complex64, tf.complex128]
    np.testing.assert_equal(run(results), [2 * Z, 2j, -1])


def test_a_dataset_holds_complex_numbers(run):
    drawn = tf.data.Dataset.from_generator(lambda: iter([1j, 2]), tf.complex64, [])
    data = tf.data.Dataset.zip((tf.data.Dataset.from_tensor_slices(Z), drawn))
    batch = data.map(lambda a, b: tf.conj(a) * b).shuffle(1).padded_batch(2, []).prefetch(1)
    found = run(tf.data.make_one_shot_iterator(batch).get_next())
    np.testing.assert_equal(found, Z.conj() * [1j, 2])


def first_of(data):
    return tf.data.make_one_shot_iterator(data).get_next()


def with_complex_share(x):
    return x, lambda grad: tf.complex(grad, grad)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda x: tf.py_func(lambda x: x * 1j, [x], tf.float32),
        lambda x: tf.define_op("OwnTurn", lambda x: x * 1j, infer=lambda x: x)(x),
        lambda x: tf.define_op("OwnUnit", lambda x: 1j, infer=lambda x: x)(x),
        lambda x: tf.gradients(tf.custom_gradient(with_complex_share)(x), x),
        lambda x: first_of(tf.data.Dataset.from_generator(lambda: iter(Z), tf.float32)),
        lambda x: first_of(tf.data.Dataset.from_tensors([1.0]).padded_batch(1, [2], 1j)),
        lambda x: tf.Variable(x).load(1j, tf.Session()),
    ],
)
def test_no_imaginary_part_is_dropped(mistake, run):
    with pytest.raises(
        (TypeError, ValueError, tf.errors.InvalidArgumentError), match=r"complex|1j"
    ):
        run(mistake(tf.constant(1.0)))
