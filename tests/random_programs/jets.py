"""Forward-mode derivatives in plain NumPy, which share nothing with the library."""

import numpy as np


class Jet:
    """A value with its gradient, its slope along one direction, and that slope's gradient.

    The two gradients have one more axis than the value, at the end.
    """

    def __init__(self, value, gradient, slope, curvature):
        self.value, self.gradient, self.slope, self.curvature = value, gradient, slope, curvature

    def parts(self):
        return self.value, self.gradient, self.slope, self.curvature

    def linear(self, function):
        """Apply a linear map that touches only the leading axes."""
        return Jet(*(np.asarray(function(part)) for part in self.parts()))

    def __getitem__(self, index):
        return self.linear(lambda part: part[index])

    def sum(self):
        return self.linear(lambda part: part.sum(0))

    def __add__(self, other):
        return Jet(*(a + b for a, b in zip(self.parts(), other.parts(), strict=True)))

    def __mul__(self, other):
        if not isinstance(other, Jet):
            return self.linear(lambda part: part * other)
        a, da, sa, ca = self.value[..., None], self.gradient, self.slope[..., None], self.curvature
        b, db, sb, cb = (
            other.value[..., None],
            other.gradient,
            other.slope[..., None],
            other.curvature,
        )
        slope = self.slope * other.value + self.value * other.slope
        return Jet(
            self.value * other.value, da * b + a * db, slope, ca * b + sa * db + da * sb + a * cb
        )

    def through(self, value, first, second):
        curvature = (
            first[..., None] * self.curvature + (second * self.slope)[..., None] * self.gradient
        )
        return Jet(value, first[..., None] * self.gradient, first * self.slope, curvature)

    def sin(self):
        return self.through(np.sin(self.value), np.cos(self.value), -np.sin(self.value))

    def cos(self):
        return self.through(np.cos(self.value), -np.sin(self.value), -np.cos(self.value))

    def tanh(self):
        y = np.tanh(self.value)
        return self.through(y, 1 - y * y, -2 * y * (1 - y * y))

    def root(self, shift):
        """The square root of the value plus a number."""
        y = np.sqrt(self.value + shift)
        return self.through(y, 0.5 / y, -0.25 / y**3)


def stack(jets):
    return Jet(*map(np.stack, zip(*(jet.parts() for jet in jets), strict=True)))


def independent(arrays, directions):
    """One jet for each array, with gradients over all of their elements in turn."""
    sizes = [array.size for array in arrays]
    rows = np.split(np.eye(sum(sizes)), np.cumsum(sizes)[:-1])
    units = [row.reshape(*array.shape, -1) for row, array in zip(rows, arrays, strict=True)]
    return [Jet(x, unit, d, 0 * unit) for x, unit, d in zip(arrays, units, directions, strict=True)]
