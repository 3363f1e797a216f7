import numpy as np

from tests.samples import Sample, numbers

COMPLEX = "It refuses complex numbers."
ROWS = np.array([[3.0, -4.0], [0.3, 0.1], [0.0, 0.0]])


def shrunk(x, norm, limit):
    return x * (limit / np.maximum(norm, limit))


def global_clip(tf, a, b, limit):
    clipped, norm = tf.clip_by_global_norm([a, None, b], limit)
    return [clipped[0], clipped[2], norm]


def global_reference(a, b, limit):
    norm = np.sqrt(np.sum(abs(a) ** 2) + np.sum(abs(b) ** 2))
    return [shrunk(a, norm, limit), shrunk(b, norm, limit), norm]


SAMPLES = [
    Sample(
        "clip_by_value",
        lambda tf, x, low, high: tf.clip_by_value(x, low, high),
        np.clip,
        ROWS,
        -1.0,
        [2.0, 0.05],
    ),
    Sample(
        "clip_by_value-integers",
        lambda tf, x: tf.clip_by_value(x, 0, 3),
        lambda x: np.clip(x, 0, 3),
        [-1, 2, 7],
    ),
    Sample(
        "clip_by_norm-rows",
        lambda tf, x, limit: tf.clip_by_norm(x, limit, axes=[1]),
        lambda x, limit: shrunk(x, np.linalg.norm(x, axis=1, keepdims=True), limit),
        ROWS,
        2.0,
    ),
    *(
        Sample(
            f"clip_by_norm-{label}",
            lambda tf, x: tf.clip_by_norm(x, 1.0),
            lambda x: shrunk(x, np.linalg.norm(x), 1),
            x,
        )
        for label, x in {"all": ROWS, "scalar": -3.0, "empty": numbers(0, 2)}.items()
    ),
    Sample(
        "clip_by_average_norm",
        lambda tf, x: tf.clip_by_average_norm(x, 0.5),
        lambda x: shrunk(x, np.linalg.norm(x) / x.size, 0.5),
        ROWS,
        tensorflow="It refuses float64.",
    ),
    *(
        Sample(f"clip_by_global_norm-{limit}", global_clip, global_reference, ROWS[0], [0.0], limit)
        for limit in [2.0, 9.0]
    ),
    Sample(
        "clip_by_norm-complex",
        lambda tf, x, limit: tf.clip_by_norm(x, limit, axes=[1]),
        lambda x, limit: shrunk(x, np.linalg.norm(x, axis=1, keepdims=True), limit),
        np.array([[3 + 1j, 0], [2j, 2 - 1j], [0.3, 0.1j], [0, 0]]),
        2.0,
        tensorflow=COMPLEX,
    ),
    Sample(
        "clip_by_global_norm-mixed",
        global_clip,
        global_reference,
        [3 + 1j, 0],
        [0.5],
        2.0,
        tensorflow=COMPLEX,
    ),
]
