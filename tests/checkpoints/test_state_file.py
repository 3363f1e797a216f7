import codecs
import itertools
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import autodiff as tf
from tests.bundles import PLAIN, SAMPLES
from tests.saveables import variable

latest = tf.train.latest_checkpoint


@pytest.fixture
def saver(sess):
    return tf.train.Saver([variable(1)])


@pytest.mark.parametrize("name", ["model", 'é "a" \\n[*]#', "", "-"])
def test_a_folder_can_be_moved_whatever_its_names(sess, saver, tmp_path, name):
    saver.save(sess, f"{tmp_path}/a é/b/{name}")
    folder = (tmp_path / "a é/b").rename(tmp_path / "c [d]")
    assert latest(folder) == f"{folder}/{name}"
    saver.restore(sess, latest(folder))


@pytest.mark.parametrize(
    "data",
    [
        b'model_checkpoint_path: "\\303\\251"\r\nall_model_checkpoint_paths: "\\303\\251"\r\n',
        codecs.BOM_UTF8 + 'model_checkpoint_path: "é"\n'.encode(),
        'model_checkpoint_path: "é"\r\n'.encode("utf-16"),
        'model_checkpoint_path: "/home/elsewhere/run/é"'.encode(),
        'model_checkpoint_path: "C:\\\\Users\\\\run\\\\é"'.encode(),
        'model_checkpoint_path: "./runs/first/é"'.encode(),
        'model_checkpoint_path: "é";\nall_model_checkpoint_paths: "é",\n'.encode(),
        'all_model_checkpoint_paths: "é" model_checkpoint_path:\n"é"'.encode(),
        b'model_checkpoint_path: "\\u00e9" all_model_checkpoint_paths: []',
        b"model_checkpoint_path: \"\\303\" # joined\r'\\251'",
        b"# edited\n\n model_checkpoint_path : '\\xc3\\xa9' # here\n",
    ],
)
def test_state_files_of_other_machines_lead_here(sess, saver, tmp_path, data):
    prefix = saver.save(sess, tmp_path / "é")
    (tmp_path / "checkpoint").write_bytes(data)
    assert latest(tmp_path) == prefix


def test_a_state_file_may_hold_lists(tmp_path):
    (tmp_path / "checkpoint").write_text(
        'model_checkpoint_path: "b", all_model_checkpoint_paths: ["a", "b"];'
        "all_model_checkpoint_timestamps: [1, 2.5f] last_preserved_timestamp: -1.5e+3F"
    )
    state = tf.train.get_checkpoint_state(tmp_path)
    assert state.all_model_checkpoint_paths == [str(tmp_path / name) for name in "ab"]
    assert (state.all_model_checkpoint_timestamps, state.last_preserved_timestamp) == (
        [1, 2.5],
        -1500,
    )


def test_after_the_newest_is_deleted_the_one_before_it_is_the_latest(sess, saver, tmp_path):
    prefixes = [saver.save(sess, tmp_path / "model", step) for step in range(3)]
    tf.train.remove_checkpoint(prefixes[2])
    assert latest(tmp_path) == prefixes[1]


def test_a_copy_does_not_lead_back_to_the_original(sess, saver, tmp_path):
    prefix = saver.save(sess, tmp_path / "a/model")
    (tmp_path / "a/checkpoint").write_text(f'model_checkpoint_path: "{prefix}"')
    assert latest(shutil.copytree(tmp_path / "a", tmp_path / "b")) == str(tmp_path / "b/model")


def test_a_state_file_can_point_to_another_folder(sess, saver, tmp_path):
    here, there = (saver.save(sess, tmp_path / name / "model") for name in "ab")
    tf.train.update_checkpoint_state(tmp_path / "a", there, [here])
    state = tf.train.get_checkpoint_state(tmp_path / "a")
    assert state.all_model_checkpoint_paths == [here, there]
    assert state.model_checkpoint_path == there


def test_a_deleted_checkpoint_is_not_the_latest(sess, saver, tmp_path):
    tf.train.remove_checkpoint(saver.save(sess, tmp_path / "model"))
    assert os.listdir(tmp_path) == ["checkpoint"]
    assert latest(tmp_path) is None
    with pytest.raises(ValueError, match="Couldn't find"):
        tf.train.list_variables(tmp_path)


