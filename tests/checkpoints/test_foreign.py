"""What is there but cannot be read is named, and never taken for an empty folder."""

import os
import shutil

import numpy as np
import pytest
import safetensors.numpy

import autodiff as tf
from autodiff.checkpoints.formats import header, tensorflow_bundle
from tests.bundles import PLAIN, SAMPLES
from tests.saveables import variable


def readers(sess):
    v = variable(1)
    return [
        tf.train.list_variables,
        tf.train.NewCheckpointReader,
        lambda path: tf.train.Saver([v]).restore(sess, path),
        tf.train.Checkpoint(v=v).restore,
        lambda path: tf.train.init_from_checkpoint(path, {"v": v}),
    ]


def list_as_latest(folder, name):
    (folder / "checkpoint").write_text(f'model_checkpoint_path: "{name}"')


def copy_plain(prefix, endings=(".index", ".data-00000-of-00001")):
    for ending in endings:
        shutil.copy(f"{SAMPLES}/plain{ending}", f"{prefix}{ending}")


@pytest.mark.parametrize(
    ("file", "listed"),
    [
        ("model-3", "model-3"),
        ("model-3", "/elsewhere/model-3"),
        ("model-3-00000-of-00001", "model-3-?????-of-00001"),
    ],
)
def test_tensorflows_v1_format_is_named(sess, tmp_path, file, listed):
    shutil.copy(SAMPLES / "version-1", tmp_path / file)
    list_as_latest(tmp_path, listed)
    manager = tf.train.CheckpointManager(tf.train.Checkpoint(), tmp_path, 1)
    prefix = tf.train.get_checkpoint_state(tmp_path).model_checkpoint_path
    assert tf.train.checkpoint_exists(prefix)
    searches = [
        lambda _: tf.train.latest_checkpoint(tmp_path),
        lambda _: manager.restore_or_initialize(),
    ]
    for use in readers(sess) + searches:
        with pytest.raises(tf.errors.UnimplementedError, match="V1 format"):
            use(prefix)
    tf.train.remove_checkpoint(prefix)
    assert os.listdir(tmp_path) == ["checkpoint"]


def test_an_unfinished_copy_is_not_taken_for_an_empty_folder(tmp_path):
    copy_plain(tmp_path / "theirs", [".data-00000-of-00001"])
    (tmp_path / "ours.safetensors").symlink_to(tmp_path / "not fetched")
    for name, cause in [("theirs", "index is missing"), ("ours", "link to nothing")]:
        list_as_latest(tmp_path, name)
        with pytest.raises(tf.errors.NotFoundError, match=cause):
            tf.train.latest_checkpoint(tmp_path)
    with pytest.raises(tf.errors.NotFoundError, match=r"state file.*link to nothing"):
        tf.train.latest_checkpoint(tmp_path, "ours.safetensors")


@pytest.mark.parametrize("metadata", [None, {"format": "pt"}])
def test_a_plain_safetensors_file_is_not_called_damaged(sess, prefix, metadata):
    safetensors.numpy.save_file({"v": np.ones(2)}, f"{prefix}.safetensors", metadata)
    for read in readers(sess):
        with pytest.raises(tf.errors.UnimplementedError, match="plain safetensors file"):
            read(prefix)


@pytest.mark.parametrize("part", ["", "saved_model.pb", "variables"])
def test_a_saved_model_leads_to_the_prefix_of_its_variables(sess, tmp_path, part):
    (tmp_path / "saved_model.pb").touch()
    (tmp_path / "variables").mkdir()
    copy_plain(prefix := tmp_path / "variables/variables")
    for read in readers(sess):
        with pytest.raises((ValueError, tf.errors.NotFoundError), match="SavedModel") as caught:
            read(tmp_path / part)
        assert f"pass the prefix {prefix}." in str(caught.value)
    assert dict(tf.train.list_variables(prefix)).keys() >= PLAIN.keys()


@pytest.mark.parametrize("older", [".safetensors", ".index"])
def test_our_file_is_read_before_tensorflows_whatever_times_a_copy_gave_them(sess, prefix, older):
    copy_plain(prefix)
    tf.train.Saver({"v": variable(2)}).save(sess, prefix)
    os.utime(f"{prefix}{older}", (0, 0))
    assert tf.train.load_variable(os.path.dirname(prefix), "v") == 2


def test_names_that_are_loaded_one_by_one_cost_one_parse_and_are_never_stale(sess, prefix):
    def parses():
        return header._parsed.cache_info().misses + tensorflow_bundle._index.cache_info().misses

    for first in (0, 10):
        tf.train.Saver({str(k): variable(first + k) for k in range(5)}).save(sess, prefix)
        before = parses()
        for k, name in enumerate(list(PLAIN)[:5]):
            assert tf.train.load_variable(prefix, str(k)) == first + k
            np.testing.assert_array_equal(
                tf.train.load_variable(SAMPLES / "plain", name), PLAIN[name]
            )
        assert parses() - before <= 2


@pytest.mark.parametrize("share", [0, 0.99])
@pytest.mark.parametrize("ending", [".safetensors", ".index", ".data-00000-of-00001"])
def test_a_file_that_is_cut_short_is_not_given_as_the_latest(sess, tmp_path, ending, share):
    copy_plain(prefix := tmp_path / "model")
    if ending == ".safetensors":
        tf.train.Saver([variable(1)]).save(sess, prefix)
    list_as_latest(tmp_path, "model")
    assert tf.train.latest_checkpoint(tmp_path) == str(prefix)
    os.truncate(path := f"{prefix}{ending}", int(share * os.path.getsize(path)))
    with pytest.raises(tf.errors.DataLossError):
        tf.train.latest_checkpoint(tmp_path)


def test_an_index_with_no_data_is_not_given_as_the_latest(tmp_path):
    copy_plain(tmp_path / "model", [".index"])
    list_as_latest(tmp_path, "model")
    with pytest.raises(tf.errors.NotFoundError, match="data-00000"):
        tf.train.latest_checkpoint(tmp_path)


def test_a_manager_passes_over_deleted_checkpoints(sess, tmp_path):
    checkpoint = tf.train.Checkpoint(v=(v := variable(1)))
    saving = tf.train.CheckpointManager(checkpoint, tmp_path, 3)
    first = saving.save()
    sess.run(v.assign(2))
    tf.train.remove_checkpoint(saving.save())
    managers = saving, tf.train.CheckpointManager(checkpoint, tmp_path, 3)
    for manager in managers:
        assert manager.latest_checkpoint == manager.restore_or_initialize() == first
        assert sess.run(v) == 1
    tf.train.remove_checkpoint(first)
    assert [manager.restore_or_initialize() for manager in managers] == [None, None]
