"""Each optimizer's settings, and its update written in NumPy from the published formula."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

# TensorFlow turns Python floats into float32, so the settings are exact in that dtype.
RATE, DECAY, MOMENTUM, EPSILON = 0.125, 0.875, 0.75, 2.0**-10


class Case(NamedTuple):
    make: Callable
    """From `tf.train` and a learning rate to the optimizer."""
    slots: dict
    """The first value of each slot."""
    step: Callable
    """From a gradient, the slots and the step's number to the change. It updates the slots."""
    is_lazy: bool = True
    """Whether a sparse gradient leaves the other rows alone."""


def momentum(g, slots, _):
    slots["momentum"] = MOMENTUM * slots["momentum"] + g
    return RATE * slots["momentum"]


def nesterov(g, slots, t):
    return MOMENTUM * momentum(g, slots, t) + RATE * g


def adagrad(g, slots, _):
    slots["accumulator"] = slots["accumulator"] + g**2
    return RATE * g / slots["accumulator"] ** 0.5


def adadelta(g, slots, _):
    slots["accum"] = DECAY * slots["accum"] + (1 - DECAY) * g**2
    change = ((slots["accum_update"] + EPSILON) / (slots["accum"] + EPSILON)) ** 0.5 * g
    slots["accum_update"] = DECAY * slots["accum_update"] + (1 - DECAY) * change**2
    return RATE * change


def rmsprop(g, slots, _):
    slots["rms"] = DECAY * slots["rms"] + (1 - DECAY) * g**2
    if "mg" in slots:
        slots["mg"] = DECAY * slots["mg"] + (1 - DECAY) * g
    variance = slots["rms"] - slots.get("mg", 0) ** 2
    slots["momentum"] = MOMENTUM * slots["momentum"] + RATE * g / (variance + EPSILON) ** 0.5
    return slots["momentum"]


def adam(g, slots, t):
    slots["m"] = MOMENTUM * slots["m"] + (1 - MOMENTUM) * g
    slots["v"] = DECAY * slots["v"] + (1 - DECAY) * g**2
    rate = RATE * (1 - DECAY**t) ** 0.5 / (1 - MOMENTUM**t)
    return rate * slots["m"] / (slots["v"] ** 0.5 + EPSILON)


CASES = {
    "descent": Case(
        lambda train, rate: train.GradientDescentOptimizer(rate), {}, lambda g, *_: RATE * g
    ),
    "momentum": Case(
        lambda train, rate: train.MomentumOptimizer(rate, MOMENTUM), {"momentum": 0}, momentum
    ),
    "nesterov": Case(
        lambda train, rate: train.MomentumOptimizer(rate, MOMENTUM, use_nesterov=True),
        {"momentum": 0},
        nesterov,
    ),
    "adagrad": Case(
        lambda train, rate: train.AdagradOptimizer(rate), {"accumulator": 0.1}, adagrad
    ),
    "adadelta": Case(
        lambda train, rate: train.AdadeltaOptimizer(rate, DECAY, EPSILON),
        {"accum": 0, "accum_update": 0},
        adadelta,
    ),
    "rmsprop": Case(
        lambda train, rate: train.RMSPropOptimizer(rate, DECAY, MOMENTUM, EPSILON),
        {"rms": 1, "momentum": 0},
        rmsprop,
    ),
    "centered": Case(
        lambda train, rate: train.RMSPropOptimizer(rate, DECAY, MOMENTUM, EPSILON, centered=True),
        {"rms": 1, "mg": 0, "momentum": 0},
        rmsprop,
    ),
    "adam": Case(
        lambda train, rate: train.AdamOptimizer(rate, MOMENTUM, DECAY, EPSILON),
        {"m": 0, "v": 0},
        adam,
        is_lazy=False,
    ),
}

START = np.random.default_rng(0).uniform(-1, 1, (6, 2))
BATCHES = np.array([[3, 1, 3, 3], [0, 1, 1, 4], [4, 3, 0, 4], [1, 1, 1, 1]])
WEIGHTS = np.random.default_rng(1).uniform(0.5, 2, (4, 2))


def loss_of(tf, table, rows, is_sparse):
    """The same function either way, but with a gradient that is rows, or dense."""
    chosen = tf.gather(table if is_sparse else table * 1, rows)
    return tf.reduce_sum(tf.sin(chosen) * WEIGHTS.astype(chosen.dtype.as_numpy_dtype))


def expected(case, is_sparse, batches=BATCHES):
    """The table and its slots after a step on each batch."""
    table = START.copy()
    slots = {name: np.full_like(START, value) for name, value in case.slots.items()}
    for t, rows in enumerate(batches, 1):
        gradient = np.zeros_like(table)
        np.add.at(gradient, rows, np.cos(table[rows]) * WEIGHTS)
        touched = np.unique(rows) if is_sparse and case.is_lazy else slice(None)
        parts = {name: slot[touched] for name, slot in slots.items()}
        table[touched] -= case.step(gradient[touched], parts, t)
        for name, part in parts.items():
            slots[name][touched] = part
    return table, slots


JOININGS = {
    "rows": lambda tf, part: tf.concat([part(START[:2]), part(START[2:5]), part(START[5:])], 0),
    "columns": lambda tf, part: tf.concat([part(START[:, :1]), part(START[:, 1:])], -1),
    "nested": lambda tf, part: tf.concat(
        [tf.concat([part(START[:3, :1]), part(START[:3, 1:])], 1), part(START[3:])], 0
    ),
}
"""Ways to join `START` from variables, each of which `part` makes."""
