import itertools
import os
import threading
import time

import numpy as np
import pytest

import autodiff as tf
from autodiff.compiler.c import toolchain
from tests.bundles import PLAIN, SAMPLES, SLICED, same
from tests.saveables import Gathering, Notes, Pair, Part, Serializing, Stateful, table, variable

pytestmark = pytest.mark.usefixtures("sess")
Saver = tf.train.Saver
ROWS = np.arange(14 * 8, dtype=np.float32).reshape(14, 8)


def names(prefix):
    return [name for name, _ in tf.train.list_variables(prefix)]


def files(folder):
    return sorted(name.removesuffix(".safetensors") for name in os.listdir(folder))


def test_a_new_session_gets_every_dtype_and_shape_back(sess, prefix):
    variables = {name: variable(value) for name, value in PLAIN.items()}
    saver = Saver(variables)
    assert saver.save(sess, prefix) == prefix
    with tf.Session(backend="numpy") as other:
        saver.restore(other, prefix)
        found = other.run(variables)
    for name, value in PLAIN.items():
        assert same(np.asarray(found[name], value.dtype), value)
        assert same(np.asarray(tf.train.load_variable(prefix, name), value.dtype), value)


def test_the_default_list_has_global_variables_and_saveables(sess, prefix):
    owner = Stateful()
    tf.Variable(0, name="local", collections=[tf.GraphKeys.LOCAL_VARIABLES])
    tf.add_to_collection(tf.GraphKeys.SAVEABLE_OBJECTS, Pair(owner, "p"))
    Saver().save(sess, prefix)
    assert names(prefix) == ["Variable", "Variable_1", "p-a", "p-b"]


def test_lists_nest_and_hold_every_kind(sess, prefix):
    model = tf.train.Trackable()
    model.layers = [variable(1.0, "kernel")]
    v = variable(1, "v")
    handle = sess.graph.get_tensor_by_name(variable(2, "w").name)
    Saver([v, [(handle, table(3))], {Gathering()}, model, model, Notes()]).save(sess, prefix)
    assert names(prefix) == ["kernel", "pair-a", "pair-b", "py_state", "table", "v", "w"]


def test_a_table_has_the_same_names_in_a_list_as_by_default(sess, prefix):
    lookup = tf.lookup.experimental.DenseHashTable(tf.int64, tf.int32, 0, -1, -2, name="words")
    lookup.insert([5], [6]).run()
    Saver().save(sess, prefix)
    lookup.insert([5], [7]).run()
    Saver([lookup]).restore(sess, prefix)
    assert lookup.lookup([5]).eval().tolist() == [6]


def test_a_dict_names_trackables_as_tensorflow_does(sess, prefix):
    model = tf.train.Trackable()
    model.layers = [variable(1.0)]
    Saver({"g": Gathering(), "s": Serializing(), "m": model}).save(sess, prefix)
    assert names(prefix) == ["g_pair-a", "g_pair-b", "m/layers/0", "spair-a", "spair-b"]


