import collections

import numpy as np
import pytest

import autodiff as tf

Pair = collections.namedtuple("Pair", "left right")
HERE = "test_while_loop.py"


def count_to(limit, body, state, **options):
    return tf.while_loop(lambda i, *_: i < limit, body, [0, *state], **options)


def test_a_single_loop_variable_comes_back_bare_unless_asked_otherwise(run):
    assert run(tf.while_loop(lambda i: i < 3, lambda i: i + 1, [0])) == 3
    assert run(tf.while_loop(lambda i: i < 3, lambda i: (i + 1,), [0])) == 3
    assert run(tf.while_loop(lambda i: i < 3, lambda i: i + 1, tf.constant(0))) == 3
    assert run(
        tf.while_loop(lambda i: i < 3, lambda i: i + 1, [0], return_same_structure=True)
    ) == [3]


def test_state_may_be_nested_and_a_tuple_may_stand_for_a_list(session):
    def body(i, state):
        pair = state["pair"]
        return i + 1, {
            "pair": Pair(pair.right, pair.left + pair.right),
            "rest": (state["rest"][0] * 2,),
        }

    _, state = count_to(5, body, [{"rest": [1.0], "pair": Pair(0, 1)}])
    assert session.run(state) == {"pair": Pair(5, 8), "rest": (32.0,)}


def test_variables_that_swap_are_set_at_once(session):
    _, a, b, c = count_to(
        2, lambda i, a, b, c: (i + 1, b, c[::-1], a), [tf.constant([k, 9]) for k in range(3)]
    )
    assert [x.tolist() for x in session.run([a, b, c])] == [[9, 2], [9, 0], [1, 9]]


def test_indexed_slices_and_sparse_tensors_are_carried(session):
    def body(i, rows, sparse):
        doubled = tf.SparseTensor(sparse.indices, 2 * sparse.values, sparse.dense_shape)
        return i + 1, tf.IndexedSlices(rows.values + 1, rows.indices, rows.dense_shape), doubled

    state = [tf.IndexedSlices([1.0], [2], [3]), tf.SparseTensor([[1]], [1.0], [4])]
    _, rows, sparse = session.run(count_to(3, body, state))
    assert (rows.values.tolist(), rows.indices.tolist(), sparse.values.tolist()) == ([4], [2], [8])


def test_maximum_iterations_may_be_a_tensor_and_the_condition_a_python_bool(session):
    limit = tf.placeholder(tf.int32)
    count = tf.while_loop(lambda i: True, lambda i: i + 1, [0], maximum_iterations=limit)
    assert [session.run(count, {limit: k}) for k in (-1, 0, 7)] == [0, 0, 7]


def test_a_python_number_from_the_body_takes_the_dtype_of_its_variable(run):
    _, x = count_to(1, lambda i, x: (i + 1, 2), [np.float64(0)])
    assert run(x) == 2 and x.dtype == tf.float64


def test_a_shape_that_changes_is_relaxed_and_the_body_never_sees_the_old_one(session):
    def body(i, x):
        return i + 1, tf.concat([x, tf.fill([1, 2], tf.size(x))], 0)

    _, x = count_to(2, body, [tf.zeros([1, 2], tf.int32)])
    assert x.shape.as_list() == [None, 2]
    assert session.run(x)[:, 0].tolist() == [0, 2, 4]


def test_a_body_that_is_traced_again_makes_its_variables_once():
    def body(i, x):
        tf.add_to_collection("seen", x)
        return i + 1, tf.concat([x, tf.Variable(lambda: tf.ones([1]), name="v")], 0)

    count_to(2, body, [tf.zeros([0])])
    assert [v.name for v in tf.global_variables()] == ["while/v:0"]
    assert [x.shape.as_list() for x in tf.get_collection("seen")] == [[None]]


def test_that_holds_under_init_scope_too():
    def body(x):
        with tf.init_scope():
            made = [tf.get_variable("shared", [1]), tf.Variable([1.0])]
        return tf.concat([x, *made], 0)

    tf.while_loop(lambda x: tf.size(x) < 3, body, [tf.zeros([0])])
    assert len(tf.global_variables()) == 2


