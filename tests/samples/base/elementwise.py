import numpy as np

from tests.samples import Sample, numbers, positive


def binary(name, reference, x, y, **how):
    return Sample(
        f"{name}-{np.shape(x)}-{np.shape(y)}-{np.asarray(x).dtype}",
        lambda tf, a, b: getattr(tf, name)(a, b),
        reference,
        x,
        y,
        **how,
    )


def unary(name, reference, x, **how):
    return Sample(
        f"{name}-{np.shape(x)}-{np.asarray(x).dtype}",
        lambda tf, a: getattr(tf, name)(a),
        reference,
        x,
        **how,
    )


SIGNED = np.array([7, -7, 7, -7, 0, 6], np.int32), np.array([2, 2, -2, -2, 5, -1], np.int32)
WITH_ZERO = np.array([-1.5, 0.0, 0.7])
ODD = np.array([np.nan, np.inf, -np.inf, 0.0, 1.0, -2.0])

SAMPLES = [
    *(
        binary(name, reference, numbers(*left), positive(*right, seed=1))
        for name, reference in [("add", np.add), ("multiply", np.multiply)]
        for left, right in [((), ()), ((2, 1, 3), (4, 1)), ((3,), ()), ((0, 3), (1,))]
    ),
    binary("subtract", np.subtract, numbers(3, 1), numbers(2, seed=1)),
    binary("truediv", np.divide, WITH_ZERO, positive(2, 1)),
    binary("truediv", np.divide, *SIGNED),
    binary(
        "squared_difference", lambda x, y: (x - y) * (x - y).conj(), WITH_ZERO, WITH_ZERO[:, None]
    ),
    binary("squared_difference", lambda x, y: (x - y) ** 2, *SIGNED),
    binary("pow", np.power, positive(2, 3), WITH_ZERO),
    binary("pow", np.power, [2, -3, 0, 0], [5, 3, 0, 2]),
    binary("pow", np.power, ODD[:, None], [0.0, -1.0, 2.0, np.inf], order=0),
    Sample(
        "pow-whole",
        lambda tf, x: x ** np.arange(4.0),
        lambda x: x ** np.arange(4.0),
        WITH_ZERO[:, None],
    ),
    binary("maximum", np.maximum, numbers(2, 3), [0.1]),
    binary("minimum", np.minimum, numbers(2, 3), [0.1]),
    binary("maximum", np.maximum, ODD[:, None], ODD, order=0),
    binary("minimum", np.minimum, ODD[:, None], ODD, order=0),
    unary("negative", np.negative, WITH_ZERO),
    unary("square", np.square, WITH_ZERO),
    unary("reciprocal", np.reciprocal, positive(3)),
    unary("abs", np.abs, numbers(4)),
    unary("abs", np.abs, SIGNED[0]),
    unary("sign", np.sign, numbers(4)),
    unary("sign", np.sign, ODD, order=0),
    Sample(
        "add_n",
        lambda tf, x, y: tf.add_n([x, y, x]),
        lambda x, y: 2 * x + y,
        numbers(2),
        positive(2),
    ),
    Sample(
        "cast-to-int",
        lambda tf, x: tf.cast(x, tf.int32),
        lambda x: x.real.astype(np.int32),
        [1.7, -1.7],
    ),
    Sample("cast-to-bool", lambda tf, x: tf.cast(x, tf.bool), lambda x: x != 0, [0.5, 0.0, np.nan]),
    Sample("cast-from-int", lambda tf, x: tf.cast(x, tf.float64), lambda x: x * 1.0, [1, -2]),
    Sample(
        "integers-wrap",
        lambda tf, x: x * x + x,
        lambda x: x * x + x,
        np.array([100, -128], np.int8),
    ),
]
