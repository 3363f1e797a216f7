import inspect

import numpy as np
import pytest

import autodiff as tf

X = np.random.default_rng(0).normal(size=(4, 3))


def names():
    return [variable.op.name for variable in tf.global_variables()]


def updates():
    return tf.get_collection(tf.GraphKeys.UPDATE_OPS)


def test_dense_maps_the_last_axis(run):
    layer = tf.layers.Dense(2, "tanh", bias_initializer="ones")
    outputs = [layer(X), layer(X.reshape(2, 2, 3))]
    run(tf.global_variables_initializer())
    wanted = np.tanh(X @ run(layer.kernel) + 1)
    np.testing.assert_allclose(run(outputs[0]), wanted)
    np.testing.assert_allclose(run(outputs[1]), wanted.reshape(2, 2, 2))


def test_a_second_pass_with_reuse_finds_the_same_variables():
    for reuse in (False, True):
        with tf.variable_scope("net", reuse=reuse):
            hidden = tf.layers.dense(X, 2, kernel_regularizer=tf.nn.l2_loss, use_bias=False)
            tf.layers.dense(hidden, 1, use_bias=False)
    assert names() == ["net/dense/kernel", "net/dense_1/kernel"]
    assert len(tf.losses.get_regularization_losses("net/dense/")) == 1


def test_a_function_refuses_a_name_twice_and_a_class_numbers_it():
    tf.layers.dense(X, 1, use_bias=False, name="a")
    with pytest.raises(ValueError, match="a/kernel already exists"):
        tf.layers.dense(X, 1, name="a")
    tf.layers.Dense(1, use_bias=False, name="a")(X)
    assert names() == ["a/kernel", "a_1/kernel"]


def test_layers_in_a_body_that_is_called_twice_make_their_variables_once(run):
    how = {"use_bias": False, "kernel_initializer": "ones", "kernel_regularizer": tf.reduce_sum}
    outer = tf.layers.Dense(1, **how)

    def body(x):
        return tf.concat([outer(x), tf.layers.dense(x, 1, **how)], 0)

    result = tf.while_loop(lambda x: tf.size(x) < 3, body, [tf.ones([1, 1])])
    run(tf.global_variables_initializer())
    assert names() == ["dense/kernel", "dense_1/kernel"]
    assert run(tf.gradients(result, tf.trainable_variables())) == [4, 4]
    assert run(tf.losses.get_regularization_loss()) == 2


def test_a_causal_convolution_sees_no_later_input(run):
    x = np.float32([[[1], [10], [100], [1000]]])
    how = {"padding": "causal", "dilation_rate": 2, "kernel_initializer": "ones"}
    last = tf.layers.conv1d(x, 1, 2, **how)
    first = tf.layers.conv1d(x.transpose(0, 2, 1), 1, 2, data_format="channels_first", **how)
    run(tf.global_variables_initializer())
    assert run(last).ravel().tolist() == run(first).ravel().tolist() == [1, 10, 101, 1010]


@pytest.mark.parametrize(
    "layer",
    [
        lambda x, **how: tf.layers.conv2d(x, 2, (2, 3), (2, 1), "same", name="a", **how),
        lambda x, **how: tf.layers.conv2d_transpose(x, 2, (2, 3), (2, 1), name="a", **how),
        lambda x, **how: tf.layers.max_pooling2d(x, (2, 3), (2, 1), **how),
    ],
)
def test_channels_may_come_first_and_sizes_be_unknown(run, layer):
    images = np.random.default_rng(0).normal(size=(2, 5, 4, 3))
    with tf.variable_scope("", reuse=tf.AUTO_REUSE):
        last = layer(images)
        x = tf.placeholder_with_default(images.transpose(0, 3, 1, 2), [None, 3, None, None])
        first = layer(x, data_format="channels_first")
    run(tf.global_variables_initializer())
    np.testing.assert_allclose(run(first).transpose(0, 2, 3, 1), run(last))


def test_flatten_takes_an_empty_batch_of_unknown_shape(run):
    x = tf.placeholder(tf.float32)
    assert run(tf.layers.flatten(x), {x: np.ones([0, 2, 3])}).shape == (0, 6)


def test_dropout_follows_a_fed_phase(run):
    training = tf.placeholder(tf.bool)
    y = tf.layers.dropout(tf.ones([100]), 0.75, seed=1, training=training)
    assert set(run(y, {training: True})) == {0, 4}
    assert set(run(y, {training: False})) == {1}


def test_batch_normalization_learns_only_in_training(session):
    training, layer = tf.placeholder(tf.bool, []), tf.layers.BatchNormalization(momentum=0.75)
    y = layer(X, training=training)
    session.run(tf.global_variables_initializer())
    got, _ = session.run([y, updates()], {training: True})
    np.testing.assert_allclose(got, (X - X.mean(0)) / np.sqrt(X.var(0) + 1e-3))
    mean, variance = X.mean(0) / 4, 0.75 + X.var(0) / 4
    for _ in range(2):
        got, _ = session.run([y, updates()], {training: False})
        np.testing.assert_allclose(got, (X - mean) / np.sqrt(variance + 1e-3))


def test_two_updates_of_shared_statistics_both_count_and_an_empty_batch_does_not(run):
    layer, empty = tf.layers.BatchNormalization(momentum=0.5), tf.placeholder(tf.float32, [None, 1])
    for x in ([[8.0]], [[2.0]], empty):
        layer(x, training=True)
    run(tf.global_variables_initializer())
    run(updates(), {empty: np.ones([0, 1])})
    assert run(layer.non_trainable_variables) == [3, 0.25]


