"""Derivatives of NumPy functions by finite differences, to check ours against."""

import itertools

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
    """The gradient of a scalar function with respect to one of its arguments.

    For a complex x + iy, it is d/dx + i d/dy.
    """
    shape, axes = np.shape(point[position]), [1, 1j] if np.iscomplexobj(point[position]) else [1]
    result = np.zeros(shape, np.result_type(1.0, *axes))
    for place, axis in itertools.product(np.ndindex(shape), axes):
        unit = np.zeros_like(result)
        unit[place] = axis
        direction = [unit if k == position else None for k in range(len(point))]
        result[place] += axis * directional(function, point, direction, step)
    return result
