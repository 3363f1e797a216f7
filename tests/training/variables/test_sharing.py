import numpy as np
import pytest

import autodiff as tf


def names():
    return [variable.op.name for variable in tf.global_variables()]


def initial(run, fetches):
    run(tf.global_variables_initializer())
    return run(fetches)


def test_a_second_request_is_refused_with_the_line_of_the_first():
    tf.get_variable("twice", [])
    with pytest.raises(ValueError, match=r'(?s)already exists.*get_variable\("twice", \[\]\)'):
        tf.get_variable("twice", [1])


def test_reuse_needs_a_variable_from_get_variable():
    tf.Variable(1.0, name="v")
    with tf.variable_scope("", reuse=True), pytest.raises(ValueError, match="does not exist"):
        tf.get_variable("v", [])


def test_reuse_checks_the_shape_and_the_dtype():
    with tf.variable_scope("a", reuse=tf.AUTO_REUSE):
        v = tf.get_variable("v", [2])
        assert tf.get_variable("v", [None]) is v
        with pytest.raises(ValueError, match=r"shape \(2,\), not \(3,\)"):
            tf.get_variable("v", [3])
        with pytest.raises(ValueError, match="dtype float32, not float64"):
            tf.get_variable("v", [2], tf.float64)


def test_floats_start_as_glorot_uniform_and_the_rest_as_zeros(run):
    variables = [tf.get_variable(t, [40, 56], t) for t in ("float64", "int32", "bool")]
    floats, integers, flags = initial(run, variables)
    assert 0.24 < abs(floats).max() <= 0.25
    assert not integers.any() and not flags.any()


@pytest.mark.parametrize(
    ("make", "shape", "expected"),
    [
        (lambda: [1.0, 2.0], None, np.float32([1, 2])),
        (lambda: 0, None, np.int32(0)),
        (lambda: np.ones(2), None, np.ones(2)),
        (lambda: tf.constant([3]), None, np.int32([3])),
        (lambda: lambda: tf.constant([3]), None, np.int32([3])),
        (lambda: tf.ones_initializer, 2, np.float32([1, 1])),
        (lambda: lambda shape, dtype: np.full(shape, 4), [1], np.float32([4])),
        (lambda: lambda shape, dtype, partition_info: tf.ones(shape), [1], np.float32([1])),
    ],
)
def test_an_initializer_may_be_a_value_a_class_or_a_function(run, make, shape, expected):
    with tf.variable_scope("a", reuse=tf.AUTO_REUSE):
        v = tf.get_variable("v", shape, initializer=make())
        assert tf.get_variable("v", shape, initializer=make()) is v
    np.testing.assert_array_equal(initial(run, v), expected, strict=True)


def test_settings_are_inherited_until_replaced(run):
    outer = tf.variable_scope(
        "a", initializer=tf.constant_initializer(3), dtype="float64", constraint=tf.abs
    )
    with outer, tf.variable_scope("b"):
        v, w = tf.get_variable("v", []), tf.get_variable("w", [], tf.int32, tf.ones_initializer())
    assert (v.dtype, w.dtype, v.constraint) == (tf.float64, tf.int32, tf.abs)
    assert initial(run, [v, w]) == [3, 1]


def test_a_regularizer_adds_one_loss_for_each_variable(run):
    with tf.variable_scope("a", regularizer=tf.reduce_sum, reuse=tf.AUTO_REUSE):
        for _ in range(2):
            tf.get_variable("v", initializer=[1.0, 2.0])
        tf.get_variable("free", [], regularizer=lambda variable: None)
    assert initial(run, tf.get_collection(tf.GraphKeys.REGULARIZATION_LOSSES)) == [3]


def test_collections_and_trainable_reach_the_variable():
    v = tf.get_variable("v", [], trainable=False, collections=[tf.GraphKeys.LOCAL_VARIABLES])
    assert (tf.local_variables(), tf.global_variables(), tf.trainable_variables()) == ([v], [], [])


