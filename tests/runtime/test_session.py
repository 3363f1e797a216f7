import collections

import numpy as np
import pytest

import autodiff as tf
from autodiff.compiler.executable import MOST_VERSIONS

Pair = collections.namedtuple("Pair", "left right")


def test_results_are_nested_as_the_fetches_are(run):
    one = tf.constant(1, name="one")
    fetches = {"pair": Pair(one, "one:0"), "rest": [tf.no_op(), (one + 1,)], "none": []}
    assert run(fetches) == {"pair": Pair(1, 1), "rest": [None, (2,)], "none": []}
    assert type(run(one)) is np.int32


def test_any_tensor_can_be_fed_and_then_nothing_behind_it_is_needed(session):
    middle = tf.placeholder(tf.float32, []) + 1
    factor = tf.constant(2.0)
    assert session.run(middle * factor, {middle: 3, factor: 4}) == 12


def test_an_index_can_be_fed_but_not_a_constant_that_made_a_static_shape(run):
    index, size = tf.constant(0), tf.constant(2)
    y = tf.ones([size + 1]) * tf.constant([1.0, 5.0])[index]
    assert run(y, {index: 1}).tolist() == [5, 5, 5]
    with pytest.raises(ValueError, match="may not be fed"):
        run(y, {size: 3})


def test_awkward_arrays_give_what_a_clean_one_does(session):
    x = tf.placeholder(tf.float64, [2, 3])
    clean = np.arange(6.0).reshape(2, 3)
    unaligned = np.frombuffer(b"." + clean.tobytes(), offset=1).reshape(2, 3)
    strided = np.repeat(clean, 2, 1)[:, ::2]
    y = x * x + 1
    for fed in [clean.tolist(), np.asfortranarray(clean), clean.astype(">f8"), unaligned, strided]:
        np.testing.assert_array_equal(session.run(y, {x: fed}), clean * clean + 1)


def test_shapes_that_keep_changing_end_in_one_general_program():
    x = tf.placeholder(tf.float32, [None])
    function = tf.compile([x], tf.gradients(tf.reduce_mean(x * x), x)[0], "numpy")
    for size in range(1, 3 * MOST_VERSIONS):
        np.testing.assert_allclose(function(np.ones(size)), np.full(size, 2 / size), rtol=1e-6)
    assert len(function._runner.executable._versions) == MOST_VERSIONS


def test_fetching_none_hints_at_an_unconnected_gradient(run):
    with pytest.raises(TypeError, match="`gradients` gives None"):
        run([tf.constant(1), None])


def test_a_tensor_of_another_graph_is_refused(run):
    with tf.Graph().as_default():
        stranger = tf.constant(1)
    with pytest.raises(ValueError, match="not an element of this graph"):
        run(stranger)
    with pytest.raises(ValueError, match="another graph"):
        tf.constant(1) + stranger
    assert (stranger * 2).graph is stranger.graph


def test_make_callable_takes_feeds_by_position(session):
    x = tf.placeholder(tf.int32)
    assert session.make_callable([x + 1], [x])(2) == [3]


def test_a_closed_session_says_so():
    session = tf.Session()
    session.close()
    with pytest.raises(RuntimeError, match="closed Session"):
        session.run(tf.constant(1))