def test_tensorflows_files_are_found_and_listed(tmp_path):
    folder = shutil.copytree(SAMPLES, tmp_path / "run")
    (folder / "checkpoint").write_text('model_checkpoint_path: "/tmp/elsewhere/plain"\n')
    assert latest(folder) == str(folder / "plain")
    listed = dict(tf.train.list_variables(folder))
    assert all(listed[name] == list(value.shape) for name, value in PLAIN.items())


@pytest.mark.parametrize(
    "data", [b"", b'model_checkpoint_path: "mod', b"\0" * 9, b'model_checkpoint_path: "a";;']
)
def test_a_damaged_state_file_is_not_taken_for_an_empty_folder(tmp_path, data):
    (tmp_path / "checkpoint").write_bytes(data)
    with pytest.raises(tf.errors.DataLossError, match="state file"):
        latest(tmp_path)


def test_any_state_file_gives_a_path_or_a_clear_error(tmp_path):
    pieces = [b'model_checkpoint_path: "', b"last_preserved_timestamp: ", b'"\n', b"\\", b"../"]
    pieces += [b"\\0", b"\xff\xfe", b"a" * 5000]

    @settings(max_examples=100, derandomize=True, deadline=None, database=None)
    @given(st.lists(st.sampled_from(pieces) | st.binary(max_size=3), max_size=5), st.booleans())
    def check(parts, is_framed):
        parts = [pieces[0], *parts, pieces[2]] if is_framed else parts
        (tmp_path / "checkpoint").write_bytes(b"".join(parts))
        try:
            assert latest(tmp_path) is None
        except tf.errors.DataLossError as error:
            assert "state file" in error.message

    check()


def test_a_url_is_not_taken_for_a_folder(sess, saver, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for use in lambda path: saver.save(sess, path), latest, tf.summary.FileWriter:
        with pytest.raises(tf.errors.UnimplementedError, match="not a local file"):
            use("gs://bucket/model")
    assert not os.listdir()
    saver.restore(sess, saver.save(sess, f"file://{tmp_path}/model"))


def test_a_path_that_is_no_checkpoint_is_explained(sess, saver, tmp_path):
    with pytest.raises(TypeError, match="no checkpoint was found"):
        tf.train.list_variables(latest(tmp_path))
    saver.save(sess, tmp_path / "model")
    with pytest.raises(ValueError, match="it is the state file"):
        saver.restore(sess, tmp_path / "checkpoint")


def test_how_many_to_keep_is_checked_before_any_save(sess, tmp_path):
    v = variable(1)
    with pytest.raises(TypeError, match="max_to_keep"):
        tf.train.Saver(max_to_keep=1e3)
    with pytest.raises(TypeError, match="max_to_keep"):
        tf.train.CheckpointManager(tf.train.Checkpoint(v=v), tmp_path, 1e3)
    saver = tf.train.Saver(max_to_keep=1, keep_checkpoint_every_n_hours=None)
    prefixes = [saver.save(sess, tmp_path / "model", step) for step in range(2)]
    assert list(map(tf.train.checkpoint_exists, prefixes)) == [False, True]


@pytest.fixture(params=["Saver", "CheckpointManager"])
def save_keeping_one(request, sess, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    v, steps = variable(1), itertools.count(1)
    saver = tf.train.Saver(max_to_keep=1)
    manager = tf.train.CheckpointManager(tf.train.Checkpoint(v=v), ".", 1)

    def save(_=None):
        with sess.as_default():
            is_saver = request.param == "Saver"
            return saver.save(sess, "ckpt", next(steps)) if is_saver else manager.save()

    return save


def test_threads_that_share_a_saver_keep_to_its_limit(save_keeping_one, tmp_path):
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(save_keeping_one, range(12)))) == 12
    assert len(os.listdir(tmp_path)) == 2 and latest(tmp_path)


def test_a_change_of_folder_deletes_no_namesake(save_keeping_one, tmp_path):
    save_keeping_one()
    os.mkdir("other")
    shutil.copy("ckpt-1.safetensors", "other")
    os.chdir("other")
    save_keeping_one()
    assert tf.train.checkpoint_exists("ckpt-1")
    assert not tf.train.checkpoint_exists(tmp_path / "ckpt-1")
