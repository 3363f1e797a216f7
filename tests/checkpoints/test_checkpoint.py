import collections
import os
import time

import numpy as np
import pytest

import autodiff as tf
from tests.bundles import OBJECTS, SAMPLES
from tests.saveables import Gathering, Notes, table, variable

pytestmark = pytest.mark.usefixtures("sess")
Checkpoint, Manager = tf.train.Checkpoint, tf.train.CheckpointManager
VALUE = "/.ATTRIBUTES/VARIABLE_VALUE"


def keys(prefix):
    return {name.removesuffix(VALUE) for name, _ in tf.train.list_variables(prefix)}


def test_the_keys_are_tensorflows(prefix):
    """TensorFlow gave these keys for the same objects."""
    v, w, optimizer = variable(1.0), variable(2.0), tf.train.AdamOptimizer()
    optimizer.minimize(v * w)
    point = collections.namedtuple("Point", "p q")(tf.Variable(1), None)
    nested = {"k/.": tf.Variable(1), "again": v, "b": point}
    checkpoint = Checkpoint(z=v, a=[1, (tf.Variable(1),)], d=nested, o=optimizer, p=Notes())
    checkpoint.g = Gathering()
    tf.global_variables_initializer().run()
    assert keys(checkpoint.save(prefix)) == {
        *("_CHECKPOINTABLE_OBJECT_GRAPH", "save_counter", "z", "a/1/0", "d/k.S..", "d/b/p"),
        *("o/beta1_power", "o/beta2_power", "z/.OPTIMIZER_SLOT/o/m", "z/.OPTIMIZER_SLOT/o/v"),
        *("p/.ATTRIBUTES/py_state", "g/.ATTRIBUTES/pair-a", "g/.ATTRIBUTES/pair-b"),
    }


def test_any_path_to_an_object_finds_it_and_cycles_do_no_harm(prefix):
    v = variable(1)
    root = Checkpoint(a=v, b=Checkpoint(c=v))
    root.b.parent = root
    root.write(prefix)
    first, second = variable(0), variable(0)
    Checkpoint(b={"c": first, "parent": {"a": second}}).read(prefix).run_restore_ops()
    assert (first.eval(), second.eval()) == (1, 1)


def test_a_long_chain_of_objects_needs_no_recursion(prefix):
    v = chain = variable(1)
    for _ in range(1200):
        link = tf.train.Trackable()
        link.next, chain = chain, link
    checkpoint = Checkpoint(chain=chain)
    checkpoint.write(prefix)
    v.load(2)
    checkpoint.read(prefix).run_restore_ops()
    assert v.eval() == 1


@pytest.mark.parametrize("parts", [0, 3])
def test_slots_are_restored_and_regroup_with_their_variable(sess, prefix, parts):
    def model(parts):
        weights = table(parts, np.arange(1.0, 13).reshape(6, 2), f"weights{parts}")
        optimizer = tf.train.AdamOptimizer(0.1)
        step = optimizer.minimize(tf.reduce_sum(tf.sin(weights)))
        return Checkpoint(weights=weights, optimizer=optimizer), step, tf.identity(weights)

    checkpoint, step, weights = model(2)
    tf.global_variables_initializer().run()
    step.run()
    saved = checkpoint.save(prefix)
    step.run()
    other, other_step, other_weights = model(parts)
    other.restore(saved).assert_consumed().run_restore_ops()
    other_step.run()
    assert np.array_equal(other_weights.eval(), weights.eval())


def test_it_works_outside_the_graphs_block(prefix):
    with tf.Graph().as_default() as graph:
        v, optimizer = tf.Variable(1.0), tf.train.AdamOptimizer()
        optimizer.minimize(v * v)
    checkpoint, session = Checkpoint(v=v, optimizer=optimizer), tf.Session(graph=graph)
    checkpoint.restore(None).initialize_or_restore(session)
    saved = checkpoint.save(prefix, session)
    assert "optimizer/beta1_power" in keys(saved)
    checkpoint.restore(saved).assert_consumed().run_restore_ops(session)


def test_the_status_reports_each_side(prefix, caplog):
    saved = Checkpoint(a=variable(1), b=variable(2)).save(prefix)
    fewer = Checkpoint(a=variable(0)).restore(saved)
    assert fewer.assert_existing_objects_matched().assert_nontrivial_match() is fewer
    with pytest.raises(AssertionError, match=f"Unresolved.*'b{VALUE}'"):
        fewer.assert_consumed()
    other = Checkpoint(c=variable(0)).restore(saved)
    for check in other.assert_consumed, other.assert_existing_objects_matched:
        with pytest.raises(AssertionError, match=r"not bound.*\['c'\]"):
            check()
    with pytest.raises(AssertionError, match="Nothing except"):
        other.assert_nontrivial_match()
    fewer.run_restore_ops()
    assert f"'b{VALUE}'" in caplog.text
    caplog.clear()
    other.expect_partial().run_restore_ops()
    assert not caplog.text


def test_a_status_that_is_dropped_unused_warns(prefix, caplog):
    v, notes = variable(1), Notes("saved")
    checkpoint = Checkpoint(v=v, notes=notes)
    checkpoint.write(prefix)
    v.load(2)
    notes.value = "now"
    checkpoint.read(prefix)
    assert (v.eval(), notes.value) == (2, "saved")
    assert "run_restore_ops" in caplog.text


def test_objects_added_after_restore_are_matched_and_the_rest_initialized(sess, prefix):
    saved = Checkpoint(a=variable(7)).save(prefix)
    root = Checkpoint()
    status = root.restore(saved)
    root.a = tf.Variable(0)
    root.b = tf.Variable(root.a + 1)
    status.initialize_or_restore()
    assert sess.run([root.a, root.b, root.save_counter]) == [7, 8, 1]


