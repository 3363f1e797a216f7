"""The protocols, each under both savers."""

import numpy as np
import pytest

import autodiff as tf
from tests.saveables import (
    ByName,
    ByObject,
    Gathering,
    GatheringRows,
    Notes,
    Serializing,
    SerializingRows,
    table,
    variable,
)

pytestmark = pytest.mark.usefixtures("sess")


@pytest.fixture(params=[ByName, ByObject])
def saver(request):
    return request.param


@pytest.fixture(params=[Gathering, Serializing])
def kind(request):
    return request.param


class Hooks(tf.train.Trackable):
    def __init__(self, serialize, restore=None):
        self._serialize_to_tensors, self._restore_from_tensors = serialize, restore


def test_an_object_takes_back_what_it_gave(saver, kind, prefix):
    saver(x=kind(5.0, [6, 7])).save(prefix)
    other = kind()
    saver(x=other).restore(prefix)
    assert other.values() == [5, [6, 7]]
    assert other.calls.count("restore") == 1


@pytest.mark.parametrize("rows", [GatheringRows, SerializingRows])
def test_an_objects_slices_regroup(saver, rows, prefix):
    saver(x=rows(4, range(12))).save(prefix)
    other = rows(3, [0] * 12)
    saver(x=other).restore(prefix)
    assert other.values() == list(range(12))


def test_the_two_protocols_read_each_others_checkpoints(prefix):
    ByObject(x=Gathering(5.0), y=Serializing(6.0)).save(prefix)
    x, y = Serializing(), Gathering()
    ByObject(x=x, y=y).restore(prefix)
    assert (x.a.eval(), y.a.eval()) == (5, 6)


def test_other_keys_raise_and_list_both_sets(saver, kind, prefix):
    saver(x=Hooks(lambda: {"pair-a": 1.0, "other": 2})).save(prefix)
    with pytest.raises(ValueError, match=r"(?s)Expected.*pair-a.*pair-b.*Got.*other") as caught:
        saver(x=kind()).restore(prefix)
    assert isinstance(caught.value, tf.errors.NotFoundError)


def test_an_object_with_fewer_keys_never_passes_in_silence(prefix, caplog):
    fewer = Hooks(lambda: {"pair-a": 1.0}, lambda tensors: None)
    ByObject(x=Serializing()).save(prefix)
    with pytest.raises(ValueError, match=r"(?s)Expected.*pair-a.*Got.*pair-b"):
        ByObject(x=fewer).restore(prefix)
    ByName(x=Serializing(), y=variable(1)).save(prefix)
    ByName(x=Serializing()).restore(prefix)
    assert not caplog.text
    ByName(x=fewer).restore(prefix)
    assert "['xpair-b'], which the object 'x' does not take" in caplog.text


def test_a_hooks_own_file_error_is_not_blamed_on_the_checkpoint(saver, prefix, tmp_path):
    notes = Notes()
    notes.serialize = (tmp_path / "vocabulary").read_text
    with pytest.raises(FileNotFoundError, match="vocabulary"):
        saver(notes=notes).save(prefix)


@pytest.mark.parametrize(
    ("b", "text"), [([1, 2, 3], r"shape \(2,\).* but \(3,\)"), ([1.0, 2], "int32.* but float32")]
)
def test_a_wrong_shape_or_dtype_names_the_key_and_changes_nothing(saver, kind, prefix, b, text):
    saver(v=variable(1), x=kind(5.0)).save(prefix)
    v, other = variable(2), kind(b=b)
    with pytest.raises(tf.errors.InvalidArgumentError, match=f"pair-b'.*{text}"):
        saver(v=v, x=other).restore(prefix)
    assert (v.eval(), other.a.eval()) == (2, 1)


def test_python_state_and_functions_are_asked_at_each_save(saver, prefix):
    notes, ticks = Notes(), iter(range(10, 20))
    saved = saver(notes=notes, clock=Hooks(lambda: {"t": lambda: tf.constant(next(ticks))}))
    for step in range(2):
        notes.value = {"step": step}
        saved.save(f"{prefix}{step}")
    for step in range(2):
        other, found = Notes(), []
        clock = Hooks(lambda: {"t": 0}, lambda got, found=found: found.append(got["t"].eval()))
        saver(notes=other, clock=clock).restore(f"{prefix}{step}")
        assert (other.value, found) == ({"step": step}, [10 + step])


