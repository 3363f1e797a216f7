import numpy as np

from tests.samples import Sample

LINES = [" a b  c", "", "d,e"]


def pieces(name, split, x, rows, **options):
    """`rows` has the pieces of each string, in row-major order."""
    places = zip(np.ndindex(np.shape(x) or (1,)), rows, strict=True)
    indices = [(*place, k) for place, row in places for k in range(len(row))]
    shape = np.int64([*(np.shape(x) or (1,)), max(map(len, rows), default=0)])
    values = np.array([piece for row in rows for piece in row], "S")

    def build(tf, x):
        sparse = split(tf, x)
        return sparse.indices, sparse.values, sparse.dense_shape

    results = [np.int64(indices).reshape(-1, len(shape)), values, shape]
    return Sample(name, build, lambda x: results, x, native=False, **options)


# TensorFlow takes an input of unknown rank for a vector, so only one row of `split` goes without.
SAMPLES = [
    pieces("string_split", lambda tf, x: tf.string_split(x), LINES, [["a", "b", "c"], [], ["d,e"]]),
    pieces(
        "string_split-any-delimiter",
        lambda tf, x: tf.string_split(x, delimiter=", ", skip_empty=False),
        LINES,
        [["", "a", "b", "", "c"], [], ["d", "e"]],
    ),
    pieces("string_split-bytes", lambda tf, x: tf.string_split(x, ""), ["ab"], [["a", "b"]]),
    pieces("string_split-none", lambda tf, x: tf.string_split(x), np.empty(0, object), []),
    pieces(
        "split", lambda tf, x: tf.strings.split(x), LINES, [s.split() for s in LINES], needs="rank"
    ),
    pieces(
        "split-separator",
        lambda tf, x: tf.strings.split(x, " ", 2),
        LINES,
        [s.split(" ", 2) for s in LINES],
        needs="rank",
    ),
    pieces(
        "split-whitespace-once",
        lambda tf, x: tf.strings.split(x, maxsplit=1),
        LINES,
        [s.split(None, 1) for s in LINES],
        tensorflow="It adds an empty piece to a string that has no whitespace.",
    ),
    pieces("split-scalar", lambda tf, x: tf.strings.split(x), "a b", [["a", "b"]], needs="rank"),
    pieces(
        "split-matrix",
        lambda tf, x: tf.strings.split(x),
        [["a b"], ["c"]],
        [["a", "b"], ["c"]],
        needs="rank",
    ),
]