def test_a_status_loads_into_several_sessions(prefix):
    v = variable([1, 2])
    status = Checkpoint(v=v).read(Checkpoint(v=v).write(prefix))
    for session in tf.Session(), tf.Session():
        status.run_restore_ops(session)
        assert session.run(tf.scatter_add(v, [0], [5])).tolist() == [6, 2]


def test_without_a_path_it_can_only_initialize():
    v = tf.Variable(3)
    status = Checkpoint(v=v).restore(None)
    for call in status.assert_consumed, status.run_restore_ops:
        with pytest.raises(AssertionError, match="No checkpoint specified"):
            call()
    status.initialize_or_restore()
    assert v.eval() == 3


def test_numbers_go_on_after_a_restore_and_skip_no_failed_save(prefix, tmp_path):
    v = variable(1)
    first = Checkpoint(v=v)
    assert [first.save(prefix), first.save(prefix)] == [prefix + "-1", prefix + "-2"]
    second = Checkpoint(v=v)
    second.restore(tf.train.latest_checkpoint(tmp_path)).run_restore_ops()
    second.late = tf.Variable(1)
    with pytest.raises(tf.errors.FailedPreconditionError):
        second.save(prefix)
    del second.late
    assert second.save(prefix) == prefix + "-3"


def test_each_saver_reads_the_others_files_by_the_names_of_variables(sess, prefix):
    v, rows = variable(1, "v"), table(2, np.ones((4, 2), np.float32))
    saver, checkpoint = tf.train.Saver(), Checkpoint(x=v, y=rows)
    by_name, by_object = saver.save(sess, prefix), checkpoint.save(prefix)
    first, second = tf.Session(), tf.Session()
    saver.restore(first, by_object)
    checkpoint.restore(by_name).assert_consumed().run_restore_ops(second)
    total = tf.to_float(v) + tf.reduce_sum(rows)
    assert first.run(total) == second.run(total) == 9


def test_it_restores_what_tensorflows_checkpoint_wrote():
    kernel, optimizer = tf.Variable(tf.zeros([2, 3])), tf.train.MomentumOptimizer(0.1, 0.9)
    optimizer.minimize(tf.reduce_sum(kernel))
    step = tf.Variable(np.int64(0))
    checkpoint = Checkpoint(layer={"kernel": kernel}, optimizer=optimizer, steps=[step])
    checkpoint.restore(SAMPLES / "objects").assert_consumed().run_restore_ops()
    found = [kernel.eval(), optimizer.get_slot(kernel, "momentum").eval(), step.eval()]
    np.testing.assert_equal(found, list(OBJECTS.values()))


def test_what_cannot_be_saved_is_refused(prefix):
    with pytest.raises(ValueError, match="expecting a trackable"):
        Checkpoint(x=tf.constant(1))
    with pytest.raises(ValueError, match="another name"):
        Checkpoint(save=variable(1))
    with pytest.raises(ValueError, match="must be strings"):
        Checkpoint(x={1: variable(1)}).write(prefix)
    with pytest.raises(ValueError, match="has no order"):
        Checkpoint(x=[{variable(1)}]).write(prefix)
    with pytest.raises(tf.errors.NotFoundError, match="not a valid checkpoint"):
        Checkpoint().restore(prefix)


def test_a_new_manager_goes_on_from_a_moved_folder(tmp_path):
    v = variable(1)
    manager = Manager(Checkpoint(v=v), tmp_path / "old", max_to_keep=2)
    manager.save(), manager.save(checkpoint_number=10)
    v.load(2)
    folder = (tmp_path / "old").rename(tmp_path / "new")
    manager = Manager(Checkpoint(v=v), folder, max_to_keep=2)
    assert manager.restore_or_initialize() == str(folder / "ckpt-10")
    assert v.eval() == 1
    assert manager.save() == manager.latest_checkpoint == tf.train.latest_checkpoint(folder)
    assert sorted(os.listdir(folder)) == ["checkpoint", "ckpt-10.safetensors", "ckpt-3.safetensors"]


def test_a_manager_waits_for_its_interval(tmp_path):
    step = tf.Variable(0)
    options = {"step_counter": step, "checkpoint_interval": 3, "init_fn": step.initializer.run}
    manager = Manager(Checkpoint(step=step), tmp_path, None, **options)
    assert manager.restore_or_initialize() is None
    for value in range(8):
        step.load(value)
        manager.save(step)
    manager.save(step, check_interval=False)
    assert [prefix[-1] for prefix in manager.checkpoints] == list("0367")


def test_a_manager_preserves_one_for_each_n_hours(tmp_path, monkeypatch):
    clock = [60]
    monkeypatch.setattr(time, "time", lambda: clock[0])
    checkpoint = Checkpoint()
    for minute in range(1, 200, 25):
        clock[0] = 60 * minute
        Manager(checkpoint, tmp_path, 1, keep_checkpoint_every_n_hours=1).save(minute)
    assert {path.stem for path in tmp_path.glob("ckpt*")} == {"ckpt-76", "ckpt-151", "ckpt-176"}


def test_attributes_in_slots_are_saved(sess, prefix):
    class Slotted(tf.train.Trackable):
        __slots__ = ("unset", "weight")

    model = Slotted()
    model.weight = variable(3)
    tf.train.Checkpoint(model=model).write(prefix)
    assert tf.train.load_variable(prefix, "model/weight/.ATTRIBUTES/VARIABLE_VALUE") == 3


def test_a_child_of_plain_values_is_not_dropped_in_silence(caplog):
    tf.train.Checkpoint(filled_later=[], plain={"epoch": 3})
    assert caplog.messages == ["Checkpoint will save nothing of 'plain', which holds no variable."]
