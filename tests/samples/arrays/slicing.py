from tests.samples import Sample, numbers

X = numbers(3, 4)

SAMPLES = [
    Sample("slice", lambda tf, x: tf.slice(x, [1, 1], [-1, 2]), lambda x: x[1:, 1:3], X),
    Sample("slice-empty", lambda tf, x: tf.slice(x, [3, 0], [0, 4]), lambda x: x[3:], X),
    Sample(
        "slice-fed-begin",
        lambda tf, x, i: tf.slice(x, [i, 0], [2, 4]),
        lambda x, i: x[i : i + 2],
        X,
        1,
    ),
    Sample("unstack", lambda tf, x: tf.unstack(x, 4, -1), lambda x: list(x.T), X),
    Sample("unstack-one-used", lambda tf, x: tf.unstack(x, 3)[1], lambda x: x[1], X),
]
