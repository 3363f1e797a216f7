"""The files in version-1/ are never written again: every release must open them.

`by-name` and `by-object` hold a `Model` after its `train`. They are read by the library, and also
by a reader that follows docs/checkpoints.md and shares no code with the library.
"""

import json
import struct
from pathlib import Path

import google_crc32c
import numpy as np
import pytest
import safetensors

import autodiff as tf
from tests.saveables import EVERY_DTYPE, Gathering, Notes, Serializing, table

FOLDER = Path(__file__).with_name("version-1")
ROWS = np.arange(10, dtype=np.float32).reshape(5, 2)


class Model(tf.train.Trackable):
    def __init__(self, parts):
        self.values = {
            name: tf.Variable(np.full_like(x, b"" if name == "text" else 0), False, name=name)
            for name, x in EVERY_DTYPE.items()
        }
        self.rows = table(parts, 0 * ROWS, "rows")
        self.odd = {"a.b/c": tf.Variable(0.0, name="odd")}
        self.words = tf.lookup.experimental.DenseHashTable(
            tf.string, tf.float32, [0, 0], "", "$", initial_num_buckets=4, name="words"
        )
        self.counts = tf.lookup.ShardedHashTable(
            tf.int64, tf.int32, 0, -1, -2, num_shards=parts, name="counts"
        )
        self.notes, self.gathering, self.serializing = Notes(), Gathering(), Serializing()
        self.optimizer = tf.train.AdamOptimizer(0.0, beta1=0.5)
        self.step = self.optimizer.minimize(tf.reduce_sum(self.rows * ROWS), var_list=[*self.rows])

    def saver(self):
        objects = {name: getattr(self, name) for name in ("notes", "gathering", "serializing")}
        return tf.train.Saver(
            {**self.values, **objects, "rows": self.rows, "w": self.words, "c": self.counts}
        )

    def train(self, sess):
        sess.run(tf.global_variables_initializer())
        sess.run(
            [self.step, self.words.insert(["é"], [[1, 2]]), self.counts.insert([4, 5], [8, 9])]
        )
        for name, value in EVERY_DTYPE.items():
            self.values[name].load(value)
        for variable, value in zip(self.rows, np.array_split(ROWS, len(self.rows)), strict=True):
            variable.load(value)
        for variable in self.odd["a.b/c"], self.gathering.a, self.serializing.a:
            variable.load(7)
        self.notes.value = {"epoch": 3}

    def check(self, sess):
        np.testing.assert_equal(sess.run(self.values), EVERY_DTYPE)
        np.testing.assert_equal(tf.identity(self.rows).eval(), ROWS)
        assert self.words.lookup(["é", "e"]).eval().tolist() == [[1, 2], [0, 0]]
        assert self.counts.lookup([4, 5, 6]).eval().tolist() == [8, 9, 0]
        assert self.gathering.values() == self.serializing.values() == [7, [2, 3]]
        assert self.notes.value == {"epoch": 3}


def test_what_a_saver_wrote_opens(sess):
    model = Model(parts=3)
    model.saver().restore(sess, FOLDER / "by-name")
    model.check(sess)


def test_what_a_checkpoint_wrote_opens(sess):
    model = Model(parts=3)
    status = tf.train.Checkpoint(model=model).read(tf.train.latest_checkpoint(FOLDER))
    status.assert_consumed().run_restore_ops()
    model.check(sess)
    assert model.odd["a.b/c"].eval() == 7
    means = [model.optimizer.get_slot(part, "m").eval() for part in model.rows]
    np.testing.assert_equal(np.concatenate(means), ROWS / 2)


def as_documented(path):
    """Each tensor of a file, with every checksum verified."""
    data = Path(path).read_bytes()
    (length,) = struct.unpack_from("<Q", data)
    assert int(data[42:50], 16) == google_crc32c.value(data[:42] + data[50 : 8 + length])
    tensors = {}
    with safetensors.safe_open(path, "numpy") as file:
        assert (file.metadata()["format"], file.metadata()["version"]) == ("autodiff", "1")
        for name, tensor in json.loads(file.metadata()["tensors"]).items():
            is_text = tensor["dtype"] == "string"
            tensors[name] = np.empty(tensor["shape"], object if is_text else tensor["dtype"])
            for piece in tensor["pieces"]:
                value = file.get_tensor(piece["key"])
                assert piece["crc32c"] == google_crc32c.value(value.tobytes())
                box = map(slice, piece["start"], np.add(piece["start"], piece["shape"]))
                value = strings(value.tobytes(), piece["shape"]) if is_text else value
                tensors[name][(*box, ...)] = value
    return tensors


def strings(data, shape):
    count = int(np.prod(shape))
    ends = np.cumsum([8 * count, *struct.unpack_from(f"<{count}Q", data)])
    return np.array([data[ends[k] : ends[k + 1]] for k in range(count)], object).reshape(shape)


def test_the_docs_are_enough_to_read_the_files():
    named = as_documented(FOLDER / "by-name.safetensors")
    np.testing.assert_equal({name: named[name] for name in EVERY_DTYPE}, EVERY_DTYPE)
    assert sorted(zip(named["c-keys"].flat, named["c-values"].flat, strict=True)) == [
        (4, 8),
        (5, 9),
    ]
    keyed = as_documented(FOLDER / "by-object.safetensors")
    assert keyed["model/odd/a..b.Sc/.ATTRIBUTES/VARIABLE_VALUE"] == 7
    assert keyed["model/notes/.ATTRIBUTES/py_state"] == b'{"epoch": 3}'
    slot = keyed["model/rows/.OPTIMIZER_SLOT/model/optimizer/m/.ATTRIBUTES/VARIABLE_VALUE"]
    np.testing.assert_equal(slot, ROWS / 2)


@pytest.mark.parametrize("name", ["by-name", "by-object"])
def test_the_same_tensors_are_still_written(sess, prefix, name):
    model = Model(parts=2)
    model.train(sess)
    if name == "by-name":
        model.saver().save(sess, prefix)
    else:
        tf.train.Checkpoint(model=model).write(prefix)
    now, then = map(as_documented, [f"{prefix}.safetensors", FOLDER / f"{name}.safetensors"])
    # The graph of objects may list them in any order.
    np.testing.assert_equal(*({**x, "_CHECKPOINTABLE_OBJECT_GRAPH": None} for x in (now, then)))
