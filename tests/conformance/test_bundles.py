"""Checkpoints that the installed TensorFlow writes now, and `autodiff run` beside it."""

import subprocess
import sys
import warnings

import numpy as np
import pytest

from autodiff.checkpoints.sources import Source
from tests.bundles import PLAIN, SLICED, counting, same

with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    pytest.importorskip("tensorflow", reason="TensorFlow is not installed; run `make conformance`")
    from tests.bundles import making

pytestmark = pytest.mark.filterwarnings("ignore")


def test_thousands_of_tensors_and_slices_in_shards_are_read(tmp_path):
    plain = PLAIN | {f"layer_{k}/kernel": counting("int32", k % 4, 2) for k in range(9000)}
    # Offsets past 2**20 take four bytes in a slice's key.
    slices = SLICED | {"wide": (counting("int8", 2**21), [[(0, 2**20)], [(2**20, 2**20)]])}
    rows = making.whole(plain) + making.sliced(slices)
    making.save(tmp_path / "x", rows[0::2], rows[1::2])
    expected = plain | {name: whole for name, (whole, _) in slices.items()}
    bundle = Source(str(tmp_path / "x"))
    assert bundle.entries.keys() == expected.keys()
    assert all(same(bundle.whole(name), np.asarray(value)) for name, value in expected.items())


def test_autodiff_run_passes_over_the_installed_tensorflow():
    script = "import tensorflow.compat.v1 as tf, tensorflow.python.ops.rnn; print(tf.__name__)"
    command = [sys.executable, "-m", "autodiff", "run", "-"]
    assert subprocess.check_output(command, input=script, text=True) == "autodiff\n"
