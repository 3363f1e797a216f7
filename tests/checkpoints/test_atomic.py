"""Saves that are killed or fail, and runs that go on from them."""

import errno
import os
import signal
import subprocess
import sys

import numpy as np
import pytest

import autodiff as tf
from autodiff.checkpoints.formats.atomic import replacing
from tests.saveables import variable

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="It needs fork and signals.")


def python(script, *arguments):
    return subprocess.run(
        [sys.executable, "-c", script, *map(str, arguments)], capture_output=True, text=True
    )


KILLED_AT_EACH_CALL = """
import itertools, os, signal, sys
import numpy as np
import autodiff as tf

v = tf.Variable(np.zeros(5000), name="v")
session = tf.Session(backend="numpy")
for number in itertools.count():
    saver, folder = tf.train.Saver(max_to_keep=1), f"{sys.argv[1]}/{number}"
    v.load(np.full(5000, 1), session)
    saver.save(session, f"{folder}/model", 1)
    v.load(np.full(5000, 2), session)
    if os.fork() == 0:
        calls = itertools.count()

        def watch(frame, event, function):
            on_disk = ("open", "write", "flush", "fsync", "replace", "remove")
            if event == "c_return" and function.__name__ in on_disk and next(calls) == number:
                os.kill(os.getpid(), signal.SIGKILL)

        sys.setprofile(watch)
        saver.save(session, f"{folder}/model", int(sys.argv[2]))
        os._exit(0)
    if os.wait()[1] != signal.SIGKILL:
        break
"""


@pytest.mark.parametrize(
    "step", [pytest.param(1, marks=pytest.mark.full), 2], ids=["overwriting", "replacing"]
)
def test_a_save_killed_after_any_call_leaves_a_good_latest(sess, tmp_path, step):
    assert python(KILLED_AT_EACH_CALL, tmp_path, step).returncode == 0
    folders = sorted(tmp_path.iterdir(), key=lambda folder: int(folder.name))
    found = [np.unique(tf.train.load_variable(folder, "v")).item() for folder in folders]
    assert len(found) > 10
    assert found == sorted(found) and set(found) == {1, 2}

    def unfinished():
        return [path for path in tmp_path.glob("*/.autodiff-*") if path.stat().st_size]

    assert unfinished()
    saver = tf.train.Saver([variable(1)])
    for folder in folders:
        saver.save(sess, folder / "next")
    assert not unfinished()


def test_a_save_in_progress_is_not_cleaned_away(tmp_path):
    with replacing(str(tmp_path / "slow")) as slow:
        slow.write(b"slow")
        slow.flush()
        with replacing(str(tmp_path / "quick")) as quick:
            quick.write(b"quick")
    assert (tmp_path / "slow").read_bytes() == b"slow"


def test_a_write_that_the_system_cuts_short_leaves_the_last_checkpoint(sess, prefix, tmp_path):
    resource = pytest.importorskip("resource")
    v = variable(np.zeros(1000), "v")
    saver = tf.train.Saver(max_to_keep=1)
    saver.save(sess, prefix)
    v.load(np.ones(1000))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    for step in (None, 2):
        with pytest.raises(tf.errors.ResourceExhaustedError, match="model"):
            resource.setrlimit(resource.RLIMIT_FSIZE, (4000, limits[1]))
            try:
                saver.save(sess, prefix, step)
            finally:
                resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert sorted(os.listdir(tmp_path)) == ["checkpoint", "model.safetensors"]
    assert not tf.train.load_variable(tmp_path, "v").any()


