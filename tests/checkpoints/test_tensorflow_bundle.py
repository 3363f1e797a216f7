import gzip
import shutil

import numpy as np
import pytest

import autodiff as tf
from autodiff.checkpoints.formats.object_graph import OBJECT_GRAPH_KEY, parse_object_graph
from autodiff.checkpoints.formats.tensorflow_bundle import Extent, slice_key
from autodiff.checkpoints.formats.wire import Message, masked_crc32c
from autodiff.checkpoints.sources import Source
from tests.bundles import COMPLEX, LACKING, MANY, OBJECTS, PLAIN, SAMPLES, SLICED, forging, same
from tests.bundles.forging import field, varint

DataLossError = tf.errors.DataLossError


@pytest.fixture
def samples(tmp_path):
    return shutil.copytree(SAMPLES, tmp_path / "é b")


def read_all(prefix):
    bundle = Source(str(prefix))
    return {name: bundle.whole(name) for name, entry in bundle.entries.items() if entry.dtype}


def assert_holds(prefix, expected):
    found = read_all(prefix)
    found.pop(OBJECT_GRAPH_KEY, None)
    assert found.keys() == expected.keys()
    assert [name for name in found if not same(found[name], expected[name])] == []


@pytest.mark.parametrize(
    ("sample", "expected"),
    [
        ("plain", PLAIN),
        ("compressed", PLAIN),
        ("complex", COMPLEX),
        ("objects", OBJECTS),
        ("sliced", {name: whole for name, (whole, _) in SLICED.items()}),
    ],
)
def test_it_reads_what_tensorflow_wrote(samples, sample, expected):
    assert_holds(samples / sample, expected)


def test_it_reads_an_index_of_many_blocks(samples):
    index = gzip.decompress((samples / "many.index.gz").read_bytes())
    assert len(index) > 2 * 256 * 1024
    (samples / "many.index").write_bytes(index)
    assert_holds(samples / "many", MANY)


def test_entries_need_only_the_index(samples):
    (samples / "sliced.data-00001-of-00003").unlink()
    bundle = Source(str(samples / "sliced"))
    assert (bundle.entries["rows"].dtype, bundle.entries["rows"].shape) == (tf.float32, (7, 2))
    with pytest.raises(tf.errors.NotFoundError, match="data-00001-of-00003"):
        bundle.whole("rows")


def test_what_is_missing_is_named():
    with pytest.raises(tf.errors.NotFoundError, match=r"absent\.index"):
        Source(str(SAMPLES / "absent"))
    with pytest.raises(tf.errors.NotFoundError, match="Key absent"):
        Source(str(SAMPLES / "plain")).whole("absent")


@pytest.mark.parametrize("name", LACKING)
def test_a_dtype_that_we_lack_fails_only_when_it_is_read(name):
    bundle = Source(str(SAMPLES / "plain"))
    assert bundle.entries[name].shape == (2,)
    with pytest.raises(tf.errors.UnimplementedError, match=f"dtype {name}"):
        bundle.whole(name)


def test_the_object_graph_has_children_attributes_and_slots():
    nodes = parse_object_graph(Source(str(SAMPLES / "objects")).whole(OBJECT_GRAPH_KEY).item())

    def child(parent, name):
        return next(c.node_id for c in nodes[parent].children if c.local_name == name)

    kernel_key, slot_key, _ = OBJECTS
    kernel = child(child(0, "layer"), "kernel")
    assert nodes[kernel].attributes == (("VARIABLE_VALUE", "dense/kernel", kernel_key),)
    (slot,) = nodes[child(0, "optimizer")].slot_variables
    assert (slot.original_variable_node_id, slot.slot_name) == (kernel, "momentum")
    assert nodes[slot.slot_variable_node_id].attributes[0].checkpoint_key == slot_key


@pytest.mark.parametrize("data", [b"", field(1, field(1, field(1, 1))), field(1, 5)])
def test_an_unsound_object_graph_is_refused(data):
    with pytest.raises(DataLossError, match="graph of objects"):
        parse_object_graph(data)


