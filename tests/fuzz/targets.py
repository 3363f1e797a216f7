"""What the fuzzers damage. A target reads its bytes in full, and may raise only a clear error."""

import contextlib
import shutil
from collections.abc import Callable
from typing import NamedTuple

import autodiff as tf
from autodiff.checkpoints.formats import header
from autodiff.checkpoints.formats.object_graph import OBJECT_GRAPH_KEY, parse_object_graph
from autodiff.checkpoints.sources import Source
from tests.bundles import PLAIN, SAMPLES, forging

# With its checksums repaired, an index can soundly name another file, or a dtype that we lack.
CLEAR = (tf.errors.DataLossError, tf.errors.NotFoundError, tf.errors.UnimplementedError)


class Target(NamedTuple):
    name: str
    sound: bytes
    read: Callable[[bytes], None]


def read_bundle(prefix):
    bundle = Source(str(prefix))
    for name, entry in bundle.entries.items():
        with contextlib.suppress(*CLEAR):
            assert bundle.whole(name).shape == entry.shape


def bundle_targets(folder):
    def target(name, sample, suffix, sound=None, wrap=bytes):
        home = folder / name
        home.mkdir()
        for file in SAMPLES.glob(f"{sample}.*"):
            shutil.copyfile(file, home / file.name)
        path = home / f"{sample}.{suffix}"

        def read(data):
            path.write_bytes(wrap(data))
            read_bundle(home / sample)

        return Target(name, sound or path.read_bytes(), read)

    def repaired(sample):
        block = forging.block(forging.pairs_in((SAMPLES / f"{sample}.index").read_bytes()).items())
        return target(f"{sample} block", sample, "index", block, lambda b: sealed(b, 0))

    def sealed(block, compression):
        return forging.table_of_blocks([block], compression=compression)

    snappy = (SAMPLES / "block.snappy").read_bytes()
    graph = Source(str(SAMPLES / "objects")).whole(OBJECT_GRAPH_KEY).item()
    return [
        target("index", "sliced", "index"),
        target("data", "plain", "data-00000-of-00001"),
        repaired("plain"),
        repaired("sliced"),
        target("snappy block", "compressed", "index", snappy, lambda b: sealed(b, 1)),
        Target("object graph", graph, parse_object_graph),
    ]


def save_ours(prefix):
    with tf.Graph().as_default(), tf.Session(backend="numpy") as session:
        tf.get_variable("table", [5, 2], partitioner=tf.fixed_size_partitioner(2))
        for name in ["bool", "scalar", "empty", "float16", "text/matrix"]:
            tf.Variable(PLAIN[name], name=name)
        session.run(tf.global_variables_initializer())
        session.run(tf.random_uniform([], seed=1))
        tf.train.Saver().save(session, prefix)


def our_targets(folder):
    save_ours(folder / "ours")
    path, state = folder / "ours.safetensors", folder / "checkpoint"
    sound = path.read_bytes()
    end = 8 + int.from_bytes(sound[:8], "little")

    def read(data):
        path.write_bytes(data)
        reader = tf.train.load_checkpoint(folder / "ours")
        for name, shape in reader.get_variable_to_shape_map().items():
            with contextlib.suppress(*CLEAR):
                value = reader.get_tensor(name)
                assert list(getattr(value, "shape", ())) == shape

    def read_state(data):
        state.write_bytes(data)
        tf.train.get_checkpoint_state(folder)

    return [
        Target("our file", sound, read),
        Target("our header", sound[8:end], lambda text: read(header.sealed(text) + sound[end:])),
        Target("state file", state.read_bytes(), read_state),
    ]


def all_targets(folder):
    return bundle_targets(folder) + our_targets(folder)


def attempt(target, data):
    with contextlib.suppress(*CLEAR):
        target.read(data)
