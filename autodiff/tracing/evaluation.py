"""The real values of a trace's tensors, computed only when Python asks for them."""

from __future__ import annotations

import operator
from collections.abc import Callable, Collection, Iterable
from typing import Any

import numpy as np

from autodiff.base.errors import OpError
from autodiff.base.specs import Array, spec_of
from autodiff.gradients.registry import passes_gradient
from autodiff.graph import kernels
from autodiff.graph.building import CAPTURE
from autodiff.graph.composites import Composite
from autodiff.graph.op_types import Effect
from autodiff.graph.primitives import Primitive
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.base.conversion import CONST
from autodiff.runtime.runner import Runner
from autodiff.runtime.state import State


class Unknown(Exception):
    """The value differs among the iterations of a staged loop, or only a session has it."""


class Failed(Exception):
    """An op raises for these values."""


def _in_order(
    tensor: Tensor,
    is_done: Callable[[Tensor], bool],
    needs: Callable[[Operation], Iterable[Tensor]],
) -> Iterable[Tensor]:
    """The tensor and all that it needs, each after its inputs. The caller finishes each in turn."""
    pending = [tensor]
    while pending:
        if is_done(pending[-1]):
            pending.pop()
        elif missing := [x for x in needs(pending[-1].op) if not is_done(x)]:
            pending += missing
        else:
            yield pending.pop()


def _frontier(op: Operation) -> list[Tensor]:
    """Its inputs. A list cannot be fed, so what it was made from stands in its place."""
    found, pending = dict[Tensor, None](), list(op.inputs)
    while pending:
        if (x := pending.pop()) not in found:
            found[x] = None
            pending += x.op.inputs if x.spec.depth else ()
    return [x for x in found if not x.spec.depth]


class Evaluator:
    def __init__(self) -> None:
        self.known: dict[Tensor, Array] = {}
        self.stand_ins: set[Tensor] = set()
        """The arguments of a solver's function, which take many values."""

    def value(self, tensor: Tensor) -> Array:
        for x in _in_order(tensor, self._is_known, _frontier):
            self._run(x.op)
        return self.known[tensor]

    def _is_known(self, tensor: Tensor) -> bool:
        if tensor in self.stand_ins:
            raise Unknown
        if (
            tensor not in self.known
            and tensor.op.definition.reads_only_shape
            and tensor.spec.is_known
        ):
            self.known[tensor] = np.asarray(tensor.spec.value)
        return tensor in self.known

    def _run(self, op: Operation) -> None:
        outputs = [y for y in op.outputs if not y.spec.depth]
        try:
            results = self._directly(op) or self._in_a_run(op, outputs)
        except (ArithmeticError, LookupError, ValueError, OpError) as error:
            raise Failed(str(error)) from None
        self.known.update(zip(outputs, map(np.asarray, results), strict=True))

    def _directly(self, op: Operation) -> list[Any]:
        definition = op.definition
        if definition is CONST:
            return [op.attributes["value"]]
        if any(x.spec.depth for x in (*op.inputs, *op.outputs)):
            return []
        arrays = [self.known[x] for x in op.inputs]
        if definition is CAPTURE:
            return arrays
        if definition.effect not in (Effect.NONE, Effect.CHECK):
            return []
        specs = list(map(spec_of, arrays))
        if isinstance(definition, Primitive):
            outputs = definition.outputs(specs, op.attributes)
            return kernels.evaluate(definition, arrays, specs, outputs, op.attributes)
        if not isinstance(definition, Composite):
            return []
        expansion, inner = definition.expansion(specs, op.attributes), Evaluator()
        inner.known.update(zip(expansion.parameters, arrays, strict=True))
        return list(map(inner.value, expansion.results))

    def _in_a_run(self, op: Operation, outputs: list[Tensor]) -> list[Any]:
        if not op.inputs or op.body.parent is not None or op.definition.effect is Effect.READ:
            raise Unknown
        feeds = [x for x in _frontier(op) if x.op.definition is not CONST]
        return Runner(op.graph, outputs, feeds, "auto").run([self.known[x] for x in feeds], State())


class Dependence:
    """The tensors that a derivative by some others goes through. For a loop it may be too many."""

    def __init__(
        self,
        sources: Collection[Tensor],
        *,
        through_all: bool = False,
        ends: Collection[Tensor] = (),
    ) -> None:
        """`through_all` counts comparisons and integers too."""
        self._found, self._through_all = (
            dict.fromkeys(sources, True) | dict.fromkeys(ends, False),
            through_all,
        )

    def __contains__(self, tensor: Tensor) -> bool:
        inputs: Any = operator.attrgetter("inputs") if self._through_all else _differentiated_inputs
        for x in _in_order(tensor, self._found.__contains__, inputs):
            behind = map(self._found.__getitem__, inputs(x.op))
            self._found[x] = (self._through_all or x.dtype.is_inexact) and any(behind)
        return self._found[tensor]


def _differentiated_inputs(op: Operation) -> list[Tensor]:
    return [x for x in op.inputs if x.dtype.is_inexact] if passes_gradient(op) else []
