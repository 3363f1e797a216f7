"""Disks that really are full or read-only: small ones in memory, which only the child sees."""

import os
import shutil
import subprocess
import sys

import pytest

PRIVATE = ["unshare", "--map-root-user", "--mount"]
pytestmark = pytest.mark.full

PRELUDE = """
import warnings, numpy as np, autodiff as tf
x = tf.placeholder(tf.float64, [])
y = tf.while_loop(lambda y: y < 100, lambda y: y * x, [x])
"""


@pytest.fixture
def on_disk(tmp_path):
    mount = [*PRIVATE, "sh", "-c", 'mount -t tmpfs -o "mode=700,$1" none "$0" && shift && "$@"']
    trial = [*mount, tmp_path, "rw", "true"]
    if not shutil.which("unshare") or subprocess.run(trial, capture_output=True).returncode:
        pytest.skip("This system gives no private mounts.")

    def printed(options, script, *places):
        command = [*mount, tmp_path, options, sys.executable, "-c", PRELUDE + script, tmp_path]
        environment = os.environ | dict.fromkeys(places, str(tmp_path))
        return subprocess.check_output(command, env=environment, text=True).split()

    return printed


@pytest.mark.parametrize("options", ["size=4k", "size=20k", "ro", "noexec"])
def test_native_works_whatever_is_wrong_with_the_caches_disk(on_disk, options):
    script = "f = tf.compile([x], y, 'native'); print(f(2), f.explain(2).backend)"
    assert on_disk(options, script, "AUTODIFF_CACHE_DIR") == ["128.0", "native"]


@pytest.mark.parametrize("options", ["size=4k", "size=20k", "noexec"])
def test_auto_warns_once_and_works_where_temporary_files_fail_too(on_disk, options):
    script = """
with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    print(*(tf.compile([x], y + k, "auto")(2) for k in range(2)), len(caught))
"""
    assert on_disk(options, script, "AUTODIFF_CACHE_DIR", "TMPDIR") == ["128.0", "129.0", "1"]


def test_a_save_that_fills_the_disk_leaves_the_last_checkpoint_and_nothing_else(on_disk):
    script = """
import os, sys
v, session = tf.Variable(np.ones(10_000)), tf.Session()
saver, prefix = tf.train.Saver(), sys.argv[1] + "/model"
session.run(v.initializer)
saver.save(session, prefix)
before = os.listdir(sys.argv[1])
session.run(v.assign_add(v))
try:
    saver.save(session, prefix)
except tf.errors.ResourceExhaustedError:
    saver.restore(session, tf.train.latest_checkpoint(sys.argv[1]))
    print(session.run(v).sum(), os.listdir(sys.argv[1]) == before)
"""
    assert on_disk("size=128k", script) == ["10000.0", "True"]
