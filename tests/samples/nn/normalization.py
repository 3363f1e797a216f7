import numpy as np

from tests.samples import Sample, numbers, positive


def l2_normalize(label, x, axis, epsilon=1e-12):
    return Sample(
        f"l2_normalize{label}",
        lambda tf, x: tf.nn.l2_normalize(x, dim=axis, epsilon=epsilon),
        lambda x: x / np.sqrt(np.maximum(np.sum(abs(x) ** 2, axis, keepdims=True), epsilon)),
        x,
    )


def lrn(x):
    channels = np.arange(x.shape[3])
    is_near = np.abs(channels - channels[:, None]) <= 1
    return x / (2 + 0.5 * (x * x) @ is_near) ** 0.75


SAMPLES = [
    l2_normalize("", numbers(2, 3), 1),
    l2_normalize("-ties-and-zeros", np.array([[1.0, -1.0], [0.0, 1.0]]), None),
    l2_normalize("-below-epsilon", np.array([[0.0, 0.0], [0.1, 0.2], [0.4, 0.4]]), -1, 0.25),
    l2_normalize("-empty", numbers(2, 0), 1),
    Sample(
        "moments",
        lambda tf, x: tf.nn.moments(x, [0, 2]),
        lambda x: (x.mean((0, 2)), x.var((0, 2)).astype(x.dtype)),
        numbers(2, 2, 3),
    ),
    Sample(
        "moments-kept",
        lambda tf, x: tf.nn.moments(x, [-1], keep_dims=True),
        lambda x: (x.mean(-1, keepdims=True), x.var(-1, keepdims=True).astype(x.dtype)),
        numbers(2, 3),
    ),
    Sample(
        "batch_normalization",
        lambda tf, *inputs: tf.nn.batch_normalization(*inputs, 0.125),
        lambda x, mean, variance, offset, scale: (
            scale * (x - mean) / np.sqrt(variance + 0.125) + offset
        ),
        numbers(3, 2),
        numbers(2),
        positive(2),
        numbers(2, seed=1),
        numbers(2, seed=2),
    ),
    Sample(
        "lrn",
        lambda tf, x: tf.nn.lrn(x, 1, 2, 0.5, 0.75),
        lrn,
        numbers(1, 2, 1, 4),
        tensorflow="It takes no float64.",
    ),
    Sample(
        "lrn-float32",
        lambda tf, x: tf.nn.local_response_normalization(x, 1, 2, 0.5, 0.75),
        lambda x: np.float32(lrn(x)),
        np.float32(numbers(1, 2, 1, 4)),
    ),
]
