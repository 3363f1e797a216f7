"""The files in version-2/ are never written again: every release must open them.

Each holds a `Model` after its `load`.
"""

import json
from pathlib import Path

import google_crc32c
import numpy as np
import pytest
import safetensors

import autodiff as tf
from autodiff.checkpoints.formats import header
from tests.bundles import same
from tests.saveables import table, variable

FOLDER = Path(__file__).with_name("version-2")
VALUES = {
    "single": np.array([1 - 2j, complex(-0.0, np.inf), complex(np.nan, -0.0)], np.complex64),
    "double": np.array([[0.1 + 1e-300j], [-3j]]),
    "scalar": np.array(2 + 0.5j),
    "empty": np.zeros((0, 3), np.complex64),
    "real": np.array([1.5, -2.0], np.float32),
}
ROWS = np.arange(10).reshape(5, 2) * (1 - 2j)


class Model(tf.train.Trackable):
    def __init__(self, parts):
        self.values = {name: variable(np.zeros_like(x), name) for name, x in VALUES.items()}
        self.rows = table(parts, np.zeros_like(ROWS), "rows")

    def load(self):
        for name, value in VALUES.items():
            self.values[name].load(value)
        for part, value in zip(self.rows, np.array_split(ROWS, len(self.rows)), strict=True):
            part.load(value)
        return self

    def check(self):
        assert all(same(np.asarray(x.eval()), VALUES[name]) for name, x in self.values.items())
        np.testing.assert_equal(tf.identity(self.rows).eval(), ROWS)


def version_of(prefix):
    with safetensors.safe_open(f"{prefix}.safetensors", "numpy") as file:
        return file.metadata()["version"]


def test_what_a_saver_wrote_opens(sess):
    model = Model(parts=3)
    tf.train.Saver().restore(sess, FOLDER / "by-name")
    model.check()


def test_what_a_checkpoint_wrote_opens(sess):
    model = Model(parts=3)
    tf.train.Checkpoint(model=model).read(FOLDER / "by-object").assert_consumed().run_restore_ops()
    model.check()


def test_the_docs_are_enough_to_read_the_file():
    assert version_of(FOLDER / "by-name") == "2"
    with safetensors.safe_open(FOLDER / "by-name.safetensors", "numpy") as file:
        for name, tensor in json.loads(file.metadata()["tensors"]).items():
            whole = np.empty(tensor["shape"], tensor["dtype"])
            for piece in tensor["pieces"]:
                entry = file.get_tensor(piece["key"])
                assert piece["crc32c"] == google_crc32c.value(entry.tobytes())
                box = (*map(slice, piece["start"], np.add(piece["start"], piece["shape"])), ...)
                if whole.dtype.kind == "c":
                    whole.real[box], whole.imag[box] = entry[..., 0], entry[..., 1]
                else:
                    whole[box] = entry
            assert same(whole, ROWS if name == "rows" else VALUES[name])


def test_the_same_bytes_are_still_written(sess, prefix):
    Model(parts=2).load()
    tf.train.Saver().save(sess, prefix)
    assert (
        Path(f"{prefix}.safetensors").read_bytes() == (FOLDER / "by-name.safetensors").read_bytes()
    )


def test_a_file_without_complex_numbers_is_version_1(sess, prefix):
    tf.train.Saver([Model(parts=2).values["real"]]).save(sess, prefix)
    assert version_of(prefix) == "1"


def test_version_1_has_no_complex_numbers(prefix):
    data = (FOLDER / "by-name.safetensors").read_bytes()
    end = 8 + int.from_bytes(data[:8], "little")
    older = data[8:end].replace(b'"version":"2"', b'"version":"1"')
    Path(f"{prefix}.safetensors").write_bytes(header.sealed(older) + data[end:])
    with pytest.raises(tf.errors.DataLossError, match="version 1 of the format lacks"):
        tf.train.list_variables(prefix)


def test_a_real_variable_takes_no_complex_value(sess):
    real = variable(np.zeros((2, 1)), "double")
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"complex128 .* but float64"):
        tf.train.Saver([real]).restore(sess, FOLDER / "by-name")
    with pytest.raises(ValueError, match="complex128"):
        tf.train.init_from_checkpoint(str(FOLDER / "by-name"), {"double": real})
