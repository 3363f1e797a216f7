import autodiff as tf


def test_scratch_ops_stay_only_while_something_refers_to_them(graph, run):
    x = tf.constant(2, name="x")
    graph._with_scratch_ops(
        lambda: tf.Session().run(tf.while_loop(lambda y: y < 9, tf.square, [x]))
    )
    assert (graph.get_operations(), graph.version) == ([x.op], 1)
    kept = graph._with_scratch_ops(lambda: [tf.square(x), tf.negative(x)][1])
    assert graph.get_operations() == [x.op, kept.op]
    assert run(kept * x) == -4


def test_scratch_ops_that_were_kept_go_once_they_are_let_go(graph, run):
    x, last = tf.constant(2, name="x"), {}
    for _ in range(3):
        graph._with_scratch_ops(lambda: last.update(y=tf.square(x)))
    assert graph.get_operations() == [x.op, last["y"].op]
    later = last["y"] * x
    graph._with_scratch_ops(lambda: last.update(y=tf.square(x)))
    assert run(later) == 8


def test_running_scratch_ops_does_not_keep_them(graph, run):
    x = tf.constant(2, name="x")
    assert graph._with_scratch_ops(lambda: run(tf.square(x))) == 4
    assert graph.get_operations() == [x.op]