def test_an_inner_custom_getter_wraps_the_outer_one(run):
    def doubled(getter, name, *args, **kwargs):
        return 2 * getter(name + "_half", *args, **kwargs)

    def plus_one(getter, *args, **kwargs):
        return getter(*args, **kwargs) + 1

    with (
        tf.variable_scope("a", custom_getter=doubled),
        tf.variable_scope("b", custom_getter=plus_one),
    ):
        value = tf.get_variable("v", initializer=5.0)
    assert (initial(run, value), names()) == (11, ["a/b/v_half"])


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({}, ValueError, "must be fully known"),
        ({"shape": [None, 2]}, ValueError, "must be fully known"),
        ({"shape": [1], "initializer": [1.0]}, ValueError, "leave out the shape"),
        ({"shape": [2], "initializer": lambda: tf.ones([3])}, ValueError, "not the shape"),
        ({"dtype": "int32", "initializer": lambda: tf.ones([3])}, ValueError, "Expected int32"),
        ({"shape": [2], "custom_getter": 3}, ValueError, "must be a function"),
    ],
)
def test_a_bad_request_is_refused_and_leaves_the_name_free(arguments, error, message):
    with pytest.raises(error, match=message):
        tf.get_variable("v", **arguments)
    assert tf.get_variable("v", []).name == "v:0"


def test_a_variable_made_in_a_loop_body_lives_outside_it(session):
    def body(x):
        return x * tf.get_variable("w", initializer=2.0, regularizer=tf.square)

    y = tf.while_loop(lambda x: x < 5, body, [1.0])
    (w,) = tf.trainable_variables()
    losses = tf.get_collection(tf.GraphKeys.REGULARIZATION_LOSSES)
    assert w.name == "w:0"
    assert initial(session.run, [y, tf.gradients(y, w), losses]) == [8, [12], [4]]


def growing(step):
    """A loop whose body is called twice, since its vector grows by `step()` three times."""
    return tf.while_loop(
        lambda x: tf.size(x) < 3, lambda x: tf.concat([x, [step()]], 0), [tf.zeros([0])]
    )


def layer(value):
    with tf.variable_scope(None, "layer"):
        return tf.get_variable("w", initializer=value, regularizer=tf.square)


def test_a_body_that_is_called_again_finds_its_variables_under_default_names(run):
    layer(0.0)
    y = growing(lambda: 10 * layer(1.0) + layer(2.0))
    layer(0.0)
    assert names() == ["layer/w", "layer_1/w", "layer_2/w", "layer_3/w"]
    assert len(tf.get_collection(tf.GraphKeys.REGULARIZATION_LOSSES)) == 4
    assert initial(run, y).tolist() == [12] * 3


def test_nested_bodies_that_are_called_again_find_their_variables(run):
    def inner():
        return tf.cond(tf.constant(True), lambda: layer(1.0) + 0, lambda: layer(5.0) + 0)

    y = growing(lambda: tf.reduce_sum(growing(inner)) + layer(2.0))
    assert names() == ["layer/w", "layer_1/w", "layer_2/w"]
    assert initial(run, y).tolist() == [5] * 3


def test_a_body_that_is_called_again_keeps_plain_and_shared_variables_apart(run):
    y = growing(lambda: tf.get_variable("v", initializer=1.0) - tf.Variable(3.0, name="v"))
    assert names() == ["v", "while/v"]
    assert initial(run, y).tolist() == [-2] * 3


def test_a_name_used_twice_in_a_body_is_still_refused():
    with pytest.raises(ValueError, match="already exists"):
        growing(lambda: tf.get_variable("v", []) + tf.get_variable("v", []))


def test_a_loop_that_is_called_again_does_not_free_its_names_afterwards():
    growing(lambda: tf.get_variable("v", []))
    with pytest.raises(ValueError, match="already exists"):
        tf.get_variable("v", [])


@pytest.mark.parametrize(
    "doubled",
    [
        lambda name, getter, **request: 2 * getter(name, **request),
        lambda **request: 2 * request.pop("getter")(**request),
        lambda original, *args, **request: 2 * original(*args, **request),
    ],
)
def test_a_custom_getter_takes_the_getter_by_keyword_or_in_first_place(run, doubled):
    assert initial(run, tf.get_variable("v", initializer=5.0, custom_getter=doubled)) == 10
