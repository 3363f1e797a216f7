import numpy as np
import pytest

import autodiff as tf

START = np.arange(24.0).reshape(2, 3, 4)


@pytest.mark.parametrize(
    "key",
    [
        np.s_[1],
        np.s_[-1, 2, -4],
        np.s_[:, ::-2],
        np.s_[..., 1:3],
        np.s_[None, 0, :, None],
        np.s_[:0],
    ],
    ids=str,
)
@pytest.mark.parametrize("is_scalar", [False, True])
def test_a_slice_is_assigned_as_in_numpy(run, key, is_scalar):
    v, wanted = tf.Variable(START), START.copy()
    wanted[key] = value = -1.0 if is_scalar else -START[key]
    run(v.initializer)
    np.testing.assert_array_equal(run(tf.assign(v[key], value)), wanted)
    np.testing.assert_array_equal(run(v), wanted)


def test_slices_assigned_in_one_run_or_loop_all_land(session):
    v = tf.Variable(tf.zeros([4, 2]))

    def body(i):
        with tf.control_dependencies([v[i, 0].assign(tf.to_float(i)), v[i, 1].assign(7.0)]):
            return i + 1

    session.run(v.initializer)
    session.run(tf.while_loop(lambda i: i < 3, body, [1]))
    assert session.run(v).tolist() == [[0, 0], [1, 7], [2, 7], [0, 0]]


def test_a_bad_slice_or_value_changes_nothing(run):
    v, i = tf.Variable([1, 2, 3]), tf.placeholder(tf.int32, [])
    run(v.initializer)
    with pytest.raises(tf.errors.InvalidArgumentError, match="3"):
        run(v[i].assign(0), {i: 3})
    with pytest.raises(ValueError, match="broadcast"):
        v[:2].assign([1, 2, 3])
    assert run(v).tolist() == [1, 2, 3]


def test_a_counter_stops_at_its_limit(session):
    count = tf.Variable(1)
    step = count.count_up_to(3)
    session.run(count.initializer)
    assert [session.run(step), session.run(step.op)] == [1, None]
    with pytest.raises(tf.errors.OutOfRangeError, match=r"(?s)limit.*test_variables\.py"):
        session.run(step)
    assert session.run(count) == 3


def test_an_initialized_value_needs_no_earlier_run(run):
    a = tf.Variable(tf.random_normal([3]))
    b = tf.Variable(a.initialized_value() * 2)
    run(b.initializer)
    assert run(tf.report_uninitialized_variables()).tolist() == [b"Variable"]
    for _ in range(2):
        run(tf.global_variables_initializer())
        np.testing.assert_array_equal(run(b), 2 * run(a))
    run(a.assign([1, 2, 3]))
    run(b.initializer)
    assert run(b).tolist() == [2, 4, 6]


def test_with_no_variables_none_is_reported(run):
    assert run(tf.report_uninitialized_variables()).shape == (0,)


def test_load_adds_no_op(graph):
    v, session = tf.Variable([1, 2]), tf.Session(backend="numpy")
    graph.finalize()
    v.load([5, 6], session)
    assert session.run(v).tolist() == [5, 6]


def test_a_local_variable_is_neither_global_nor_trainable(run):
    total = tf.get_local_variable("total", [], tf.int32)
    run([tf.local_variables_initializer(), tf.tables_initializer()])
    assert (run(total), tf.global_variables(), tf.trainable_variables()) == (0, [], [])


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ({"collections": "mine"}, "list of keys"),
        ({"constraint": 1}, "function"),
        ({"expected_shape": [3]}, "compatible"),
    ],
)
def test_bad_arguments_are_refused(how, message):
    with pytest.raises(ValueError, match=message):
        tf.Variable([1, 2], **how)


def test_eval_takes_the_session_first():
    v, session = tf.Variable(3), tf.Session()
    session.run(v.initializer)
    assert v.eval(session) == 3


def test_only_numbers_are_added_to():
    with pytest.raises(TypeError, match="bool is not among"):
        tf.assign_add(tf.Variable(True), True)
