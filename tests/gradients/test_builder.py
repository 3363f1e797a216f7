import numpy as np
import pytest

import autodiff as tf
from autodiff.graph.definitions import Definition
from autodiff.graph.op_types import DEFINITIONS
from autodiff.graph.tensor import origin_of


def test_none_means_not_connected_and_zeros_can_be_asked_for(run):
    x, unused, count = tf.constant(2.0), tf.constant([1.0, 1.0]), tf.constant(3)
    y = x * tf.cast(count, tf.float32) + tf.cast(tf.size(unused), tf.float32)
    assert tf.gradients(y, [x, unused, count])[1:] == [None, None]
    assert run(tf.gradients(y, unused, unconnected_gradients="zero")[0]).tolist() == [0, 0]


def test_a_missing_rule_is_an_error_that_names_the_op_and_its_line(monkeypatch):
    monkeypatch.setattr("autodiff.graph.op_types.DEFINITIONS", dict(DEFINITIONS))
    x = tf.constant(1.0)
    y = Definition("Mystery", lambda spec: spec)(x, name="mine")
    with pytest.raises(LookupError, match=r"'mine' \(Mystery\).*test_builder.py:\d+: y = "):
        tf.gradients(y, x)


def test_gradients_sum_over_ys_with_their_weights_and_go_on_through_an_x(run):
    a = tf.constant(3.0)
    b = a * a
    assert run(tf.gradients([b, 5 * b], [a, b], [2.0, None])) == [42, 7]
    assert run(tf.gradients(a * b, [a, b], stop_gradients=[b])) == [9, 3]
    assert run(tf.gradients(a, [a, a])) == [1, 1]


def test_weights_of_another_shape_are_refused(session):
    x, weights = tf.placeholder(tf.float32, [None]), tf.placeholder(tf.float32, [None])
    with pytest.raises(ValueError, match="grad_ys"):
        tf.gradients(x * x, x, 1.0)
    with pytest.raises(tf.errors.InvalidArgumentError, match="grad_ys"):
        session.run(tf.gradients(x * x, x, weights), {x: [1, 2], weights: [1]})


def test_broadcasting_that_is_known_only_in_the_run_is_undone(session):
    x, y = tf.placeholder(tf.float32, [None]), tf.placeholder(tf.float32, [None])
    results = session.run(tf.gradients(x * y, [x, y]), {x: [2], y: [1, 2, 3]})
    assert [result.tolist() for result in results] == [[6], [2, 2, 2]]


def test_the_gradient_of_a_variable_sums_over_its_reads(session):
    v = tf.Variable(3.0)
    session.run(v.initializer)
    assert session.run(tf.gradients(v * v + v.read_value(), v)) == [7]


def test_a_gradient_op_names_the_line_of_its_forward_op():
    x = tf.constant(1.0)
    y = tf.sin(x)
    (slope,) = tf.gradients(y, x)
    assert origin_of(slope.op).forward == y.op.name
    assert "y = tf.sin(x)" in str(origin_of(tf.gradients(slope, x)[0].op))


@pytest.mark.parametrize(
    ("name", "rule", "message"),
    [
        ("TooMany", lambda op, grad: [grad, grad], "2 gradients for the 1 inputs"),
        (
            "WrongShape",
            lambda op, grad: tf.zeros([5]),
            r"float32 \(5,\) for an input of float32 \(2,\)",
        ),
        ("WrongDtype", lambda op, grad: tf.cast(grad, tf.float64), "float64"),
    ],
)
def test_a_rule_that_returns_the_wrong_thing_is_named(graph, name, rule, message):
    tf.RegisterGradient(name)(rule)
    x = tf.ones([2])
    with graph.gradient_override_map({"Identity": name}):
        y = tf.identity(x)
    with pytest.raises(ValueError, match=message):
        tf.gradients(y, x)


def test_an_override_holds_for_a_composite_and_not_for_the_ops_inside_others(graph, run):
    tf.RegisterGradient("Doubled")(lambda op, grad: 2 * grad)
    x = tf.constant([-1.0, 1.0])
    with graph.gradient_override_map({"Relu": "Doubled", "Exp": "Doubled"}):
        slopes = tf.gradients(tf.nn.relu(x), x) + tf.gradients(tf.nn.softmax(x), x)
    np.testing.assert_allclose(run(slopes), [[2, 2], [0, 0]], atol=1e-6)


@pytest.mark.parametrize(
    ("backend", "length"),
    [
        ("numpy", 3_000),
        ("native", 1_100),
        pytest.param("numpy", 100_000, marks=pytest.mark.full),
        pytest.param("native", 100_000, marks=pytest.mark.full),
    ],
)
def test_a_long_chain_needs_no_recursion(session, length):
    x = y = tf.placeholder(tf.float64, [])
    for _ in range(length):
        y = tf.sin(y)
    want, state = 1.0, 0.5
    for _ in range(length):
        want, state = want * np.cos(state), np.sin(state)
    assert session.run(tf.gradients(y, x), {x: 0.5}) == [pytest.approx(want)]


def test_a_rule_can_ask_for_the_dtypes_of_its_op():
    x = tf.constant([1.0], tf.float64)
    ops = [(x > 0).op, tf.argmax(x, 0).op, tf.where_v2(True, x, x).op, tf.cast(x, tf.int32).op]
    assert [op.get_attr("T") for op in ops] + [ops[-1].get_attr("SrcT")] == [tf.float64] * 5


def test_gathered_rows_stay_sparse_under_a_negative_axis_and_an_identity():
    table = tf.ones([5, 2])
    (rows,) = tf.gradients(tf.gather(table, [1], axis=-2), table)
    assert isinstance(tf.identity(rows), tf.IndexedSlices)


def test_an_override_of_identity_reaches_only_the_users_own(graph, run):
    tf.RegisterGradient("Tenfold")(lambda op, grad: 10 * grad)
    x = tf.constant([1.0, 3.0])
    with graph.gradient_override_map({"Identity": "Tenfold"}):
        mean, _ = tf.nn.moments(tf.identity(x), [0])
        chosen = tf.cond(mean > 0, lambda: mean, lambda: -mean)
        y = tf.while_loop(lambda y: y < 5, lambda y: 2 * y, [chosen])
    assert run(tf.gradients(y, x)[0]).tolist() == [20, 20]


def test_grad_ys_may_be_rows_and_leaves_the_other_rows_out(run):
    x = tf.placeholder(tf.float64, [None])
    rows = tf.IndexedSlices(np.array([3.0, 5.0]), [1, 1])
    passed, rooted = (tf.gradients(y, x, rows)[0] for y in (tf.identity(x), tf.sqrt(x)))
    passed, rooted = run([passed, rooted], {x: [0, 4]})
    assert (passed.values.tolist(), passed.indices.tolist()) == ([3, 5], [1, 1])
    assert rooted.tolist() == [0, 2]