@pytest.mark.parametrize(
    ("build", "error", "text"),
    [
        (lambda v, a, b: [v, v], ValueError, "same name: v"),
        (lambda v, a, b: [v, Part(tf.Variable(1), "", "v")], ValueError, "same name: v"),
        (lambda v, a, b: {"x": v, "y": v}, ValueError, "two names: 'x' and 'y'"),
        (lambda v, a, b: dict.fromkeys("xy", Part(v, "", "p")), ValueError, "two names"),
        (lambda v, a, b: dict.fromkeys("xy", Serializing()), ValueError, "two names"),
        (lambda v, a, b: [v, Part(v, "", "p")], ValueError, "two names"),
        (lambda v, a, b: {"x": [a[0], v]}, ValueError, "must all be slices"),
        (lambda v, a, b: [a, Part(v, "", "a")], ValueError, "Mixing slices and non-slices"),
        (lambda v, a, b: {"x": [a[0], b[1]]}, ValueError, r"same tensor.*\['a', 'b'\]"),
        (lambda v, a, b: [a, Part(v, "9 0,1", "a")], ValueError, "same tensor"),
        (lambda v, a, b: [a, a[0]], ValueError, "overlap"),
        (lambda v, a, b: [Part(v, "4 3,2", "p")], ValueError, "not a slice of 'p'"),
        (lambda v, a, b: [], ValueError, "No variables to save"),
        (lambda v, a, b: {1: v}, TypeError, "must be strings"),
        (lambda v, a, b: {"x": v + 1}, TypeError, "not a variable"),
        (lambda v, a, b: [tf.constant(1)], TypeError, "not a variable"),
        (lambda v, a, b: ["v"], TypeError, "not a variable"),
        (lambda v, a, b: v, TypeError, "a dict or a list"),
    ],
)
def test_a_bad_list_is_refused_when_the_saver_is_built(build, error, text):
    half = tf.fixed_size_partitioner(2)
    a, b = (list(tf.get_variable(name, [4], partitioner=half)) for name in "ab")
    with pytest.raises(error, match=text):
        Saver(build(tf.Variable([1.0], name="v"), a, b))


@pytest.mark.parametrize(("parts", "axis"), [(7, 0), (1, 0), (0, 0), (3, 1)])
@pytest.mark.parametrize("saved_parts", [4, 0])
def test_slices_regroup(sess, prefix, saved_parts, parts, axis, monkeypatch):
    monkeypatch.setattr("autodiff.checkpoints.formats.storage.BLOCK_BYTES", 20)
    Saver([table(saved_parts, ROWS)]).save(sess, prefix)
    other = table(parts, name="other", axis=axis)
    Saver({"table": other}).restore(sess, prefix)
    assert np.array_equal(tf.identity(other).eval(), ROWS)
    assert tf.train.list_variables(prefix) == [("table", [14, 8])]


def test_slices_that_were_not_saved_are_not_made_up(sess, prefix):
    parts = list(table(2, ROWS))
    Saver(parts[:1]).save(sess, prefix)
    Saver(parts[:1]).restore(sess, prefix)
    with pytest.raises(tf.errors.NotFoundError, match=r"table\[7:14,0:8\].*\[0:7,0:8\]"):
        Saver(parts).restore(sess, prefix)


@pytest.mark.parametrize(
    ("name", "value", "error", "text"),
    [
        ("w", [0.0] * 3, tf.errors.InvalidArgumentError, r"'w'.*shape \(2,\) in .* but \(3,\)"),
        ("w", [0, 0], tf.errors.InvalidArgumentError, "'w'.*dtype float32 in .* but int32"),
        ("x", 0.0, tf.errors.NotFoundError, r"Key x not found.*\['v', 'w'\]"),
    ],
)
def test_a_mismatch_names_both_sides_and_changes_nothing(sess, prefix, name, value, error, text):
    Saver([variable(1.0, "v"), variable([1.0, 2.0], "w")]).save(sess, prefix)
    first = variable(5.0)
    with pytest.raises(error, match=text):
        Saver({"v": first, name: variable(value)}).restore(sess, prefix)
    assert first.eval() == 5


def test_reshape_takes_the_same_number_of_elements(sess, prefix):
    Saver({"v": variable(np.arange(6))}).save(sess, prefix)
    matrix = variable(np.zeros((2, 3), int))
    Saver({"v": matrix}, reshape=True).restore(sess, prefix)
    assert matrix.eval().tolist() == [[0, 1, 2], [3, 4, 5]]
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"\(6,\).*\(5,\)"):
        Saver({"v": variable(np.zeros(5, int))}, reshape=True).restore(sess, prefix)


def test_a_variable_of_unknown_shape_takes_any(sess, prefix):
    Saver({"v": variable([[1, 2]])}).save(sess, prefix)
    free = tf.Variable([0], validate_shape=False)
    Saver({"v": free}).restore(sess, prefix)
    assert free.eval().tolist() == [[1, 2]]


