import networkx as nx

import autodiff as tf


def test_the_graph_has_only_what_the_fetches_need():
    x = tf.placeholder(tf.float32, [2], name="x")
    middle = tf.exp(x, name="middle")
    y, _ = tf.negative(middle, name="y"), tf.sin(x)
    assert list(tf.to_networkx({"y": y}).edges()) == [("x", "middle"), ("middle", "y")]
    assert list(tf.to_networkx(y, {middle: [1, 2]})) == ["middle", "y"]


def test_a_control_input_is_an_edge():
    first = tf.no_op("first")
    with tf.control_dependencies([first]):
        second = tf.no_op("second")
    assert list(tf.to_networkx(second).edges(data="kind")) == [("first", "second", "control")]


def test_a_loop_is_a_cycle_only_through_its_next_edges():
    x = tf.placeholder(tf.float32, [], name="x")
    y = tf.while_loop(lambda y: y < 9, lambda y: tf.cond(y > 2, lambda: y * x, lambda: y + x), [x])
    (slope,) = tf.gradients(y, x)
    graph = tf.to_networkx(slope)
    assert graph.nodes["while/cond/mul"]["inside"] == "while/cond/Cond"
    assert "while/cond/mul" in {forward for _, forward in graph.nodes(data="forward")}
    assert nx.ancestors(graph, slope.op.name) == set(graph) - {slope.op.name}
    assert not nx.is_directed_acyclic_graph(graph)
    graph.remove_edges_from([e[:3] for e in graph.edges(keys=True, data="kind") if e[3] == "next"])
    assert nx.is_directed_acyclic_graph(graph)


def test_the_graph_survives_a_graphml_file(tmp_path):
    x = tf.placeholder(tf.float32, name="x")
    with tf.control_dependencies([tf.no_op()]):
        y = tf.while_loop(lambda y: tf.reduce_sum(y) < 9, lambda y: y * x, [x])
    graph = tf.to_networkx(tf.gradients(y, x))
    nx.write_graphml(graph, tmp_path / "graph.xml")
    read = nx.read_graphml(tmp_path / "graph.xml", force_multigraph=True)
    blank = {"forward": "", "inside": ""}  # Older readers drop an empty string.
    assert {name: blank | facts for name, facts in read.nodes.items()} == dict(graph.nodes.items())
    assert dict(read.edges.items()) == dict(graph.edges.items())
