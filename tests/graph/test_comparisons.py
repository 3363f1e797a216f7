"""`==` and `!=`: elementwise to an op, identity to Python, and never a silent False."""

import operator
from unittest import mock

import numpy as np
import pytest

import autodiff as tf

VALUES = np.array([0.0, 1.0, 2.0])


@pytest.mark.parametrize("sign", [operator.eq, operator.ne])
@pytest.mark.parametrize("other", [1, 1.0, np.float32(1), [0, 5, 2], (0, 5, 2), VALUES[::-1]])
def test_an_op_gets_the_elementwise_result_from_either_side(run, sign, other):
    x, y = tf.constant(VALUES), tf.constant(other, tf.float64)
    for found in sign(x, other), sign(other, x), sign(x, y), sign(x, tf.Variable(y).initial_value):
        assert run(tf.identity(found)).tolist() == sign(VALUES, other).tolist()


USES = {
    "where": (lambda x: tf.where(x == 1, -x, x), [0, -1, 2]),
    "cond": (lambda x: tf.cond(x[1] == 1, lambda: 2, lambda: 3), 2),
    "case": (lambda x: tf.case([(x[1] != 1, lambda: 2), (x[2] == 2, lambda: 3)]), 3),
    "loop": (lambda x: tf.while_loop(lambda i: i != 3, lambda i: i + 1, [0]), 3),
    "state": (lambda x: tf.while_loop(lambda go: go, lambda _: x[0] == 1, [x[0] == 0]), False),
    "branch": (lambda x: tf.cond(True, lambda: x[0] == 0, lambda: False), True),
    "map": (lambda x: tf.map_fn(lambda e: e == 1, x, tf.bool), [False, True, False]),
    "cast": (lambda x: tf.cast(x == 1, tf.float32), [0, 1, 0]),
    "reduction": (lambda x: tf.reduce_any(x == 2), True),
    "logic": (lambda x: ~((x == 0) | (x == 2)), [False, True, False]),
    "mask": (lambda x: x[x != 1], [0, 2]),
    "list": (lambda x: tf.reduce_all([True, x[0] == 0]), True),
    "nested": (lambda x: tf.identity((x == 0) == (x == 1)), [False, False, True]),
    "shape": (lambda x: tf.stack([x.shape == tf.shape(x), [x.shape[0] == tf.size(x)]]), [[1], [1]]),
    "text": (lambda x: tf.identity(tf.constant(["a", "b"]) == "b"), [False, True]),
    "fetch": (lambda x: x == 1, [False, True, False]),
}


def test_everything_that_takes_a_tensor_takes_a_comparison(session):
    x = tf.placeholder(tf.float64, [3])
    found = session.run({name: build(x) for name, (build, _) in USES.items()}, {x: VALUES})
    assert {name: value.tolist() for name, value in found.items()} == {
        name: wanted for name, (_, wanted) in USES.items()
    }


def test_an_assertion_of_equality_holds_and_fails(run):
    x = tf.placeholder(tf.int32, [])
    check = tf.Assert(x == 1, [x])
    run(check, {x: 1})
    with pytest.raises(tf.errors.InvalidArgumentError):
        run(check, {x: 2})


def test_nothing_is_built_until_an_op_asks_and_then_only_once(graph, run):
    x, v = tf.constant(1), tf.Variable(1)
    before = graph.version
    found = [x == 1, v != x, x in [v, None, "x"]]
    assert graph.version == before
    assert run(found[0])
    built = graph.version
    assert run(found[0]) and found[0].op.type == "Equal" and graph.version == built


def test_it_is_built_as_where_the_operator_stood(run):
    v, array = tf.Variable(0), np.array(1)
    with tf.control_dependencies([v.assign(1)]):
        is_one = v == array
    array[()] = 5
    run(v.initializer)
    assert run(tf.cond(tf.constant(True), lambda: is_one, lambda: False))
    run(v.initializer)
    assert run(is_one)


@pytest.mark.parametrize("other", [0, 0.5, True, np.int8(0), VALUES, [0, 1], tf.Dimension(1)])
def test_its_truth_against_a_number_or_an_array_raises(other):
    sparse = tf.SparseTensor([[0]], [1.0], [2])
    for x in tf.constant(0), tf.Variable(0), sparse, tf.IndexedSlices([1.0], [0]):
        for found in x == other, other != x:
            with pytest.raises(tf.errors.OperatorNotAllowedInGraphError, match=r"tf\.cond"):
                bool(found)


def test_its_truth_against_anything_else_is_identity():
    x, y, v = tf.constant(0), tf.constant(0), tf.Variable(0)
    assert x == x and x != y and not (x == v or v != v)
    assert x != "x" and x != () and x != [x] and x != x.op and x == mock.ANY
    assert operator.eq(x, None) is False and operator.ne(x, None) is True
    assert [None, y, v, x].index(x) == 3 and {x: 1, y: 2}[y] == 2 and len({x, y, v, x}) == 3


def test_a_sparse_tensor_is_refused_rather_than_unequal():
    with pytest.raises(TypeError, match="SparseTensor"):
        tf.where(tf.SparseTensor([[0]], [1.0], [2]) == 0, [1, 1], [2, 2])