def test_python_state_may_be_any_bytes(saver, prefix):
    class Raw(Notes):
        def serialize(self):
            return self.value

        def deserialize(self, string_value):
            self.value = string_value

    saver(x=Raw(b"\0\xff\0")).save(prefix)
    other = Raw()
    saver(x=other).restore(prefix)
    assert other.value == b"\0\xff\0"


def test_saving_and_restoring_leave_even_a_finalized_graph_as_it_was(saver, prefix, graph):
    lookup = tf.lookup.experimental.DenseHashTable(tf.int64, tf.float32, 0.0, -1, -2)
    saved = saver(a=Gathering(), b=Serializing(), c=Notes(), d=table(2), e=lookup)
    graph.finalize()
    before = graph.get_operations(), graph.version
    for _ in range(2):
        saved.restore(saved.save(prefix))
    assert (graph.get_operations(), graph.version) == before
    assert graph.finalized


def test_a_tensor_that_a_hook_keeps_stays_usable(saver, prefix):
    kept = {"t": tf.constant(4)}
    saved = saver(x=Hooks(lambda: {"t": kept["t"] + 1}, kept.update))
    for expected in (5, 6):
        saved.restore(saved.save(prefix))
        assert (kept["t"] * 2).eval() == 2 * expected


def test_a_hook_that_returns_nothing_still_has_its_writes_run(saver, prefix):
    v = variable(1)

    def restore(tensors):
        v.assign(tensors["v"])

    saved = saver(x=Hooks(lambda: {"v": v}, restore))
    saved.save(prefix)
    v.load(2)
    saved.restore(prefix)
    assert v.eval() == 1


@pytest.mark.parametrize(
    ("restore", "error"),
    [
        (lambda _: 1 / 0, ZeroDivisionError),
        (lambda got: tf.check_numerics(got["t"], "t"), tf.errors.InvalidArgumentError),
    ],
)
def test_a_hook_that_fails_undoes_everything(saver, prefix, restore, error):
    v, notes, pair = variable(1), Notes("saved"), Serializing()
    saved = saver(a=v, b=notes, c=pair, d=Hooks(lambda: {"t": np.nan}, restore))
    saved.save(prefix)
    v.load(2), pair.a.load(3.0)
    notes.value = "now"
    with pytest.raises(error):
        saved.restore(prefix)
    assert (v.eval(), notes.value, pair.a.eval()) == (2, "now", 3)


def test_no_hook_is_called_for_a_damaged_file(saver, kind, prefix, tmp_path):
    saver(x=kind(), y=Notes("saved"), z=variable(np.int8([1]))).save(prefix)
    path = tmp_path / "model.safetensors"
    data = path.read_bytes()
    path.write_bytes(data[:-1] + bytes([data[-1] ^ 1]))
    other, notes = kind(), Notes()
    restoring = saver(x=other, y=notes)
    other.calls.clear()
    with pytest.raises(tf.errors.DataLossError):
        restoring.restore(prefix)
    assert (other.calls, notes.value) == ([], None)


def test_a_slice_of_the_wrong_size_is_not_saved(saver, prefix):
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"shape \(2,\).*shape \(3,\)"):
        saver(x=Hooks(lambda: {"t": {"4 0,2": tf.zeros([3])}})).save(prefix)
    assert not tf.train.checkpoint_exists(prefix)


def test_updates_in_place_reach_neither_a_twin_nor_a_failed_restore(saver, prefix):
    rows = variable(np.zeros((100_000, 2)))
    bump = tf.scatter_add(rows, [0], [[1.0, 1.0]]).op
    saver(rows=rows, hook=Hooks(lambda: {"t": 0})).save(prefix)
    twin = variable(np.ones((100_000, 2)))
    for restored in (rows, twin):
        saver(rows=restored, hook=Hooks(lambda: {"t": 0}, lambda _: None)).restore(prefix)
    bump.run()
    with pytest.raises(ZeroDivisionError):
        saver(rows=twin, hook=Hooks(lambda: {"t": 0}, lambda _: bump.run() or 1 / 0)).restore(
            prefix
        )
    assert (rows.eval().sum(), twin.eval().sum()) == (2, 0)
