import pickle

import numpy as np
import pytest

import autodiff as tf


def test_results_follow_the_form_of_tout(run):
    pair = tf.py_func(lambda x: (x + 1, x > 1), [[1, 2]], [tf.int32, "bool"])
    assert [r.tolist() for r in run(pair)] == [[2, 3], [False, True]]
    assert pair[0].shape.rank is None
    assert run(tf.py_func(lambda: 1.5, [], [tf.float64])) == [1.5]
    seen = []
    assert run(tf.py_func(seen.append, ["text"], [])) is None
    assert seen == [b"text"]


def test_text_comes_back_as_bytes(run):
    results = tf.py_func(lambda: ("é", np.array(["a", "bc"]), b"\0"), [], [tf.string] * 3)
    one, several, zero = run(results)
    assert (one, several.tolist(), zero) == ("é".encode(), [b"a", b"bc"], b"\0")


def test_the_function_cannot_damage_state_feeds_or_results(session):
    v, x = tf.Variable([1.0, 2.0]), tf.placeholder(tf.float32, [2])
    kept, fed = np.ones(2, np.float32), np.ones(2, np.float32)

    def scribble(*arrays):
        for array in arrays:
            array[:] = -1
        return kept

    session.run(v.initializer)
    result = tf.py_func(scribble, [v, x, [3.0, 4.0]], tf.float32)
    assert session.run(result + v, {x: fed}).tolist() == [2, 3]
    session.run(v.assign(result), {x: fed})
    kept[:] = 7
    assert (session.run(v).tolist(), fed.tolist()) == ([1, 1], [1, 1])


def test_it_runs_once_in_each_iteration_even_with_a_gradient(session):
    calls, x = [], tf.constant(2.0, tf.float64)

    def factor():
        calls.append(None)
        return float(len(calls))

    def body(i, y):
        return i + 1, y * tf.reshape(tf.py_func(factor, [], tf.float64), [])

    y = tf.while_loop(lambda i, y: i < 3, body, [0, x])[1]
    assert session.run([y, *tf.gradients(y, x)]) == [12, 6]
    assert len(calls) == 3


@pytest.mark.parametrize(
    ("returned", "dtypes", "cause"),
    [
        (np.ones(2), tf.float32, "is float64, but Tout says float32"),
        (None, tf.float32, "None"),
        ([1.0, 2.0], tf.float64, "2 values where Tout lists one"),
        (1.0, [tf.float64, tf.float64], "1 values for the 2"),
        (1.0, tf.string, "not all text"),
        ([[[1], [1, 2]]], tf.int64, "not an array"),
    ],
)
def test_a_wrong_result_is_refused(run, returned, dtypes, cause):
    with pytest.raises(tf.errors.InvalidArgumentError, match=cause):
        run(tf.py_func(lambda: returned, [], dtypes))


@pytest.mark.parametrize(
    ("raised", "kind"),
    [
        (ValueError("why"), "InvalidArgumentError"),
        (TypeError("why"), "InvalidArgumentError"),
        (StopIteration("why"), "OutOfRangeError"),
        (MemoryError("why"), "ResourceExhaustedError"),
        (NotImplementedError("why"), "UnimplementedError"),
        (KeyError("why"), "UnknownError"),
        (tf.errors.NotFoundError(None, None, "why"), "NotFoundError"),
    ],
)
def test_exceptions_become_tensorflows_errors_and_keep_their_cause(run, raised, kind):
    def fail():
        raise raised

    with pytest.raises(getattr(tf.errors, kind), match=r"(?s)why.*'mine' \(PyFunc\)") as error:
        run(tf.py_func(fail, [], tf.float32, name="mine"))
    assert error.value.__cause__ is raised


def test_a_gradient_through_it_is_an_error_that_names_it():
    x = tf.constant(1.0)
    y = tf.py_func(np.sin, [x], tf.float32, name="sine")
    with pytest.raises(LookupError, match=r"'sine' \(PyFunc\).*test_callbacks.py"):
        tf.gradients(y, x)
    assert tf.gradients(tf.stop_gradient(y), x) == [None]


@pytest.mark.parametrize(("stateful", "op_type"), [(True, "PyFunc"), (False, "PyFuncStateless")])
def test_a_rule_can_be_chosen_by_its_type(graph, run, stateful, op_type):
    tf.RegisterGradient(f"Sine{op_type}")(lambda op, grad: grad * tf.cos(op.inputs[0]))
    x = tf.constant([0.5, 1.0], tf.float64)
    with graph.gradient_override_map({op_type: f"Sine{op_type}"}):
        y = tf.py_func(np.sin, [x], tf.float64, stateful)
    np.testing.assert_allclose(run(tf.gradients(y, x)[0]), np.cos([0.5, 1.0]))


def test_a_compiled_function_pickles_widens_and_has_source():
    x = tf.placeholder(tf.float32, [None])
    f = tf.compile([x], tf.py_func(np.sqrt, [x], tf.float32) + 1, "numpy")
    assert pickle.loads(pickle.dumps(f))([4]).tolist() == [3]
    assert f.in_float64()([2]).tolist() == [np.sqrt(2.0) + 1]
    module = {}
    exec(f.source, module)
    assert module["run"](np.float32([9]), np.sqrt)[0].tolist() == [4]


def test_bad_arguments_raise_at_once():
    with pytest.raises(TypeError, match="must be a list"):
        tf.py_func(np.sin, tf.ones([2]), tf.float32)
    with pytest.raises(TypeError, match="callable"):
        tf.py_func(3, [], tf.float32)