@pytest.mark.parametrize("suffix", ["index", "data-00000-of-00001"])
@pytest.mark.parametrize("bits", [[7], pytest.param(range(8), marks=pytest.mark.full)])
def test_every_flipped_bit_and_every_truncation_is_found(samples, suffix, bits):
    path = samples / f"objects.{suffix}"
    sound = path.read_bytes()
    for k, byte in enumerate(sound):
        flipped = [sound[:k] + bytes([byte ^ 1 << bit]) + sound[k + 1 :] for bit in bits]
        for damaged in [sound[:k], *flipped]:
            path.write_bytes(damaged)
            with pytest.raises(DataLossError, match="objects"):
                read_all(samples / "objects")


def entry(shape, data=b"", dtype=4, slices=(), size=None):
    dimensions = b"".join(field(2, field(1, length)) for length in shape)
    stated = field(5, len(data) if size is None else size)
    stated += varint(8 * 6 + 5) + masked_crc32c(data).to_bytes(4, "little")
    parts = [field(7, field(1, field(1, start) + field(2, length))) for start, length in slices]
    return field(1, dtype) + field(2, dimensions) + stated + b"".join(parts)


def forged(folder, entries, data, header=b""):
    (folder / "x.index").write_bytes(forging.table({b"": field(1, 1) + header, **entries}))
    (folder / "x.data-00000-of-00001").write_bytes(data)
    return folder / "x"


def test_it_reads_a_big_endian_checkpoint(tmp_path):
    prefix = forged(tmp_path, {b"v": entry([1], b"\1\2", dtype=5)}, b"\1\2", header=field(2, 1))
    assert_holds(prefix, {"v": np.array([258], np.int16)})


@pytest.mark.parametrize(
    ("stored", "cause"),
    [
        (entry([2**40], size=2**40), "cut short"),
        (entry([2**40], b"ab"), "2 bytes cannot be"),
        (entry([2**40], b"ab", dtype=7), "2 bytes cannot be"),
        (entry([0, 2**62, 2**62]), "impossible shape"),
        (entry([1] * 65), "impossible shape"),
        (entry([2**64 - 1]), "negative"),
        (entry([2], b"ab") + field(3, 1), "does not count"),
    ],
)
def test_sizes_are_not_trusted_even_under_a_sound_checksum(tmp_path, stored, cause):
    with pytest.raises(DataLossError, match=cause):
        read_all(forged(tmp_path, {b"v": stored}, b"ab"))


@pytest.mark.parametrize(
    ("length", "slices", "cause"),
    [
        (4, [(0, 2), (1, 2)], "overlap"),
        (3, [(0, 2), (2, 2)], "outside"),
        (3, [(0, 2), (2, 1)], "does not fit"),
        (6, [(0, 2), (2, 2), (4, 2)], "cut short"),
    ],
)
def test_slices_must_fit_their_whole(tmp_path, length, slices, cause):
    parts = {slice_key("v", (Extent(*extent),)): entry([2], b"ab") for extent in slices}
    with pytest.raises(DataLossError, match=cause):
        read_all(forged(tmp_path, {b"v": entry([length], slices=slices), **parts}, b"abcd"))


def test_a_tensor_of_which_only_some_slices_were_saved_gives_those(tmp_path, sess):
    stored = {b"v": entry([4], slices=[(1, 2)]), slice_key("v", (Extent(1, 2),)): entry([2], b"ab")}
    prefix, part = forged(tmp_path, stored, b"ab"), tf.Variable(np.uint8([0]))
    part._set_save_slice_info(tf.Variable.SaveSliceInfo("v", [4], [2], [1]))
    tf.train.Saver().restore(sess, prefix)
    assert part.eval().tobytes() == b"b"
    with pytest.raises(tf.errors.NotFoundError, match=r"only the slices \['\[1:3\]'\]"):
        tf.train.load_variable(prefix, "v")


def test_keys_that_would_swell_in_memory_are_refused(tmp_path):
    first = b"\0" + varint(9000) + b"\0" + b"k" * 9000
    borrowing = b"".join(varint(9000 + k) + b"\1\0k" for k in range(2000))
    (tmp_path / "x.index").write_bytes(forging.table_of_blocks([first + borrowing + bytes(4)]))
    with pytest.raises(DataLossError, match="impossible length"):
        Source(str(tmp_path / "x"))


@pytest.mark.parametrize("bits", [0x7F800001, 0xFFC00000, 0])
def test_a_checksum_may_have_any_bits_even_those_of_a_signalling_nan(bits):
    assert Message(varint(8 + 5) + bits.to_bytes(4, "little")).fixed32(1) == bits
