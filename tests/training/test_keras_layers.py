"""The names and orders here are those that TensorFlow gives for the same classes."""

import numpy as np
import pytest

import autodiff as tf

Dense = tf.keras.layers.Dense


class Scale(tf.keras.layers.Layer):
    def __init__(self, **options):
        super().__init__(**options)
        self.calls = tf.Variable(0, trainable=False, name="calls")

    def build(self, shape):
        self.factor = self.add_weight("w", shape[-1:], initializer="ones", regularizer="l2")
        super().build(shape)

    def call(self, x):
        self.add_update(self.calls.assign_add(1))
        return x * self.factor


class Network(tf.keras.Model):
    def __init__(self):
        super().__init__()
        self.shift = tf.Variable(0.0, name="shift")
        self.scale, self._layers = Scale(), [Dense(3, "tanh"), Dense(1, use_bias=False)]

    def call(self, x):
        return self._layers[1](self._layers[0](self.scale(x))) + self.shift


def names(variables):
    return [variable.op.name for variable in variables]


def test_a_model_lists_its_layers_weights_and_ignores_variable_scopes():
    with tf.variable_scope("outer", reuse=True):
        network = Network()
        network(network(tf.ones([4, 1])))
    assert [layer.name for layer in network.layers] == ["scale", "dense", "dense_1"]
    made = ["scale/w", "dense/kernel", "dense/bias", "dense_1/kernel"]
    trainable = [f"outer/network/{name}" for name in made] + ["outer/shift"]
    assert names(network.trainable_weights) == trainable
    assert names(network.weights) == [trainable[0], "outer/calls", *trainable[1:]]
    assert set(network.variables) == set(tf.global_variables())
    assert (network.count_params(), len(network.updates), len(network.losses)) == (12, 2, 1)
    assert tf.get_collection(tf.GraphKeys.UPDATE_OPS) == tf.losses.get_regularization_losses() == []


def test_layers_of_one_name_share_nothing():
    first, second = (Dense(1, name="same") for _ in range(2))
    first(second(np.ones([1, 1])))
    assert names([second.kernel, first.kernel]) == ["same/kernel", "same_1/kernel"]
    assert first.dtype == "float64"


def test_a_model_computes_its_formula_and_learns(session):
    network, x = Network(), np.float32([[1, 2], [3, -1]])
    y = network(x)
    loss = tf.reduce_mean(tf.keras.losses.mse([[1], [0]], y))
    step = tf.train.GradientDescentOptimizer(0.01).minimize(
        loss, var_list=network.trainable_weights
    )
    session.run(tf.global_variables_initializer())
    _, kernel, bias, last, _ = session.run(network.trainable_weights)
    np.testing.assert_allclose(session.run(y), np.tanh(x @ kernel + bias) @ last, atol=1e-6)
    assert session.run(network.losses) == [pytest.approx(0.02)]
    assert session.run([loss, step])[0] > session.run(loss)


def test_freezing_reaches_the_held_layers_and_can_be_undone():
    network = Network()
    network.trainable = False
    network.build([None, 2])
    assert network.trainable_weights == [] and names(tf.trainable_variables()) == ["shift"]
    assert len(network.non_trainable_weights) == 6
    network.trainable = True
    network.scale.trainable = False
    assert len(network.trainable_weights) == 4


def test_training_goes_down_to_the_layers_that_take_it(run):
    class Phase(tf.keras.layers.Layer):
        def call(self, x, training="unsaid"):
            return training

    class Outer(tf.keras.Model):
        def call(self, x):
            dropped = tf.layers.Dropout(0.5)(x), tf.layers.dropout(x, 0.5)
            return Phase()(x), Phase()(x, False), Phase()(x, None), *dropped

    *phases, by_layer, by_function = Outer()(tf.ones([99]), training=True)
    assert phases == [True, False, True]
    assert (set(run(by_layer)), set(run(by_function))) == ({0, 2}, {1})
    assert Outer()(x=tf.ones([1]))[0] == "unsaid"


def test_a_layer_first_called_in_a_loop_makes_its_weights_once(run):
    layer = Dense(1, use_bias=False, kernel_initializer=tf.constant_initializer(2))
    grown = tf.while_loop(
        lambda x: tf.size(x) < 4, lambda x: tf.concat([x, layer(x)], 0), [tf.ones([1, 1])]
    )
    run(tf.global_variables_initializer())
    assert (run(grown).ravel().tolist(), len(tf.global_variables())) == ([1, 2, 2, 4], 1)


def test_a_checkpoint_has_tensorflows_keys(tmp_path):
    network = Network()
    network.build((None, 2))
    with tf.Session(backend="numpy") as session:
        session.run(tf.global_variables_initializer())
        path = tf.train.Checkpoint(net=network).save(str(tmp_path / "model"))
    keys = {key.partition("/.ATTRIBUTES")[0] for key, _ in tf.train.list_variables(path)}
    held = [
        "shift",
        "scale/calls",
        "scale/w",
        "_layers/0/kernel",
        "_layers/0/bias",
        "_layers/1/kernel",
    ]
    assert {key for key in keys if key.startswith("net/")} == {f"net/{key}" for key in held}


def test_what_is_left_out_says_so():
    x = tf.ones([1, 1])
    with pytest.raises(TypeError, match="Subclass Model"):
        tf.keras.Model(inputs=x, outputs=x)
    with pytest.raises(AttributeError, match=r"'fit'.*tf\.train"):
        Network().fit(x, x)
    with pytest.raises(TypeError, match="'dynamic'"):
        Dense(1, dynamic=True)


@pytest.mark.parametrize("base", [tf.keras.layers.Layer, tf.layers.Layer])
def test_a_loss_that_is_a_function_follows_the_weights_in_a_loop(run, base):
    class Penalized(base):
        def build(self, shape):
            self.w = self.add_weight("w", [], initializer=tf.ones_initializer())
            self.add_loss(lambda: self.w * self.w)

        def call(self, x):
            return x * self.w

    layer, optimizer = Penalized(), tf.train.GradientDescentOptimizer(0.25)
    layer(tf.ones([1]))

    def step(i):
        with tf.control_dependencies([optimizer.minimize(tf.add_n(layer.losses))]):
            return i + 1

    training = tf.while_loop(lambda i: i < 3, step, [0])
    run(tf.global_variables_initializer())
    run(training)
    assert run(layer.w) == 0.5**3


def test_a_loss_that_is_a_function_may_be_added_before_its_weights(run):
    layer = Dense(1, kernel_initializer="ones")
    layer.add_loss(lambda: tf.reduce_sum(layer.kernel))
    tf.map_fn(layer, tf.ones([1, 1, 3]))
    run(tf.global_variables_initializer())
    assert run(layer.losses) == [3]
