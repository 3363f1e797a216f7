import numpy as np

from tests.samples import Sample, numbers

AWAY_FROM_ZERO = np.array([-7.5, -1.2, -0.3, 0.4, 2.0, 6.5])
AT_THE_SWITCHES = np.array([0.0, 6.0, -800.0, 800.0, 1e-20, -1e-20])
SCALE, ALPHA = 1.0507009873554804934193349852946, 1.6732632423543772848170429916717

FUNCTIONS = {
    "relu": lambda x: np.maximum(x, 0),
    "relu6": lambda x: np.clip(x, 0, 6),
    "leaky_relu": lambda x: np.where(x > 0, x, 0.2 * x),
    "elu": lambda x: np.where(x > 0, x, np.expm1(x)),
    "selu": lambda x: SCALE * np.where(x > 0, x, ALPHA * np.expm1(x)),
    "softplus": lambda x: np.logaddexp(x, 0),
    "softsign": lambda x: x / (1 + np.abs(x)),
}


def row(name, label, x, **options):
    def build(tf, x):
        return getattr(tf.nn, name)(x)

    return Sample(f"{name}{label}", build, FUNCTIONS[name], x, **options)


SAMPLES = [
    *(row(name, "", AWAY_FROM_ZERO) for name in FUNCTIONS),
    *(row(name, "-switches", AT_THE_SWITCHES, order=0) for name in FUNCTIONS),
    row("softplus", "-zero", 0.0),
    row("elu", "-empty", numbers(0, 2)),
    row("relu6", "-integers", [-1, 3, 7]),
    Sample(
        "leaky_relu-steep",
        lambda tf, x: tf.nn.leaky_relu(x, 2.5),
        lambda x: np.where(x > 0, x, 2.5 * x),
        AWAY_FROM_ZERO,
    ),
    Sample(
        "leaky_relu-learned",
        lambda tf, x, alpha: tf.nn.leaky_relu(x, alpha),
        lambda x, alpha: np.where(x > 0, x, alpha * x),
        AWAY_FROM_ZERO,
        0.3,
        tensorflow="It no longer takes a tensor as alpha.",
    ),
]
SAMPLES += [
    Sample(
        "swish",
        lambda tf, x, beta: tf.nn.swish(x, beta),
        lambda x, beta: x / (1 + np.exp(-beta * x)),
        numbers(2, 3),
        1.5,
        tensorflow="It keeps neither float64 in beta nor its second derivatives.",
    )
]
