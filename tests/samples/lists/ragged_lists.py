import numpy as np

from tests.samples import Sample, numbers


def reordered(tf, x, lengths):
    blocks = tf.TensorArray(x.dtype, 2, infer_shape=False).split(x, lengths)
    swapped = tf.TensorArray(x.dtype, 2, infer_shape=False)
    return swapped.write(0, tf.sin(blocks.read(1))).write(1, blocks.read(0)).concat()


def reference(x, lengths):
    return np.concatenate([np.sin(x[lengths[0] :]), x[: lengths[0]]])


X = numbers(4, 2)

SAMPLES = [
    Sample(
        "equal-blocks", lambda tf, x: reordered(tf, x, [2, 2]), lambda x: reference(x, [2, 2]), X
    ),
    Sample("unequal-blocks", reordered, reference, X, [1, 3]),
    Sample("an-empty-block", reordered, reference, X, [4, 0]),
    Sample(
        "one-block-used",
        lambda tf, x: tf.TensorArray(x.dtype, 2).split(x, [2, 2]).read(0),
        lambda x: x[:2],
        X,
    ),
]
