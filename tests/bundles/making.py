"""Makes the samples with real TensorFlow: `python -m tests.bundles.making`. Needs `cramjam` too."""

import gzip
import shutil
import tempfile
from pathlib import Path

import tensorflow.compat.v1 as tf

from tests.bundles import COMPLEX, LACKING, MANY, OBJECTS, PLAIN, SAMPLES, SLICED, forging, same


def whole(tensors):
    return [(name, "", value) for name, value in tensors.items()]


def sliced(tensors):
    rows = []
    for name, (value, slices) in tensors.items():
        for extents in slices:
            text = ":".join("{},{}".format(*extent) if extent else "-" for extent in extents)
            region = tuple(slice(e[0], sum(e)) if e else slice(None) for e in extents)
            rows.append((name, " ".join([*map(str, value.shape), text]), value[region]))
    return rows


def save(prefix, *shards):
    """Save each list of (name, slice, value) as one shard."""
    with tempfile.TemporaryDirectory() as scratch, tf.Graph().as_default(), tf.Session() as session:
        parts = [f"{scratch}/{k}" for k in range(len(shards))]
        for part, rows in zip(parts, shards, strict=True):
            names, slices, values = zip(*rows, strict=True)
            tensors = [tf.constant(v, tf.string if v.dtype == object else None) for v in values]
            session.run(
                tf.raw_ops.SaveV2(
                    prefix=part, tensor_names=names, shape_and_slices=slices, tensors=tensors
                )
            )
        session.run(
            tf.raw_ops.MergeV2Checkpoints(checkpoint_prefixes=parts, destination_prefix=str(prefix))
        )


def save_objects(prefix):
    kernel, _, step = OBJECTS.values()
    with tf.Graph().as_default(), tf.Session() as session:
        layer = tf.train.Checkpoint(kernel=tf.Variable(kernel, name="dense/kernel"))
        optimizer = tf.train.MomentumOptimizer(0.1, 0.9)
        optimizer.minimize(tf.reduce_sum(layer.kernel))
        root = tf.train.Checkpoint(layer=layer, optimizer=optimizer, steps=[tf.Variable(step)])
        session.run(tf.global_variables_initializer())
        root.write(str(prefix))


def save_compressed(prefix, source):
    """Today's TensorFlow reads Snappy blocks but writes none, so it can only confirm this one."""
    import cramjam

    pairs = list(forging.pairs_in(Path(f"{source}.index").read_bytes()).items())
    groups = [pairs[k : k + 8] for k in range(0, len(pairs), 8)]
    blocks = [bytes(cramjam.snappy.compress_raw(forging.block(group))) for group in groups]
    index = forging.table_of_blocks(blocks, [group[-1][0] for group in groups], compression=1)
    Path(f"{prefix}.index").write_bytes(index)
    (SAMPLES / "block.snappy").write_bytes(blocks[0])  # For the fuzzers.
    shutil.copy(f"{source}.data-00000-of-00001", f"{prefix}.data-00000-of-00001")
    reader = tf.train.load_checkpoint(str(prefix))
    assert all(same(reader.get_tensor(name), PLAIN[name]) for name in ["float16", "text/matrix"])


def save_version_1(prefix):
    with tf.Graph().as_default(), tf.Session() as session:
        session.run(tf.Variable([1.0, 2.0], name="v").initializer)
        saver = tf.train.Saver(write_version=1)
        saver.save(session, str(prefix), write_meta_graph=False, write_state=False)


def main():
    save_version_1(SAMPLES / "version-1")
    save(SAMPLES / "plain", whole(PLAIN | LACKING))
    save(SAMPLES / "complex", whole(COMPLEX))
    rows = sliced(SLICED)
    save(SAMPLES / "sliced", rows[0::3], rows[1::3], rows[2::3])
    save_objects(SAMPLES / "objects")
    save_compressed(SAMPLES / "compressed", SAMPLES / "plain")
    save(SAMPLES / "many", whole(MANY))
    index = SAMPLES / "many.index"
    (SAMPLES / "many.index.gz").write_bytes(gzip.compress(index.read_bytes(), mtime=0))
    index.unlink()


if __name__ == "__main__":
    main()
