import numpy as np

from tests.samples import Sample

GRID = [["a", "bb", ""], ["é", "e", "f"]]
NOTHING = np.empty((2, 0), object)


def row(name, build, results, *arrays, **options):
    """A row whose results are written out."""
    return Sample(name, build, lambda *_: results, *arrays, native=False, **options)


def written(name, x, texts, **options):
    return row(f"as_string-{name}", lambda tf, x: tf.as_string(x, **options), np.array(texts), x)


def joined(name, texts, *arguments, x=GRID, **options):
    return row(
        f"reduce_join-{name}",
        lambda tf, x: tf.reduce_join(x, *arguments, **options),
        np.array(texts),
        x,
    )


def moved(name, build, reference, *arrays, **options):
    """An op of another family, on strings."""
    return Sample(f"on-strings-{name}", build, reference, GRID, *arrays, native=False, **options)


def through_a_loop(tf, x):
    rows = tf.TensorArray(tf.string, 2).unstack(x)

    def body(i, text, seen):
        text = tf.string_join([text, rows.read(i)[0]])
        return i + 1, text, seen.write(i, text)

    start = [0, tf.constant(">"), tf.TensorArray(tf.string, 2)]
    shapes = [tf.TensorShape([]), tf.TensorShape(None), tf.TensorShape(None)]
    return tf.while_loop(lambda i, *_: i < 2, body, start, shapes)[2].stack()


SAMPLES = [
    written("integers", [[1, -20]], [["1", "-20"]]),
    written("scalar", np.int64(2**40), "1099511627776"),
    written("floats", [1.5, np.nan, -np.inf], ["1.500000", "nan", "-inf"]),
    written("precision", [0.125, 2.0], ["0.1", "2.0"], precision=1),
    written(
        "scientific", [1.5e3], ["001.50e+03"], precision=2, scientific=True, width=10, fill="0"
    ),
    written("shortest", [1.5, 2.0**40], ["1.5", "1.09951e+12"], shortest=True),
    written("left", [1, -20], ["1   ", "-20 "], width=4, fill="-"),
    written("bool", [True, False], ["true", "false"]),
    written("text", ["a"], ["  a"], width=3),
    row(
        "string_join",
        lambda tf, *xs: tf.string_join(xs, "-"),
        np.array(["a-x-c", "b-x-d"]),
        ["a", "b"],
        "x",
        ["c", "d"],
    ),
    row("string_join-scalars", lambda tf, x: tf.strings.join([x, x]), "aa", "a"),
    row("string_join-empty", lambda tf, x: tf.string_join([x, "a"]), NOTHING, NOTHING),
    joined("all", "a-bb--é-e-f", separator="-"),
    joined("rows", ["abb", "éef"], -1),
    joined("columns", [["aé", "bbe", "f"]], 0, keep_dims=True),
    joined("in-turn", "aébbef", [0, 1]),
    joined("no-axes", GRID, []),
    joined("scalar", "a", x="a"),
    joined("empty", ["", ""], 1, x=NOTHING),
    row(
        "reduce_join-fed-axis",
        lambda tf, *xs: tf.reduce_join(*xs),
        np.array(["abb", "éef"]),
        GRID,
        1,
    ),
    row("length", lambda tf, x: tf.strings.length(x), np.int32([[1, 2, 0], [2, 1, 1]]), GRID),
    row("length-characters", lambda tf, x: tf.strings.length(x, unit="UTF8_CHAR"), 4, "café"),
    moved("equal", lambda tf, x: tf.equal(x, "bb"), lambda x: x == b"bb"),
    moved("not_equal", lambda tf, x: tf.not_equal(x[0, 0], x[1, 0]), lambda x: True),
    moved(
        "concat", lambda tf, x: tf.concat([x, [["x"], ["y"]]], 1), lambda x: np.c_[x, [b"x", b"y"]]
    ),
    moved("stack", lambda tf, x: tf.stack([x[0, 1], "z"]), lambda x: np.array(["bb", "z"])),
    moved("unstack", lambda tf, x: tf.unstack(x[0], 3), lambda x: ["a", "bb", ""]),
    moved("split", lambda tf, x: tf.split(x, [1, 2], 1), lambda x: np.split(x, [1], 1)),
    moved("gather", lambda tf, x: tf.gather(x, [2, 0], axis=1), lambda x: x[:, [2, 0]]),
    moved("gather-one", lambda tf, x: tf.gather(x[0], 1), lambda x: x[0, 1]),
    moved("slices", lambda tf, x: x[::-1, 1:], lambda x: x[::-1, 1:]),
    moved("slice", lambda tf, x: tf.slice(x, [0, 1], [1, 2]), lambda x: x[:1, 1:]),
    moved("tile", lambda tf, x: tf.tile(x, [2, 1]), lambda x: np.tile(x, [2, 1])),
    moved("transpose", lambda tf, x: tf.reshape(tf.transpose(x), [-1]), lambda x: x.T.ravel()),
    moved("fill", lambda tf, x: tf.fill([2], x[0, 1]), lambda x: np.array(["bb", "bb"])),
    moved("zeros_like", lambda tf, x: tf.zeros_like(x), lambda x: np.full((2, 3), "")),
    moved(
        "where",
        lambda tf, x: tf.where_v2(tf.equal(x, ""), "none", x),
        lambda x: np.where(x == b"", b"none", x),
    ),
    moved(
        "cond",
        lambda tf, x, k: tf.cond(tf.reshape(k > 0, []), lambda: x[0, 1], lambda: tf.constant("no")),
        lambda x, k: "bb",
        1,
    ),
    moved("loop", through_a_loop, lambda x: np.array([">a", ">aé"])),
]
