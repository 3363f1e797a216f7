import threading

import pytest

import autodiff as tf


def name_of_constant(name="c"):
    return tf.constant(1, name=name).op.name


def test_names_get_numbers_whatever_their_case():
    assert [name_of_constant(n) for n in ("a", "a", "A", "a_1")] == ["a", "a_1", "A_2", "a_1_1"]


def test_scopes_nest_and_get_numbers(graph):
    for expected in "outer", "outer_1":
        with tf.name_scope("outer"), tf.name_scope("inner") as scope:
            assert (scope, graph.get_name_scope()) == (f"{expected}/inner/", f"{expected}/inner")
            assert name_of_constant() == f"{expected}/inner/c"
    assert graph.get_name_scope() == ""


def test_a_scopes_string_enters_it_again_and_none_leaves_all():
    with tf.name_scope("first") as scope:
        pass
    with tf.name_scope("second"):
        with tf.name_scope(scope):
            assert name_of_constant() == "first/c"
        with tf.name_scope(None):
            assert name_of_constant() == "c"


@pytest.mark.parametrize(
    "build",
    [
        lambda x, name: tf.add(x, 1, name=name),
        lambda x, name: tf.reduce_mean(x, name=name),
        lambda x, name: tf.nn.softmax(x, name=name),
        lambda x, name: tf.convert_to_tensor([x, x], name=name),
        lambda x, name: tf.check_numerics(x, "x", name=name),
        lambda x, name: tf.as_string(x, name=name),
    ],
)
def test_a_scopes_string_becomes_the_results_exact_name(build):
    x = tf.ones([2])
    for expected in "layer:0", "layer_1:0":
        with tf.name_scope(None, "layer", [x]) as scope:
            assert build(x, scope).name == expected


def test_a_scope_enters_the_graph_of_its_values():
    with tf.Graph().as_default() as other:
        x = tf.constant(1)
    with tf.name_scope("scope", values=[2, x]):
        assert tf.constant(1).graph is other


def test_a_scope_serves_as_a_decorator():
    build = tf.name_scope("layer")(name_of_constant)
    assert [build(), build()] == ["layer/c", "layer_1/c"]


def test_bad_names_are_refused():
    for name in "a b", "_a", "a:0":
        with pytest.raises(ValueError, match="not a valid name"):
            name_of_constant(name)
    with pytest.raises(TypeError, match="values="), tf.name_scope("a", [tf.constant(1)]):
        pass
    with pytest.raises(ValueError, match="needs a name"), tf.name_scope(None, values=[]):
        pass


def test_each_thread_has_scopes_of_its_own(graph):
    names = []

    def build():
        with graph.as_default():
            names.append(name_of_constant())

    with tf.name_scope("here"):
        thread = threading.Thread(target=build)
        thread.start()
        thread.join()
    assert names == ["c"]


def test_control_dependencies_add_up_and_none_lifts_them():
    a, b = tf.no_op(), tf.constant(1)
    with tf.control_dependencies([a]), tf.control_dependencies([b]):
        assert tf.no_op().control_inputs == [a, b.op]
        with tf.control_dependencies(None):
            assert tf.no_op().control_inputs == []
        with tf.init_scope():
            assert tf.no_op().control_inputs == []


def test_devices_are_only_hints(run):
    with tf.device("/gpu:0"), tf.colocate_with(tf.constant(1)):
        assert run(tf.constant(2)) == 2


def test_a_collection_is_filtered_by_the_start_of_names():
    a, b = tf.constant(1, name="first/a"), tf.constant(1, name="second/first")
    for item in a, b, "no name":
        tf.add_to_collections(["items", "items"], item)
    assert tf.get_collection("items") == [a, b, "no name"]
    assert tf.get_collection("items", "first") == [a]
    assert tf.get_collection("items", ".*first") == [a, b]


def test_only_get_collection_ref_gives_the_list_itself():
    tf.get_collection("items").append(1)
    tf.get_collection_ref("items").append(2)
    assert tf.get_collection("items") == [2]
    assert tf.Graph().get_collection("items") == []


def test_variables_join_the_standard_collections():
    trained, fixed = tf.Variable(1.0), tf.Variable(1.0, trainable=False)
    assert tf.get_collection(tf.GraphKeys.GLOBAL_VARIABLES) == [trained, fixed]
    assert tf.get_collection(tf.GraphKeys.TRAINABLE_VARIABLES) == [trained]


def test_ops_join_the_graph_of_their_inputs_and_graphs_do_not_mix():
    with tf.Graph().as_default() as other:
        x = tf.constant(1)
    assert (x + 1).graph is other
    with pytest.raises(ValueError, match="graph"):
        x + tf.constant(1)


def test_a_finalized_graph_takes_nothing_new(graph):
    graph.finalize()
    for change in tf.no_op, lambda: tf.add_to_collection("items", 1):
        with pytest.raises(RuntimeError, match="finalized"):
            change()


def test_a_lone_op_is_not_a_list_of_control_inputs():
    with pytest.raises(TypeError, match=r"write \[<tf.Operation 'NoOp'"):
        tf.control_dependencies(tf.no_op())
