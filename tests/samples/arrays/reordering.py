import numpy as np

from tests.samples import Sample, numbers

X = numbers(2, 3, 4)


def reversed_sequences(x, lengths, time, batch):
    result = x.copy()
    for sequence, n in zip(np.moveaxis(result, (batch, time), (0, 1)), lengths, strict=True):
        sequence[:n] = sequence[:n][::-1].copy()
    return result


def reverse_sequence(lengths, time, batch, **options):
    return Sample(
        f"reverse_sequence-{time}-{batch}",
        lambda tf, x, n: tf.reverse_sequence(x, n, seq_dim=time, batch_dim=batch),
        lambda x, n: reversed_sequences(x, n, time, batch),
        X,
        lengths,
        **options,
    )


SAMPLES = [
    Sample("reverse", lambda tf, x: tf.reverse(x, [-1, 0]), lambda x: x[::-1, :, ::-1], X),
    Sample("reverse-scalar", lambda tf, x: tf.reverse(x, []), lambda x: x, 0.5),
    Sample("reverse-fed", lambda tf, x, k: tf.reverse(x, k), np.flip, X, [1], native=False),
    Sample("roll", lambda tf, x, n: tf.roll(x, n, -1), lambda x, n: np.roll(x, n, -1), X, -7),
    Sample(
        "roll-one-axis-twice",
        lambda tf, x: tf.roll(x, [1, 9, 1], [1, 2, -2]),
        lambda x: np.roll(x, (2, 1), (1, 2)),
        X,
    ),
    Sample("roll-empty", lambda tf, x: tf.roll(x, 1, 0), lambda x: x, numbers(0, 2)),
    Sample("roll-fed-axis", lambda tf, *xs: tf.roll(*xs), np.roll, X, [1], [1], native=False),
    reverse_sequence([3, 0], 1, 0),
    reverse_sequence(np.array([2, 1, 2, 0]), 0, 2),
    reverse_sequence([4, 2, 3], -1, -2, tensorflow="It takes no negative axes."),
    Sample(
        "invert_permutation",
        lambda tf, p: tf.invert_permutation(p),
        lambda p: np.int32(np.argsort(p)),
        [2, 0, 3, 1],
    ),
    Sample(
        "invert_permutation-int64",
        lambda tf, p: tf.invert_permutation(p),
        np.argsort,
        np.array([1, 2, 0]),
    ),
]
