"""The file format, and files that break it."""

import json
import struct
import tracemalloc
from pathlib import Path

import google_crc32c
import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given, settings
from hypothesis import strategies as st

import autodiff as tf
from autodiff.checkpoints.formats import header
from autodiff.checkpoints.sources import Source
from tests.saveables import EVERY_DTYPE, Notes, table, variable

VERSION_1 = Path(__file__).with_name("version-1") / "values.safetensors"
DataLossError = tf.errors.DataLossError
ROWS = np.arange(10, dtype=np.float32).reshape(5, 2)


def version_1_objects(parts):
    """The file has these, with two parts, and a random op of seed 5 that had drawn twice."""
    values = {name: tf.Variable(value, name=name) for name, value in EVERY_DTYPE.items()}
    rows = tf.get_variable("rows", [5, 2], partitioner=tf.fixed_size_partitioner(parts))
    return tf.train.Checkpoint(notes=Notes(), rows=rows, values=values)


def read_all(prefix):
    with Source(prefix) as source:
        return {name: source.whole(name) for name in source.entries}


def split(data):
    (length,) = struct.unpack_from("<Q", data)
    return data[8 : 8 + length], data[8 + length :]


def test_version_1_opens(sess):
    checkpoint = version_1_objects(parts=3)
    checkpoint.restore(VERSION_1.with_suffix("")).assert_consumed().run_restore_ops()
    np.testing.assert_equal(sess.run(checkpoint.values), EVERY_DTYPE)
    np.testing.assert_equal(tf.identity(checkpoint.rows).eval(), ROWS)
    assert (checkpoint.notes.value, checkpoint.save_counter.eval()) == ({"epoch": 3}, 1)
    with Source(str(VERSION_1.with_suffix(""))) as source:
        assert source.counters == {"RandomKey": ((0, 1, 5), 2)}


def test_a_file_is_safetensors_with_the_documented_checksums(sess, prefix):
    tf.train.Saver(
        [variable(value, name) for name, value in EVERY_DTYPE.items()] + [table(2, ROWS)]
    ).save(sess, prefix)
    stored = safetensors.numpy.load_file(prefix + ".safetensors")
    data = Path(prefix + ".safetensors").read_bytes()
    text, _ = split(data)
    metadata = json.loads(text)["__metadata__"]
    assert int(data[42:50], 16) == google_crc32c.value(data[:42] + data[50 : 8 + len(text)])
    for tensor in json.loads(metadata["tensors"]).values():
        for piece in tensor["pieces"]:
            assert piece["crc32c"] == google_crc32c.value(stored[piece["key"]].tobytes())
    assert stored["text"].tobytes() == struct.pack("<4Q", 0, 2, 3, 3) + b"".join(
        EVERY_DTYPE["text"].flat
    )
    parts = {"table[0:3,0:2]": ROWS[:3], "table[3:5,0:2]": ROWS[3:]}
    np.testing.assert_equal(stored, EVERY_DTYPE | parts | {"text": stored["text"]})


def test_names_cannot_clash_with_the_formats_own(sess, prefix):
    names = ["__metadata__", "__metadata__'", "table[0:3,0:2]", "", 'é"\n']
    saved = {name: variable(index) for index, name in enumerate(names)}
    tf.train.Saver(saved | {"table": table(2, ROWS)}).save(sess, prefix)
    np.testing.assert_equal(
        read_all(prefix), {name: names.index(name) for name in names} | {"table": ROWS}
    )


@pytest.mark.parametrize("stride", [23, pytest.param(1, marks=pytest.mark.full)])
def test_any_flipped_bit_or_cut_is_data_loss(sess, prefix, stride):
    tf.random_normal([], seed=1)
    wanted = variable([1.0, 2.0], "v")
    tf.train.Saver([wanted, variable(["a", "bc"], "unwanted")]).save(sess, prefix)
    path, saver = Path(prefix + ".safetensors"), tf.train.Saver([wanted])
    data = path.read_bytes()
    number = int.from_bytes(data, "little")
    flips = [
        (number ^ 1 << bit).to_bytes(len(data), "little") for bit in range(0, 8 * len(data), stride)
    ]
    for damaged in [*flips, *(data[:size] for size in range(0, len(data), stride)), data + b"\0"]:
        path.write_bytes(damaged)
        with pytest.raises(DataLossError, match=r"model\.safetensors"):
            saver.restore(sess, prefix)


