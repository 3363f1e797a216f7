import gc

import pytest

import autodiff as tf
from autodiff.graph.scratch import scratch, without_trace


@pytest.fixture(autouse=True)
def no_collector():
    gc.disable()
    yield
    gc.enable()


def test_scratch_ops_leave_the_graph_even_if_they_ran(graph, run):
    x = tf.constant(2, name="x")
    with scratch(graph):
        assert run(tf.while_loop(lambda y: y < 9, tf.square, [x])) == 16
    assert (graph.get_operations(), graph.version) == ([x.op], 1)
    assert tf.while_loop(lambda y: y < 9, tf.square, [x]).name == "while/Exit:0"


@pytest.mark.parametrize("job", [scratch, without_trace])
def test_only_what_is_used_later_comes_back(graph, run, job):
    x = tf.constant(2, name="x")
    with job(graph):
        _, kept = tf.square(x), tf.negative(x)
    product = kept * x
    assert graph.get_operations() == [x.op, kept.op, product.op]
    assert run(product) == -4


@pytest.mark.parametrize("use", ["fetch", "gradient", "control", "feed"])
def test_any_use_brings_a_loop_back_under_names_that_are_free(graph, run, use):
    x = tf.constant(2.0)
    with scratch(graph):
        kept = tf.while_loop(lambda y: y < 9, tf.square, [x])
    other = tf.while_loop(lambda y: y < 3, tf.square, [x])
    with tf.control_dependencies([kept] if use == "control" else []):
        y = tf.gradients(kept, x)[0] if use == "gradient" else kept if use == "fetch" else 0 * x
    found = run([y, other], {kept: 1} if use == "feed" else {})
    assert found == [{"fetch": 16, "gradient": 32}.get(use, 0), 4]
    assert graph.get_tensor_by_name(kept.name) is kept
    assert graph.get_tensor_by_name(other.name) is other


def test_ops_that_come_back_for_another_job_leave_again(graph, run):
    x = last = tf.constant(2, name="x")
    for _ in range(3):
        with scratch(graph):
            last = tf.square(last)
        assert graph.get_operations() == [x.op]
    later = last * x
    with scratch(graph):
        tf.square(last)
    assert run(later) == 512


def test_a_variable_keeps_its_name_and_so_its_value(graph, session):
    with scratch(graph):
        kept = tf.Variable(1)
        session.run(kept.initializer)
    other = tf.Variable(2)
    session.run(other.initializer)
    assert session.run([kept, other]) == [1, 2]


def test_an_older_loop_stays_whole_after_a_gradient_in_scratch(graph, run):
    x = tf.placeholder(tf.float64)
    y = tf.while_loop(lambda y: tf.reduce_sum(y) < 9, lambda y: tf.nn.softplus(y) * x, [x])
    with scratch(graph):
        (first,) = tf.gradients(y, x)
    assert run(tf.gradients(y, x)[0], {x: 2}) == run(first, {x: 2})
