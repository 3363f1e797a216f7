import functools

import numpy as np

from tests.samples import Sample, numbers


def scanned(step, rows, start):
    states = [start]
    for row in rows:
        states.append(step(states[-1], row))
    return np.array(states[1:]).reshape(len(rows), *np.shape(start))


def cube(tf, x):
    @tf.custom_gradient
    def cubed(u):
        return tf.stop_gradient(u * u * u), lambda grad: 3 * grad * tf.conj(u * u)

    return cubed(x)


def checkpointed(tf, x, n):
    return tf.while_loop(
        lambda i, _: i < n, lambda i, y: (i + 1, tf.sin(y) * x + y), [0, x], checkpoints=2
    )[1]


def mix(total, row):
    return 0.5 * total * row + row


X = numbers(3, 2)

SAMPLES = [
    Sample(
        "map_fn",
        lambda tf, x, w: tf.map_fn(lambda row: tf.sin(row * w), x),
        lambda x, w: np.sin(x * w),
        X,
        numbers(2),
    ),
    Sample(
        "map_fn-nested",
        lambda tf, x, y: tf.map_fn(lambda r: [r[0] * r[1], r[1] > 0], (x, y), [x.dtype, tf.bool]),
        lambda x, y: [x * y[:, None], y > 0],
        X,
        numbers(3, low=0.5),
    ),
    Sample(
        "map_fn-no-rows",
        lambda tf, x: tf.map_fn(tf.reduce_sum, x),
        lambda x: x.sum(1),
        numbers(0, 2),
    ),
    Sample(
        "scan",
        lambda tf, x: tf.scan(mix, x),
        lambda x: np.vstack([x[0], scanned(mix, x[1:], x[0])]),
        X,
    ),
    Sample(
        "scan-reverse",
        lambda tf, x, y: tf.scan(mix, x, y, reverse=True),
        lambda x, y: scanned(mix, x[::-1], y)[::-1],
        X,
        numbers(2),
    ),
    Sample("foldl", lambda tf, x: tf.foldl(mix, x), lambda x: functools.reduce(mix, x), X),
    Sample(
        "foldr",
        lambda tf, x, y: tf.foldr(mix, x, y),
        lambda x, y: functools.reduce(mix, x[::-1], y),
        X,
        numbers(2),
    ),
    Sample(
        "foldl-no-rows",
        lambda tf, x, y: tf.foldl(mix, x, y),
        lambda x, y: y,
        numbers(0, 2),
        numbers(2),
    ),
    *(
        Sample(
            f"case-{k}",
            lambda tf, x, k: tf.case(
                [(k < 0, lambda: x * x), (k < 2, lambda: tf.sin(x))], lambda: -x
            ),
            lambda x, k: x * x if k < 0 else np.sin(x) if k < 2 else -x,
            X,
            k,
        )
        for k in (-1, 1, 2)
    ),
    *(
        Sample(
            f"switch_case-{k}",
            lambda tf, x, k: tf.switch_case(k, [lambda: x * x, lambda: tf.sin(x), lambda: -x]),
            lambda x, k: {0: x * x, 1: np.sin(x)}.get(int(k), -x),
            X,
            k,
        )
        for k in (-1, 0, 1, 7)
    ),
    Sample(
        "recompute_grad",
        lambda tf, x, w: tf.recompute_grad(lambda x, w: tf.sin(x * w) * x)(x, w),
        lambda x, w: np.sin(x * w) * x,
        X,
        numbers(2),
    ),
    Sample("custom_gradient", cube, lambda x: x**3, numbers(3)),
    Sample(
        "hessians",
        lambda tf, x: tf.hessians(tf.sin(x[0]) * x[1], x),
        lambda x: np.array([[-np.sin(x[0]) * x[1], np.cos(x[0])], [np.cos(x[0]), 0]]),
        numbers(2),
    ),
    Sample(
        "checkpoints",
        checkpointed,
        lambda x, n: functools.reduce(lambda y, _: np.sin(y) * x + y, range(n), x),
        numbers(2, low=-0.7, high=0.7),
        5,
        tensorflow="has no checkpoints",
    ),
]
