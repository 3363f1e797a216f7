"""Derivatives of NumPy functions by finite differences, to check ours against."""

import numpy as np

STEP = 2e-3


def directional(function, point, direction, step=STEP):
    """The derivative of `function(*point)` along a direction, to fourth order in the step."""

    def at(distance):
        moved = [
            x if d is None else x + distance * d for x, d in zip(point, direction, strict=True)
        ]
        return np.asarray(function(*moved))

    return (8 * (at(step / 2) - at(-step / 2)) - (at(step) - at(-step))) / (6 * step)


def gradient(function, point, position, step=STEP):
    """The gradient of a scalar function with respect to one of its arguments."""
    shape = np.shape(point[position])
    result = np.zeros(shape)
    for place in np.ndindex(shape):
        unit = np.zeros(shape)
        unit[place] = 1
        direction = [unit if k == position else None for k in range(len(point))]
        result[place] = directional(function, point, direction, step)
    return result
