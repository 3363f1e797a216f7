"""Which tangents need a mask: those that go on to meet a risky slope."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

from autodiff.gradients.exposure import Exposure, risk_of
from autodiff.gradients.registry import Slope
from autodiff.graph.definitions import Node
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.base.conversion import peek


class ForwardExposure(NamedTuple):
    slopes: Exposure
    least: Slope
    """The mildest slope that a mask is kept for. A smooth one fails only where a value is not
    finite, and that spoils the result too, unless a seed's zeros keep the two apart."""

    def wants_mask(self, tensor: Tensor) -> bool:
        return self.slopes.ahead(tensor) >= self.least

    def is_counted(self, tensor: Tensor) -> bool:
        return self.wants_mask(tensor) and self.slopes.can_count(tensor)


class _WithinOneOp(Exposure):
    """For the two sweeps that give one op's forward rule. They need no analysis of their own."""

    def __init__(self, outer: ForwardExposure, op: Operation) -> None:
        self._outer, self._op, self._composites = outer, op, {}

    may_be_soft = True

    def may_be_partly_used(self, tensor: Tensor) -> bool:
        return False

    def uses_all_of_inputs(self, node: Node) -> bool:
        return False

    def note_expansion(self, op: Operation, inner: Iterable[Node]) -> None:
        pass


class ExposureThere(_WithinOneOp):
    """The sweep that builds the rule marks only its zero factors, for the other to find."""

    def __init__(
        self, outer: ForwardExposure, op: Operation, is_on_path: Callable[[Tensor], bool]
    ) -> None:
        super().__init__(outer, op)
        self._is_on_path = is_on_path

    def varies(self, tensor: Tensor) -> bool:
        return self._is_on_path(tensor) or self._outer.slopes.varies(tensor)

    def wants_mask(self, tensor: Tensor) -> bool:
        return False

    def risk_around(self, op: Operation, position: int) -> Slope:
        slopes = self._outer.slopes
        if op is self._op:
            return slopes.risk_around(op, position)
        return max(risk_of(slopes.behind(y), slopes.ahead(y)) for y in self._op.outputs)


class ExposureBack(_WithinOneOp):
    """The sweep that carries the tangents. Its factors are slopes, which are no structure."""

    def varies(self, tensor: Tensor) -> bool:
        return peek(tensor) is None

    def zero_factors(self, op: Operation, position: int) -> list[Tensor]:
        return []

    def wants_mask(self, tensor: Tensor) -> bool:
        return any(map(self._outer.wants_mask, (*self._op.inputs, *self._op.outputs)))

    def is_counted(self, tensor: Tensor) -> bool:
        lists = [y for y in self._op.outputs if y.spec.depth and tensor.spec.depth]
        return any(map(self._outer.is_counted, lists))