def test_the_step_may_be_a_number_a_variable_a_tensor_or_a_name(sess, prefix):
    step = variable(7, "step")
    steps = [0, np.int64(5), step, step + 1, "step:0"]
    assert [Saver().save(sess, prefix, s)[len(prefix) :] for s in steps] == [
        "-0",
        "-5",
        "-7",
        "-8",
        "-7",
    ]
    assert Saver(pad_step_number=True).save(sess, prefix, 3) == prefix + "-00000003"
    with pytest.raises(TypeError, match="step must be an integer"):
        Saver().save(sess, prefix, 1.5)


def test_only_the_newest_are_kept_and_a_repeat_counts_as_new(sess, prefix, tmp_path):
    saver = Saver([variable(1)], max_to_keep=2)
    for step in [1, 2, 1, 3]:
        saver.save(sess, prefix, step)
    assert saver.last_checkpoints == [prefix + "-1", prefix + "-3"]
    assert files(tmp_path) == ["checkpoint", "model-1", "model-3"]
    state = tf.train.get_checkpoint_state(tmp_path)
    assert state.all_model_checkpoint_paths == saver.last_checkpoints


def test_two_spellings_of_a_prefix_are_one_checkpoint(sess, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saver = Saver([variable(1)], max_to_keep=1)
    for spelling in [tmp_path / "model", "model", "./model"]:
        saver.save(sess, spelling)
    assert tf.train.checkpoint_exists(tf.train.latest_checkpoint("."))


@pytest.mark.parametrize("most", [0, None])
def test_without_a_limit_nothing_is_deleted(sess, prefix, tmp_path, most):
    saver = Saver([variable(1)], max_to_keep=most)
    saved = [saver.save(sess, prefix, step) for step in range(7)]
    assert all(map(tf.train.checkpoint_exists, saved))
    assert tf.train.latest_checkpoint(tmp_path) == saved[-1]


def test_a_new_saver_takes_over_the_old_checkpoints(sess, prefix, tmp_path):
    variable(1)
    old = [Saver().save(sess, prefix, step) for step in (1, 2)]
    saver = Saver(max_to_keep=2)
    saver.recover_last_checkpoints([prefix + "-0", *old])
    saver.save(sess, prefix, 3)
    assert files(tmp_path) == ["checkpoint", "model-2", "model-3"]


def test_one_checkpoint_for_each_n_hours_lasts(sess, prefix, tmp_path, monkeypatch):
    clock = [0]
    monkeypatch.setattr(time, "time", lambda: clock[0])
    saver = Saver([variable(1)], max_to_keep=1, keep_checkpoint_every_n_hours=1)
    for minute in range(25, 175, 25):
        clock[0] = 60 * minute
        saver.save(sess, prefix, minute)
    assert files(tmp_path) == ["checkpoint", "model-125", "model-150", "model-75"]


def test_the_state_file_can_be_renamed_or_left_out(sess, prefix, tmp_path):
    saver = Saver([variable(1)])
    saver.save(sess, prefix, 1, latest_filename="best", write_meta_graph=False)
    saver.save(sess, prefix, 2, write_state=False)
    assert tf.train.latest_checkpoint(tmp_path) is None
    assert tf.train.latest_checkpoint(tmp_path, "best") == prefix + "-1"


def test_mistaken_calls_say_what_is_wrong(sess, prefix, tmp_path):
    saver = Saver([variable(1)])
    saver.save(sess, prefix)
    for call, error, text in [
        (lambda: saver.restore(sess, None), ValueError, "None"),
        (lambda: saver.restore(sess, prefix + "x"), ValueError, "not a valid checkpoint"),
        (lambda: saver.restore(sess, tmp_path), ValueError, "latest_checkpoint"),
        (lambda: saver.restore(sess, prefix + ".safetensors"), ValueError, "without the file's"),
        (lambda: saver.save(prefix, sess), TypeError, "must be a Session"),
        (lambda: saver.save(sess, tmp_path / "checkpoint"), ValueError, "collides"),
        (lambda: saver.save(sess, tmp_path / "checkpoint/a"), ValueError, "not a folder"),
        (lambda: saver.save(sess, prefix, latest_filename="a/b"), ValueError, "folder"),
        (lambda: saver.save(tf.Session(), prefix), tf.errors.FailedPreconditionError, "Variable"),
        (lambda: saver.restore(tf.Session(graph=tf.Graph()), prefix), ValueError, "graph"),
        (lambda: Saver(defer_build=True).save(sess, prefix), RuntimeError, "build"),
        (saver.export_meta_graph, AttributeError, "left out"),
    ]:
        with pytest.raises(error, match=text):
            call()
    assert files(tmp_path) == ["checkpoint", "model"]


def test_a_saver_may_be_empty_or_built_later(sess, prefix):
    assert Saver(allow_empty=True).save(sess, prefix) is None
    saver = Saver(defer_build=True)
    variable(1, "late")
    saver.build()
    assert names(saver.save(sess, prefix)) == ["late"]


def test_no_c_is_compiled(prefix, monkeypatch):
    owner = Gathering()
    saver = Saver({"owner": owner})
    saver.save(tf.get_default_session(), prefix)
    session = tf.Session(backend="native")
    monkeypatch.setattr(toolchain, "find_compiler", None)
    monkeypatch.setattr("autodiff.compiler.native.native_function", None)
    saver.restore(session, prefix)
    assert tf.train.load_variable(saver.save(session, prefix, owner.a * 2), "owner_pair-a") == 1


def test_a_save_is_of_one_moment_while_another_thread_trains(sess, prefix):
    a, b = variable(np.zeros(10_000)), variable(np.zeros(10_000))
    step = tf.group(a.assign_add(np.ones(10_000)), b.assign_add(np.ones(10_000)))
    saver, done = Saver({"a": a, "b": b}), threading.Event()

    def train():
        for _ in itertools.takewhile(lambda _: not done.is_set(), itertools.count()):
            sess.run(step)

    thread = threading.Thread(target=train)
    thread.start()
    try:
        for _ in range(5):
            reader = tf.train.load_checkpoint(saver.save(sess, prefix))
            assert len(np.unique([reader.get_tensor("a"), reader.get_tensor("b")])) == 1
    finally:
        done.set()
        thread.join()


def test_it_restores_tensorflows_files(sess):
    variables = {name: tf.Variable(np.roll(value, 1)) for name, value in PLAIN.items()}
    Saver(variables).restore(sess, SAMPLES / "plain")
    for name, found in sess.run(variables).items():
        assert same(np.asarray(found, PLAIN[name].dtype), PLAIN[name])
    for index, (name, (whole, _)) in enumerate(SLICED.items()):
        if whole.dtype != object and whole.ndim and len(whole) > 1:
            parts = table(2, np.zeros_like(whole), f"table{index}")
            Saver({name: parts}).restore(sess, SAMPLES / "sliced")
            assert same(tf.identity(parts).eval(), whole)


@pytest.mark.parametrize("count", [40, pytest.param(20_000, marks=pytest.mark.full)])
def test_many_variables_save_and_restore(backend, prefix, count):
    arrays = [np.float32([index, -index]) for index in range(count)]
    variables = list(map(tf.Variable, arrays))
    saver, checkpoint = Saver(), tf.train.Checkpoint(all=variables)
    first, second, third = (tf.Session(backend=backend) for _ in range(3))
    first.run(tf.global_variables_initializer())
    saver.restore(second, saver.save(first, prefix))
    checkpoint.restore(checkpoint.save(prefix, second)).assert_consumed().run_restore_ops(third)
    reader = tf.train.load_checkpoint(saver.save(third, prefix))
    np.testing.assert_array_equal([reader.get_tensor(v.op.name) for v in variables], arrays)
    assert third.run(variables[1] + variables[-1]).tolist() == [count, -count]
