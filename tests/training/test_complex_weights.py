"""Complex numbers in initializers, layers, regularizers, losses and metrics."""

import numpy as np
import pytest

import autodiff as tf

Z = np.array([[3 + 4j, -1j]], np.complex64)


def initialized(tensor):
    with tf.Session(backend="numpy") as session:
        session.run(tf.global_variables_initializer())
        return session.run(tensor)


@pytest.mark.parametrize(
    ("initializer", "value"),
    [(tf.zeros_initializer(), 0), (tf.ones_initializer(), 1), (tf.constant_initializer(2j), 2j)],
)
def test_constant_initializers(initializer, value):
    found = initialized(tf.get_variable("z", [2], tf.complex64, initializer))
    assert (found.dtype, found.tolist()) == (np.complex64, [value] * 2)


def test_by_default_the_parts_are_independent_and_share_glorots_variance():
    tf.set_random_seed(0)
    z = initialized(tf.get_variable("z", [100, 300], tf.complex128)).ravel()
    np.testing.assert_allclose(400 * np.cov(z.real, z.imag), np.eye(2), atol=0.03)


@pytest.mark.parametrize(
    "initializer",
    [tf.random_uniform_initializer, tf.truncated_normal_initializer, tf.orthogonal_initializer],
)
def test_an_initializer_of_real_numbers_refuses(initializer):
    with pytest.raises((TypeError, ValueError), match="complex64"):
        tf.get_variable("z", [2, 2], tf.complex64, initializer())


def test_a_dense_layer():
    layer = tf.layers.Dense(3, bias_initializer=tf.constant_initializer(1j))
    y, kernel = initialized([layer(tf.constant(Z)), layer.kernel])
    assert kernel.imag.all()
    np.testing.assert_allclose(y, Z @ kernel + 1j, rtol=1e-5)


def test_regularizers_penalize_the_modulus():
    layers = tf.contrib.layers
    named = tf.keras.layers.Dense(
        2, kernel_initializer=tf.constant_initializer(Z), kernel_regularizer="l2"
    )
    named(tf.ones([1, 1], tf.complex64))
    found = initialized(
        [layers.l1_regularizer(1.0)(Z), layers.l2_regularizer(1.0)(Z), *named.losses]
    )
    np.testing.assert_allclose(found, [6, 13, 0.26], rtol=1e-6)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda z: tf.losses.mean_squared_error(z, z),
        lambda z: tf.losses.absolute_difference(z, tf.real(z)),
        lambda z: tf.losses.compute_weighted_loss(z),
        lambda z: tf.losses.compute_weighted_loss(tf.real(z), z),
        lambda z: tf.keras.losses.mean_squared_error(z, z),
        lambda z: tf.keras.losses.mean_squared_error(z, tf.real(z)),
        lambda z: tf.metrics.mean(z),
        lambda z: tf.metrics.mean_squared_error(z, tf.real(z)),
        lambda z: tf.metrics.accuracy(z, tf.real(z)),
        lambda z: tf.layers.Dense(2, dtype=tf.float32)(z),
        lambda z: tf.layers.batch_normalization(z),
        lambda z: tf.train.exponential_decay(z[0, 0], 1, 10, 0.5),
        lambda z: tf.Variable(tf.real(z)).assign(z),
        lambda z: tf.get_variable("x", [1, 2], tf.float32, tf.constant_initializer(Z)),
        lambda z: tf.summary.scalar("z", z[0, 0]),
        lambda z: tf.summary.histogram("z", z),
        lambda z: tf.Summary.Value(simple_value=Z[0, 0]),
    ],
)
def test_no_imaginary_part_is_dropped(mistake):
    with pytest.raises(TypeError, match="complex"):
        mistake(tf.constant(Z))
