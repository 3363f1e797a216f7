"""What one rule was given and what it gave, in every iteration of a run."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from autodiff.base.internals import internals
from autodiff.base.specs import Array
from autodiff.checking.foreign import is_foreign
from autodiff.gradients.registry import Rule
from autodiff.graph.tensor import Operation

_MOST_RECORDED_ELEMENTS = 2**24
_MOST_CACHED_ELEMENTS = 2**14


class Call(NamedTuple):
    """One use of a rule, as tensors or as arrays. Only float inputs and outputs are here."""

    shares: Sequence[Any]
    inputs: Sequence[Any]
    cotangents: Sequence[Any]
    outputs: Sequence[Any]
    trial: Sequence[Any]
    """For a user's rule, its shares when the cotangent is multiplied by `pattern`."""
    iterations: Sequence[Any]

    @property
    def factors(self) -> list[Any]:
        """What the movements of the inputs and outputs are multiplied by, in the residual."""
        return [*self.shares, *(-cotangent for cotangent in self.cotangents)]


class Site:
    """One op's rule in the gradient, and its calls in the last run."""

    def __init__(self, op: Operation, rule: Rule, positions: list[int], tensors: Call) -> None:
        self.op, self.rule, self.positions, self.tensors = op, rule, positions, tensors
        self.missing: list[int] = []
        """The positions of inputs that move, and for which the rule gave None."""
        self.is_opaque = internals(op).gradient_function is not None or is_foreign(op.definition)
        """Its forward function is the user's, so how much that rounds is not known."""
        ends = np.cumsum([len(group) for group in tensors]).tolist()
        self._groups = list(map(slice, [0, *ends], ends))
        self.rewind()

    def rewind(self, *, recording: bool = True) -> None:
        self._calls: list[list[Array]] = []
        self._room = _MOST_RECORDED_ELEMENTS if recording else 0

    def __call__(self, *arrays: Array) -> Any:
        """Record the values of `tensors`, which follow one to pass on for each position."""
        count = len(self.positions)
        passed, arrays = arrays[:count], arrays[count:]
        if self._room > 0:
            # Only an array can be updated in place. Most values in long loops are scalars.
            self._calls.append([x.copy() if type(x) is np.ndarray else x for x in arrays])
            self._room -= sum([array.size for array in arrays])
        return passed[0] if count == 1 else passed

    @property
    def was_called(self) -> bool:
        return bool(self._calls)

    @property
    def is_full(self) -> bool:
        return self._room <= 0

    def calls(self) -> list[Call]:
        return [Call(*map(arrays.__getitem__, self._groups)) for arrays in self._calls]

    def columns(self) -> Call:
        """For each tensor, its elements in all calls, end to end."""
        columns = list(map(_end_to_end, zip(*self._calls, strict=True)))
        return Call(*(columns[group] for group in self._groups))

    def is_diagonal(self, calls: list[Call]) -> bool:
        """Whether each element of the output can be judged alone, with those at its place."""
        if len(self.tensors.outputs) != 1:
            return False
        if any(x.shape != call.outputs[0].shape for call in calls for x in call.inputs):
            return False
        return self.op.definition.elementwise or (
            bool(self.tensors.trial)
            and all(
                trial.shape == share.shape and np.array_equal(trial, pattern(share))
                for call in calls
                for trial, share in zip(call.trial, call.shares, strict=True)
            )
        )


def _end_to_end(arrays: Sequence[Array]) -> Array:
    if set(map(type, arrays)).isdisjoint([np.ndarray]):
        return np.array(arrays)
    return np.concatenate(arrays, axis=None)


def pattern(array: Array) -> Any:
    """The array times random powers of two, which changes no rounding."""
    make = _exponents if array.size <= _MOST_CACHED_ELEMENTS else _exponents.__wrapped__
    return array * np.ldexp(1.0, make(array.shape))


@functools.lru_cache(maxsize=64)
def _exponents(shape: tuple[int, ...]) -> Array:
    return np.random.default_rng(0).integers(-8, 8, shape, np.int8)