def test_a_newer_version_is_refused(prefix):
    text, data = split(VERSION_1.read_bytes())
    newer = text.replace(b'"version":"1"', b'"version":"3"')
    Path(prefix + ".safetensors").write_bytes(header.sealed(newer) + data)
    with pytest.raises(tf.errors.UnimplementedError, match=r"version 3 .* up to version 2"):
        tf.train.list_variables(prefix)


def test_a_header_over_the_limit_is_neither_written_nor_read(sess, prefix, monkeypatch):
    saver = tf.train.Saver([variable(1)])
    saver.save(sess, prefix)
    monkeypatch.setattr(header, "MOST_HEADER_BYTES", 100)
    with pytest.raises(ValueError, match="limit is 100"):
        saver.save(sess, prefix)
    with pytest.raises(DataLossError, match="above 100"):
        saver.restore(sess, prefix)


def places(tree):
    """Each container within some JSON, with each of its keys."""
    items = (
        tree.items()
        if isinstance(tree, dict)
        else enumerate(tree)
        if isinstance(tree, list)
        else ()
    )
    return [place for key, item in items for place in [(tree, key), *places(item)]]


def test_a_wrong_header_with_a_right_checksum_gives_values_or_a_clear_error(prefix):
    text, data = split(VERSION_1.read_bytes())
    numbers = st.integers(-1, 9) | st.sampled_from([2**31, 2**58, 2**64])
    values = (
        numbers
        | st.lists(numbers, max_size=3)
        | st.sampled_from([None, 1.0, "string", "bool", {}, [1] * 70])
    )

    @settings(max_examples=100, derandomize=True, deadline=None, database=None)
    @given(st.integers(0, 10_000), values)
    def check(index, value):
        container = json.loads(text)
        metadata = container.pop("__metadata__")
        inner = {key: json.loads(metadata[key]) for key in ("tensors", "random")}
        choices = places(container) + places(inner)
        parent, key = choices[index % len(choices)]
        parent[key] = value
        metadata |= {key: json.dumps(item) for key, item in inner.items()}
        changed = json.dumps({"__metadata__": metadata} | container, separators=(",", ":"))
        Path(prefix + ".safetensors").write_bytes(header.sealed(changed.encode()) + data)
        try:
            assert sum(array.size for array in read_all(prefix).values()) < len(data)
        except (DataLossError, tf.errors.NotFoundError) as error:
            assert "model" in error.message

    check()


@pytest.mark.parametrize(("saved_parts", "parts"), [(0, 0), (4, 0), (0, 7), (4, 7)])
def test_a_save_copies_nothing_and_a_restore_once(sess, prefix, saved_parts, parts):
    def rows(name, parts):
        partitioner = tf.fixed_size_partitioner(parts) if parts else None
        return tf.get_variable(
            name, [4000, 1000], None, tf.ones_initializer(), partitioner=partitioner
        )

    saved = rows("saved", saved_parts)
    saved.initializer.run()
    first, second = (tf.train.Checkpoint(rows=x) for x in (saved, rows("other", parts)))
    tracemalloc.start()
    try:
        first.write(prefix)
        _, saving = tracemalloc.get_traced_memory()
        second.read(prefix).run_restore_ops()
        _, restoring = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert saving < 0.1 * 16e6
    assert 16e6 < restoring < 1.2 * 16e6


def test_a_git_lfs_pointer_is_named_as_such(prefix):
    Path(prefix + ".safetensors").write_text("version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(DataLossError, match="git lfs pull"):
        tf.train.list_variables(prefix)


def test_a_reader_outlasts_a_change_of_folder_but_not_another_save(sess, tmp_path, monkeypatch):
    v, saver = variable(1, "v"), tf.train.Saver()
    monkeypatch.chdir(tmp_path)
    reader = tf.train.NewCheckpointReader(saver.save(sess, "model"))
    monkeypatch.chdir(tmp_path.parent)
    assert reader.get_tensor("v") == 1
    v.load(2)
    saver.save(sess, tmp_path / "model")
    with pytest.raises(tf.errors.FailedPreconditionError, match="saved again"):
        reader.get_tensor("v")


def test_metadata_that_is_not_known_is_passed_over(prefix):
    text, data = split(VERSION_1.read_bytes())
    longer = text.replace(b'"version":"1"', b'"version":"1","later":"x"')
    Path(prefix + ".safetensors").write_bytes(header.sealed(longer) + data)
    assert tf.train.load_variable(prefix, "values/uint8/.ATTRIBUTES/VARIABLE_VALUE") == 255