def test_shape_invariants_are_honoured():
    def body(i, x):
        return i + 1, tf.concat([x, x], 1)

    state = [tf.ones([2, 2])]
    _, x = count_to(2, body, state, shape_invariants=[tf.TensorShape([]), [None, None]])
    assert x.shape.as_list() == [None, None]
    with pytest.raises(ValueError, match=r"loop_vars\[1\] has the shape \(\?, 4\)"):
        count_to(2, body, state, shape_invariants=[[], [None, 2]])
    with pytest.raises(ValueError, match=r"loop_vars\[1\] enters the loop with the shape \(2, 2\)"):
        count_to(2, body, state, shape_invariants=[[], [3, None]])


def test_the_scope_in_a_body_holds_while_and_inside_loop_sees_through_a_cond():
    seen = []

    def branch():
        seen.append((tf.inside_loop(), tf.get_default_graph().get_name_scope()))
        return 1

    tf.cond(tf.constant(True), branch, branch)
    tf.while_loop(lambda i: i < 1, lambda i: tf.cond(i > 0, branch, branch), [0])
    assert seen[1:3] == [(False, "cond"), (True, "while/cond")]


def test_a_condition_may_write_a_variable(session):
    tests = tf.Variable(0)
    count = tf.while_loop(lambda i: tests.assign_add(1) < 4, lambda i: i + tests, [0])
    session.run(tests.initializer)
    assert session.run([count, tests]) == [1 + 2 + 3, 4]


def test_an_effect_in_a_body_runs_only_if_a_fetch_needs_it(session):
    v = tf.Variable(0)
    count, total = count_to(3, lambda i, total: (i + 1, total + v.assign_add(1)), [0])
    session.run(v.initializer)
    assert session.run([count, v]) == [3, 0]
    assert session.run([total, v]) == [6, 3]


def test_a_control_dependency_on_an_outer_write_holds_inside_the_body(session):
    v = tf.Variable(1)
    write = v.assign(5)

    def body(i, total):
        with tf.control_dependencies([write]):
            return i + 1, total + v

    session.run(v.initializer)
    assert session.run(count_to(2, body, [0])[1]) == 10


@pytest.mark.parametrize(
    ("body", "error", "message"),
    [
        (lambda i, s: (i, s, s), ValueError, "a list of 2 and a tuple of 3"),
        (lambda i, s: (i, {"b": s["a"]}), ValueError, r"differ at \[1\].*\['a'\].*\['b'\]"),
        (lambda i, s: (i, {"a": i}), TypeError, r"loop_vars\[1\]\['a'\].*float32.*int32"),
        (lambda i, s: (i, {"a": None}), TypeError, r"loop_vars\[1\]\['a'\].*None"),
    ],
)
def test_a_body_that_returns_something_else_is_told_which_entry(body, error, message):
    with pytest.raises(error, match=f"(?s){message}.*{HERE}"):
        count_to(1, body, [{"a": 1.0}])


def test_a_condition_must_be_a_bool_scalar(session):
    with pytest.raises(ValueError, match=f"(?s)must be a scalar.*{HERE}"):
        tf.while_loop(lambda x: x < 1, lambda x: x + 1, [tf.zeros([2])])
    with pytest.raises(TypeError, match=f"(?s)must be bool.*{HERE}"):
        tf.while_loop(lambda x: x, lambda x: x + 1, [0])
    start = tf.placeholder(tf.int32)
    with pytest.raises(tf.errors.InvalidArgumentError, match=HERE):
        session.run(tf.while_loop(lambda x: x < 1, lambda x: x + 1, [start]), {start: [0, 0]})


def test_a_python_if_on_a_tensor_points_to_cond():
    with pytest.raises(TypeError, match=r"tf\.cond"):
        tf.while_loop(lambda i: i < 2, lambda i: i + 1 if i > 0 else i + 2, [0])


def test_a_tensor_of_a_body_cannot_be_used_outside_it(run):
    leaked = []
    y = tf.while_loop(lambda x: x < 2, lambda x: leaked.append(x + 1) or leaked[0], [0.0])
    uses = [lambda x: x * 2, run, lambda x: tf.gradients(y, x), lambda x: run(y, {x: 1})]
    for use in [*uses, lambda x: tf.while_loop(lambda z: z < x, lambda z: z, [0.0])]:
        with pytest.raises(ValueError, match=f"(?s){HERE}.*inside a loop's body"):
            use(leaked[0])


@pytest.mark.parametrize(
    ("checkpoints", "error"), [(0, ValueError), (2.5, TypeError), (True, TypeError)]
)
def test_checkpoints_must_be_a_positive_integer(checkpoints, error):
    with pytest.raises(error, match="checkpoints"):
        tf.while_loop(lambda i: i < 2, lambda i: i + 1, [0], checkpoints=checkpoints)