def test_statistics_learn_in_each_iteration_of_a_loop(run):
    def body(i):
        tf.layers.batch_normalization([[8.0]], momentum=0.5, training=True)
        with tf.control_dependencies(updates()):
            return i + 1

    loop = tf.while_loop(lambda i: i < 3, body, [0])
    run(tf.global_variables_initializer())
    run(loop)
    assert run(tf.global_variables(".*moving_mean")) == [7]


def test_a_checkpoint_holds_inner_layers_and_all_of_a_layers_variables(tmp_path):
    class Block(tf.layers.Layer):
        def __init__(self):
            super().__init__()
            self.parts = [tf.layers.Dense(2, use_bias=False)]

        def call(self, x):
            return self.parts[0](x) * tf.get_variable("gain", [], x.dtype)

    block = Block()
    block(X)
    with tf.Session(backend="numpy"):
        tf.global_variables_initializer().run()
        path = tf.train.Checkpoint(block=block).write(tmp_path / "model")
    keys = [key.split("/.ATTR")[0] for key, _ in tf.train.list_variables(path) if "block" in key]
    assert keys == ["block/gain", "block/parts/0/kernel"]


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda: tf.layers.dense(tf.placeholder(tf.float32, [2, None]), 1), ValueError, "axis -1"),
        (lambda: tf.layers.dense([[1]], 1), TypeError, "floats"),
        (lambda: tf.layers.dense(X, 1.5), ValueError, "units"),
        (lambda: tf.layers.dense(X, 1, "swoosh"), ValueError, "activation"),
        (lambda: tf.layers.dense(X, 1, activaton=None), TypeError, "dense.*activaton"),
        (lambda: tf.layers.dense(X, 1, reuse=True), ValueError, "does not exist"),
        (lambda: tf.layers.conv2d(X, 1, 1), ValueError, "4 axes"),
        (lambda: tf.layers.Conv2D(1, [1, 2, 3]), ValueError, "kernel_size"),
        (lambda: tf.layers.Conv2D(1, 1, padding="causal"), ValueError, "padding"),
        (lambda: tf.layers.dropout(X, training="no"), TypeError, "training"),
        (lambda: tf.layers.batch_normalization(X, axis=2), ValueError, "axis"),
        (lambda: tf.layers.batch_normalization(X, renorm=True), NotImplementedError, "renorm"),
    ],
)
def test_mistakes_are_named(build, error, message):
    with pytest.raises(error, match=message):
        build()


def test_a_built_convolution_refuses_a_multiple_of_its_channels():
    layer = tf.layers.Conv2D(2, 1)
    layer(tf.ones([1, 1, 1, 2]))
    with pytest.raises(ValueError, match="compatible"):
        layer(tf.ones([1, 1, 1, 4]))


def test_contribs_layers_have_their_own_names_and_defaults(run):
    layers = tf.contrib.layers
    how = {"weights_initializer": "ones", "weights_regularizer": layers.l2_regularizer(0.5)}
    y = layers.fully_connected(X, 2, variables_collections={"biases": ["mine"]}, **how)
    z = layers.batch_norm(X, decay=0.0, updates_collections=None)
    run(tf.global_variables_initializer())
    np.testing.assert_allclose(run(y)[:, 0], np.maximum(X.sum(1), 0))
    assert run(tf.losses.get_regularization_loss()) == 1.5
    assert [v.op.name for v in tf.get_collection("mine")] == ["fully_connected/biases"]
    run(z)
    np.testing.assert_allclose(run(tf.model_variables(".*variance"))[0], X.var(0, ddof=1))
    assert updates() == []


def test_layers_that_hold_each_other_list_each_variable_once():
    a, b = tf.layers.Dense(1), tf.layers.Dense(1)
    a.other, b.other = b, a
    b(a(X))
    assert a.variables == tf.global_variables()


def test_the_moving_statistics_stay_whole_under_a_partitioner(run):
    with tf.variable_scope("a", partitioner=tf.fixed_size_partitioner(2)):
        layer = tf.layers.BatchNormalization(momentum=0.0)
        layer(X, training=True)
    run(tf.global_variables_initializer())
    run(updates())
    assert len(layer.gamma) == 2
    np.testing.assert_allclose(run(layer.moving_mean), X.mean(0))


def test_the_classes_take_their_arguments_in_tensorflows_order():
    assert tf.layers.Flatten("channels_first").data_format == "channels_first"
    names = list(inspect.signature(tf.layers.BatchNormalization).parameters)
    assert names[13:18] == ["renorm", "renorm_clipping", "renorm_momentum", "fused", "trainable"]
    assert list(inspect.signature(tf.layers.Dense).parameters)[:3] == [
        "units",
        "activation",
        "use_bias",
    ]


def test_an_initializer_may_have_the_name_of_its_class_and_a_regularizer_none(run):
    layer = tf.layers.Dense(1, kernel_initializer="Ones", bias_initializer="uniform")
    outputs = layer(X)
    run(tf.global_variables_initializer())
    np.testing.assert_allclose(run(outputs)[:, 0], X.sum(1), atol=0.05)
    with pytest.raises(TypeError, match=r"regularizer of .* must be a function"):
        tf.layers.dense(X, 1, kernel_regularizer="l2")


def test_a_body_that_is_built_twice_leaves_a_layer_one_set_of_updates_and_losses(run):
    layer = tf.layers.BatchNormalization(momentum=0.5, activity_regularizer=tf.nn.l2_loss)

    def body(i, x):
        layer(x, training=True)
        with tf.control_dependencies(layer.updates + layer.losses):
            return i + 1, tf.concat([x, x], 0)

    loop = tf.while_loop(lambda i, _: i < 2, body, [0, tf.ones([2, 1])])
    run(tf.global_variables_initializer())
    run(loop)
    assert (len(layer.updates), len(layer.losses), run(layer.moving_mean)) == (2, 1, [0.75])
