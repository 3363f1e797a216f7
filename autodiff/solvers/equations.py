"""An ODE as its ops hold it, and the system that it makes for the methods.

The methods go only forwards. So an ODE that runs back in time is solved in the negated time.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from autodiff.base import dtypes
from autodiff.graph.tensor import Tensor
from autodiff.ops.base.elementwise import cast, maximum, minimum
from autodiff.ops.base.identities import with_shape
from autodiff.ops.base.joining import concat
from autodiff.ops.base.logic import where_v2
from autodiff.ops.base.shaping import size
from autodiff.ops.math.reductions import reduce_min
from autodiff.solvers.factoring import Structure
from autodiff.solvers.jumps import Jumpy
from autodiff.solvers.measuring import at_most, enough, precision_of
from autodiff.solvers.methods import METHODS, Method, Stiffness, System
from autodiff.transforms.closures import Closed

_ATOL_OVER_RTOL = (1e-8, 1e-3)
"""The range for a derivative, which is scaled to be about 1 whatever the state's units are."""
_RTOL_FOR_CHECKING = 1e-9


class Given(NamedTuple):
    """The inputs that the ops of an ODE share. The times and the tolerances are float64."""

    state: Tensor
    times: Tensor
    rtol: Tensor
    atol: Tensor
    """One for each element of the state."""
    max_steps: Tensor
    captures: Sequence[Tensor]

    @staticmethod
    def of(tensors: Sequence[Tensor]) -> Given:
        return Given(tensors[0], tensors[1], tensors[2], tensors[3], tensors[4], tensors[5:])

    def to_solve(self) -> Given:
        """With the settings that the iteration is to use."""
        rtol = at_most(self.rtol, _RTOL_FOR_CHECKING)
        atol = at_most(self.atol, _RTOL_FOR_CHECKING * _ATOL_OVER_RTOL[1])
        return self._replace(rtol=rtol, atol=atol, max_steps=enough(self.max_steps))

    def tensors(self) -> list[Tensor]:
        return [self.state, self.times, self.rtol, self.atol, self.max_steps, *self.captures]

    def atol_of_derivatives(self) -> Tensor:
        least, most = (share * self.rtol for share in _ATOL_OVER_RTOL)
        return minimum(maximum(reduce_min(self.atol), least), most)

    def unit(self) -> Tensor:
        """1, or less where a tiny `atol` shows that the state is tiny, and its derivatives too."""
        least = reduce_min(where_v2(self.atol > 0, self.atol, math.inf))
        in_range = float(np.finfo(self.state.dtype.numpy).tiny) ** 0.5
        return minimum(maximum(least / self.atol_of_derivatives(), in_range), 1)


FIRST_CAPTURE = len(Given._fields) - 1


@dataclass(frozen=True, eq=False)
class Equation:
    rates: Closed
    """From a state, a time and the captures."""
    method_name: str
    checkpoints: int | None
    base: Closed
    """The user's own rates. A derivative's state and captures start with theirs."""
    structure: Structure
    longest_step: float
    copies: int = 1
    """How many times as long as the user's the state is."""
    jumpy: Jumpy | None = None
    """The rates that are being differentiated, if they may jump."""

    @property
    def method(self) -> Method:
        return METHODS[self.method_name]

    @property
    def what(self) -> str:
        return "odeint" if self.copies == 1 else "the derivative of odeint"

    def system(self, given: Given, direction: Tensor) -> System:
        def rates(time: Tensor, state: Tensor) -> Tensor:
            (found,) = self.rates(cast(state, given.state.dtype), direction * time, *given.captures)
            return direction * cast(found, dtypes.float64)

        def stiffness(time: Tensor, state: Tensor) -> Stiffness:
            return self.stiffness(given, direction, time, state, transposed=False)

        epsilon = precision_of(given.state.dtype).epsilon
        return System(rates, stiffness, given.rtol, given.atol, epsilon, self.longest_step)

    def stiffness(
        self, given: Given, direction: Tensor, time: Tensor, state: Tensor, *, transposed: bool
    ) -> Stiffness:
        count, dtype = size(given.state) // self.copies, given.state.dtype
        own = with_shape(cast(state[:count], dtype), self.base.inputs[0].shape)
        inputs = [own, direction * time, *given.captures[: len(self.base.inputs) - 2], direction]
        directed = Closed.of(
            lambda *x: cast(x[-1], dtype) * self.base(*x[:-1])[0],
            [*self.base.inputs, direction.spec.without_entries()],
        )
        jacobian = self.structure.at(directed, inputs, transposed=transposed)
        return Stiffness(jacobian.finite(), count, self.copies)

    def with_tangents(self, positions: Sequence[int]) -> Equation:
        """For the state and its derivative, as some captures move along further ones."""
        tangent = self.rates.pushforward([0, *(2 + k for k in positions)])
        single, *others = self.rates.inputs

        def rates(both: Tensor, *rest: Tensor) -> Tensor:
            half = size(both) // 2
            inputs, directions = rest[: len(others)], rest[len(others) :]
            return concat(tangent(both[:half], *inputs, both[half:], *directions), 0)

        double = single.like((None if single.size is None else 2 * single.size,))
        specs = [double, *others, *(others[1 + k] for k in positions)]
        jumpy = self.jumpy and self.jumpy._replace(copies=2 * self.jumpy.copies)
        return replace(self, rates=Closed.of(rates, specs), copies=2 * self.copies, jumpy=jumpy)
