import gc
import threading
import weakref

import pytest

import autodiff as tf
from autodiff.training.variables.default_names import DefaultNames


def next_op_name():
    return tf.constant(0, name="c").op.name


def test_scopes_prefix_variables_and_name_scopes_do_not():
    with tf.variable_scope("a"), tf.name_scope("n"), tf.variable_scope("b"):
        assert tf.get_variable("v", []).name == "a/b/v:0"
        assert next_op_name() == "a/n/b/c"


def test_a_name_opened_twice_numbers_ops_but_not_variables():
    with tf.variable_scope("a") as first:
        pass
    with tf.variable_scope("a") as second:
        assert (tf.get_variable("v", []).name, next_op_name()) == ("a/v:0", "a_1/c")
    assert (first.original_name_scope, second.original_name_scope) == ("a/", "a_1/")


def test_a_scope_object_brings_back_its_name_and_settings():
    with tf.variable_scope("a", dtype=tf.float64) as scope:
        pass
    with tf.variable_scope("other", reuse=True), tf.variable_scope(scope):
        v = tf.get_variable("v", [])
        assert (v.name, v.dtype, next_op_name()) == ("a/v:0", tf.float64, "other/a/c")


def test_without_an_auxiliary_name_scope_ops_keep_their_prefix():
    with tf.name_scope("n"), tf.variable_scope("a", auxiliary_name_scope=False) as scope:
        assert (tf.get_variable("v", []).name, next_op_name()) == ("a/v:0", "n/c")
        assert scope.original_name_scope == "n/"


def test_default_names_are_numbered_and_start_afresh_when_the_outer_scope_reopens():
    names = []
    for _ in range(2):
        with tf.variable_scope("outer"):
            for _ in range(2):
                with tf.variable_scope(None, "layer") as scope:
                    names.append(scope.name)
    assert names == ["outer/layer", "outer/layer_1"] * 2


def test_leaving_a_scope_object_frees_only_the_default_names_taken_inside_it():
    def default_name():
        with tf.variable_scope(None, "d") as scope:
            return scope.name

    with tf.variable_scope("p") as outer:
        assert default_name() == "p/d"
        with tf.variable_scope(outer):
            assert default_name() == "p/d_1"
        assert default_name() == "p/d_1"


def test_reuse_is_inherited_and_cannot_be_turned_off():
    with tf.variable_scope("a", reuse=True):
        with tf.variable_scope("b", reuse=False) as inner:
            assert inner.reuse is True
        with tf.variable_scope("b", reuse=tf.AUTO_REUSE) as inner:
            assert inner.reuse is tf.AUTO_REUSE


def test_reuse_variables_lasts_to_the_end_of_its_block():
    with tf.variable_scope("a") as scope:
        v = tf.get_variable("v", [])
        with tf.variable_scope(scope) as again:
            again.reuse_variables()
            assert tf.get_variable("v") is v
        assert not tf.get_variable_scope().reuse


def test_an_error_in_a_block_closes_its_scope():
    with pytest.raises(KeyError), tf.variable_scope("a"):
        raise KeyError
    assert (tf.get_variable_scope().name, next_op_name()) == ("", "c")


def test_one_block_object_can_be_entered_again():
    block = tf.variable_scope("a", reuse=tf.AUTO_REUSE)
    with block:
        v = tf.get_variable("v", [])
    with block:
        assert tf.get_variable("v") is v


def test_a_scope_lists_its_own_variables_alone():
    with tf.variable_scope("a") as scope:
        v, fixed = tf.get_variable("v", []), tf.get_variable("fixed", [], trainable=False)
    with tf.variable_scope("ab"):
        tf.get_variable("v", [])
    assert (scope.global_variables(), scope.trainable_variables()) == ([v, fixed], [v])


def test_values_choose_the_graph():
    with tf.Graph().as_default() as other:
        x = tf.constant(1.0)
    with tf.variable_scope("a", values=[x]):
        assert tf.get_variable("v", []).graph is other


def test_threads_share_variables_but_not_scopes(graph):
    seen = []

    def look():
        with graph.as_default():
            seen.append(tf.get_variable_scope().name)
            with tf.variable_scope("a", reuse=True):
                seen.append(tf.get_variable("v"))

    with tf.variable_scope("a"):
        v = tf.get_variable("v", [])
        thread = threading.Thread(target=look)
        thread.start()
        thread.join()
    assert seen == ["", v]


def test_scopes_do_not_keep_a_graph_alive():
    with tf.Graph().as_default(), tf.variable_scope("a"):
        reference = weakref.ref(tf.get_variable("v", []).graph)
    gc.collect()
    assert reference() is None


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"name_or_scope": None}, TypeError, "needs a name"),
        ({"name_or_scope": 3}, TypeError, "but got 3"),
        ({"name_or_scope": None, "default_name": "d", "reuse": True}, ValueError, "reuse needs"),
        ({"name_or_scope": "a", "reuse": "yes"}, ValueError, "reuse must be"),
        ({"name_or_scope": "a", "auxiliary_name_scope": None}, TypeError, "must be a bool"),
    ],
)
def test_bad_arguments_are_refused(arguments, error, message):
    with pytest.raises(error, match=message):
        tf.variable_scope(**arguments)


def default_name():
    with tf.variable_scope(None, "layer") as scope:
        return scope.name


def test_a_default_name_takes_the_first_gap_and_a_jump_leaves_none_taken():
    with tf.variable_scope("layer_1"):
        pass
    with tf.variable_scope(tf.get_variable_scope()):
        assert [default_name() for _ in range(3)] == ["layer", "layer_2", "layer_3"]
    assert [default_name() for _ in range(3)] == ["layer", "layer_2", "layer_3"]


def test_the_work_of_finding_a_default_name_does_not_grow_with_their_number(monkeypatch):
    for _ in range(50):
        default_name()
    looked_at, find = [], DefaultNames._find
    monkeypatch.setattr(DefaultNames, "_find", lambda *a: looked_at.append(a) or find(*a))
    assert default_name() == "layer_50"
    assert len(looked_at) < 10


def test_a_scope_is_made_with_tensorflows_order_of_arguments():
    halves = tf.fixed_size_partitioner(2)
    with tf.variable_scope(tf.VariableScope(False, "own", None, None, None, halves)):
        assert [shard.op.name for shard in tf.get_variable("v", [2])] == [
            "own/v/part_0",
            "own/v/part_1",
        ]


def test_the_global_step_takes_no_regularizer_from_its_scope():
    with tf.variable_scope("model", regularizer=tf.nn.l2_loss):
        tf.train.get_or_create_global_step()
    assert tf.losses.get_regularization_losses() == []
