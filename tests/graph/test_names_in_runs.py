import numpy as np
import pytest

import autodiff as tf


@pytest.fixture
def total():
    return tf.add(tf.placeholder(tf.int32, [None], "data"), tf.constant(1, name="one"), "total")


def test_feeds_and_fetches_go_by_name(run, total):
    results = run({"sum": "total:0", "op": "total", "both": [b"one:0", total]}, {"data:0": [2]})
    assert results == {"sum": [3], "op": None, "both": [1, [3]]}


def test_a_constant_and_an_inner_tensor_can_be_fed(session, total):
    assert session.run(total, {"data:0": [2], "one:0": 10}).tolist() == [12]
    assert session.run(total * 2, {"total:0": [4]}).tolist() == [8]


def test_the_constant_predicate_of_a_cond_can_be_fed(session):
    flag = tf.constant(True, name="flag")
    result = tf.cond(flag, lambda: 1, lambda: 2)
    assert [session.run(result), session.run(result, {"flag:0": False})] == [1, 2]


@pytest.mark.parametrize(
    ("fetch", "feeds", "error", "cause"),
    [
        ("other:0", {}, ValueError, "no op named 'other'"),
        ("total:1", {}, ValueError, "has 1 outputs"),
        ("total:x", {}, ValueError, "not a tensor's name"),
        (None, {}, TypeError, "None"),
        ("total:0", {"data": [1]}, TypeError, "'data:0'"),
        ("total:0", {"other:0": [1]}, TypeError, "no op named"),
        ("total:0", {"data:0": 1}, ValueError, r"shape \(\) for Tensor 'data:0'"),
        ("total:0", {}, tf.errors.InvalidArgumentError, "data"),
    ],
)
def test_a_wrong_name_or_feed_raises_tensorflows_error(run, total, fetch, feeds, error, cause):
    with pytest.raises(error, match=cause):
        run(fetch, feeds)


def test_the_graph_finds_tensors_and_ops_by_name(graph, total):
    assert graph.get_tensor_by_name("total:0") is total
    assert graph.get_operation_by_name("total") is total.op
    with pytest.raises(ValueError, match="not a tensor"):
        graph.get_tensor_by_name("total")
    with pytest.raises(KeyError):
        graph.get_operation_by_name("other")


def test_a_callable_and_eval_take_names_too(total):
    with tf.Session(backend="numpy") as session:
        assert session.make_callable("total:0", ["data:0"])(np.arange(2)).tolist() == [1, 2]
        assert total.eval({"data:0": [5]}).tolist() == [6]