def test_each_file_is_synced_before_its_rename_and_the_folder_after(sess, prefix, monkeypatch):
    saver, events = tf.train.Saver([variable(1)], max_to_keep=1), []
    saver.save(sess, prefix, 1)

    def note(name, event):
        function = getattr(os, name)
        monkeypatch.setattr(os, name, lambda *args: events.append(event(*args)) or function(*args))

    note("fsync", lambda descriptor: "folder" if os.path.isdir(descriptor) else "file")
    note(
        "replace",
        lambda old, new: (os.path.basename(new), tf.train.checkpoint_exists(prefix + "-1")),
    )
    saver.save(sess, prefix, 2)
    assert events == [
        "file",
        ("model-2.safetensors", True),
        "folder",
        "file",
        ("checkpoint", True),
        "folder",
    ]


def test_a_full_disk_at_the_state_file_deletes_nothing(sess, prefix, tmp_path, monkeypatch):
    saver, replace = tf.train.Saver([variable(1)], max_to_keep=1), os.replace
    first = saver.save(sess, prefix, 1)

    def failing(old, new):
        if new.endswith("checkpoint"):
            raise OSError(errno.ENOSPC, "No space left on device")
        replace(old, new)

    monkeypatch.setattr(os, "replace", failing)
    with pytest.raises(tf.errors.ResourceExhaustedError, match="No space"):
        saver.save(sess, prefix, 2)
    assert [tf.train.latest_checkpoint(tmp_path)] == saver.last_checkpoints == [first]


TRAINING = """
import os, signal, sys
import autodiff as tf

folder, backend, last = sys.argv[1:]
tf.set_random_seed(3)
x = tf.random_normal([8, 4])
w = tf.Variable(tf.random_normal([4, 2]))
step = tf.train.get_or_create_global_step()
loss = tf.reduce_mean(tf.square(tf.matmul(tf.nn.dropout(x, rate=0.5), w) - 1))
train = tf.train.AdamOptimizer(0.1).minimize(loss, step)
saver = tf.train.Saver()
with tf.Session(backend=backend) as session:
    if prefix := tf.train.latest_checkpoint(folder):
        saver.restore(session, prefix)
    else:
        session.run(tf.global_variables_initializer())
    while step.eval() < 12:
        session.run(train)
        if step.eval() % 5 == 0:
            saver.save(session, f"{folder}/model", step)
        if step.eval() == int(last):
            os.kill(os.getpid(), signal.SIGKILL)
    print(prefix is not None, w.eval().tobytes().hex())
"""


@pytest.mark.parametrize("backend", ["numpy", pytest.param("native", marks=pytest.mark.full)])
def test_a_killed_run_with_dropout_ends_like_one_never_stopped(tmp_path, backend):
    _, straight = python(TRAINING, tmp_path / "straight", backend, -1).stdout.split()
    assert python(TRAINING, tmp_path, backend, 7).returncode == -signal.SIGKILL
    assert python(TRAINING, tmp_path, backend, -1).stdout.split() == ["True", straight]


WITHOUT_PERMISSION = """
import os, sys
import autodiff as tf

v, session = tf.Variable(1), tf.Session(backend="numpy")
session.run(v.initializer)
saver = tf.train.Saver(max_to_keep=1)
os.chdir(sys.argv[1])
saver.restore(session, saver.save(session, "run/model"))
v.load(2, session)
if os.getuid() == 0:
    os.chown("run", 65534, -1)
    os.chmod(".", 0o755)
    os.setuid(65534)
save, find = lambda: saver.save(session, "run/model"), lambda: tf.train.latest_checkpoint("run")
for mode, use in (0o500, save), (0, find):
    os.chmod("run", mode)
    try:
        use()
    except tf.errors.PermissionDeniedError as error:
        print(error.message)
os.chmod("run", 0o700)
"""


@pytest.mark.full
def test_a_folder_without_permission_is_neither_changed_nor_taken_for_empty(tmp_path):
    assert python(WITHOUT_PERMISSION, tmp_path).stdout.splitlines() == [
        "Cannot write run/model.safetensors: Permission denied.",
        "Cannot read run/checkpoint: Permission denied.",
    ]
    assert tf.train.load_variable(tmp_path / "run", "Variable") == 1
