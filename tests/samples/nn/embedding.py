import numpy as np

from tests.samples import Sample, numbers

SHARDS = numbers(2, 2), numbers(2, 2, seed=1), numbers(1, 2)
IDS = [[4, 0, 2], [3, 3, 1]]


def clipped(rows):
    return rows * 1.5 / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), 1.5)


def sharded(strategy, reference, ids=IDS, label=""):
    return Sample(
        f"embedding_lookup-{strategy}{label}",
        lambda tf, ids, *shards: tf.nn.embedding_lookup(list(shards), ids, strategy),
        reference,
        ids,
        *SHARDS,
    )


def in_turn(ids, a, b, c):
    return np.stack([a[0], b[0], c[0], a[1], b[1]])[ids]


SAMPLES = [
    Sample(
        "embedding_lookup",
        lambda tf, table, ids: tf.nn.embedding_lookup(table, ids),
        lambda table, ids: table[ids],
        numbers(5, 2),
        IDS,
    ),
    Sample(
        "embedding_lookup-max_norm",
        lambda tf, table, ids: tf.nn.embedding_lookup(table, ids, max_norm=1.5),
        lambda table, ids: clipped(table[ids]),
        np.array([[0.0, 0.0], [3.0, -1.0], [0.5, 1.0]]),
        [[0, 1], [2, 1]],
    ),
    sharded("mod", in_turn),
    sharded("mod", in_turn, np.zeros(0, np.int64), "-no-ids"),
    sharded("div", lambda ids, *shards: np.concatenate(shards)[ids]),
    sharded("div", lambda ids, *shards: np.concatenate(shards)[ids], 3, "-scalar"),
]


def bags(combiner, divisor):
    places = [[0, 0], [0, 1], [2, 1]]

    def build(tf, table, weights):
        ids, weights = (tf.SparseTensor(places, values, [3, 2]) for values in ([3, 1, 3], weights))
        return tf.nn.embedding_lookup_sparse(table, ids, weights, combiner=combiner)

    def reference(table, w):
        first = (w[0] * table[3] + w[1] * table[1]) / divisor(w[:2])
        return np.stack([first, 0 * first, w[2] * table[3] / divisor(w[2:])])

    weights = numbers(3, low=0.5)
    return Sample(
        f"embedding_lookup_sparse-{combiner}",
        build,
        reference,
        numbers(4, 2),
        weights,
    )


SAMPLES += [bags("sum", lambda w: 1), bags(None, np.sum), bags("sqrtn", np.linalg.norm)]
