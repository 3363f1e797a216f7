import autodiff as tf
from autodiff.graph.scratch import with_scratch_ops


def test_scratch_ops_stay_only_while_something_refers_to_them(graph, run):
    x = tf.constant(2, name="x")
    with_scratch_ops(
        graph, lambda: tf.Session().run(tf.while_loop(lambda y: y < 9, tf.square, [x]))
    )
    assert (graph.get_operations(), graph.version) == ([x.op], 1)
    kept = with_scratch_ops(graph, lambda: [tf.square(x), tf.negative(x)][1])
    assert graph.get_operations() == [x.op, kept.op]
    assert run(kept * x) == -4


def test_scratch_ops_that_were_kept_go_once_they_are_let_go(graph, run):
    x, last = tf.constant(2, name="x"), {}
    for _ in range(3):
        with_scratch_ops(graph, lambda: last.update(y=tf.square(x)))
    assert graph.get_operations() == [x.op, last["y"].op]
    later = last["y"] * x
    with_scratch_ops(graph, lambda: last.update(y=tf.square(x)))
    assert run(later) == 8


def test_running_scratch_ops_does_not_keep_them(graph, run):
    x = tf.constant(2, name="x")
    assert with_scratch_ops(graph, lambda: run(tf.square(x))) == 4
    assert graph.get_operations() == [x.op]
