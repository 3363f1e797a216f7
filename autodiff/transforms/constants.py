"""The values that are known while the graph is built, of any size and through any pure ops."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from autodiff.base.specs import Array, Spec, spec_of
from autodiff.graph import kernels
from autodiff.graph.building import CAPTURE
from autodiff.graph.composites import Composite
from autodiff.graph.op_types import Effect
from autodiff.graph.primitives import Primitive
from autodiff.graph.tensor import Function, Operation, Tensor
from autodiff.ops.base.conversion import CONST
from autodiff.ops.base.sources import PLACEHOLDER_WITH_DEFAULT


class _Support(NamedTuple):
    mask: Array
    sources: list[Tensor]


class Constants:
    """Computes tensors from constants. The `varying` ones, and all that uses them, are unknown."""

    def __init__(self, varying: Collection[Tensor] = ()) -> None:
        self._values: dict[Tensor, Array | None] = dict.fromkeys(varying)
        self._used: dict[Tensor, list[Tensor]] = {}
        """For a tensor that has a value, the tensors that it was computed from."""
        self.shapes: dict[Tensor, Spec] = {}
        """What constants have shown of tensors whose static shapes are unknown."""
        self._supports: dict[Tensor, _Support] = {}
        self._by_body: dict[Function, list[Tensor]] = defaultdict(list)

    def get(self, tensor: Tensor) -> Array | None:
        """The value, for the caller to rely on. The tensors behind it can no longer be fed."""
        value = self.peek(tensor)
        pending = [] if value is None else [tensor]
        while pending:
            x = pending.pop()
            x.graph.prevent_feeding(x)
            pending += self._used.pop(x, ())
        return value

    def peek(self, tensor: Tensor) -> Array | None:
        """The value that the tensor has unless something is fed."""
        stack = [tensor]
        while stack:
            x = stack[-1]
            needed = [] if x in self._values else _needed(x.op)
            waiting = next((y for y in needed if self._values.get(y) is None), None)
            if waiting is not None and waiting not in self._values:
                stack.append(waiting)
            elif stack.pop() not in self._values:
                results = None if waiting is not None else self._results(x.op)
                for k, y in enumerate(x.op.outputs):
                    if y not in self._values:
                        self.assume(y, results[k] if results else None, needed)
        return self._values[tensor]

    def support(self, tensor: Tensor, *, rely: bool = True) -> Array | None:
        """Where the tensor may be other than zero, or None if that is everywhere."""
        if (value := self.peek(tensor)) is not None:
            return None if value.all() else np.asarray((self.get(tensor) if rely else value) != 0)
        support = self._supports[tensor].mask if tensor in self._supports else None
        pending = [tensor] if rely and support is not None else []
        while pending:
            x = pending.pop()
            self.get(x)
            x.graph.prevent_feeding(x)
            sources = self._supports[x].sources if x in self._supports else []
            pending += sources
            sources.clear()
        return support

    def set_support(self, tensor: Tensor, support: Array | None, sources: list[Tensor]) -> None:
        """Note the zeros of a tensor that is not constant, which follow from those of `sources`."""
        if support is not None and not support.all():
            self._supports[tensor] = _Support(support, sources)

    def assume(self, tensor: Tensor, value: Array | None, sources: Iterable[Tensor] = ()) -> None:
        """Give a loop variable or an input of an expansion a value, which comes from `sources`."""
        self._values[tensor], self._used[tensor] = value, list(sources)
        self._by_body[tensor.op.body].append(tensor)

    def forget_outputs(self, op: Operation) -> None:
        """Drop the shapes and zeros that an earlier iteration gave an op's results."""
        for y in op.outputs:
            self.shapes.pop(y, None)
            self._supports.pop(y, None)

    def forget(self, body: Function) -> None:
        """Drop the values of one iteration of a loop."""
        for inner in [inner for inner in self._by_body if inner.is_within(body)]:
            for x in self._by_body.pop(inner):
                self._values.pop(x, None)

    def _results(self, op: Operation) -> list[Array | None] | None:
        definition = op.definition
        if definition is CONST:
            return [op.attributes["value"]]
        if not _is_computable(op):
            return None
        if definition.reads_only_shape:
            given = [self.shapes.get(x, x.spec) for x in op.inputs]
            return [spec.value for spec in definition.outputs(given, op.attributes)]
        arrays = [array for x in op.inputs if (array := self._values[x]) is not None]
        if definition is CAPTURE:
            return [*arrays]
        return evaluated(op, arrays)


def _is_computable(op: Operation) -> bool:
    definition = op.definition
    return (
        (isinstance(definition, Primitive | Composite) or definition is CAPTURE)
        and definition.effect is Effect.NONE
        and definition is not PLACEHOLDER_WITH_DEFAULT
        and not any(x.spec.depth for x in (*op.inputs, *op.outputs))
    )


def _needed(op: Operation) -> list[Tensor]:
    return list(op.inputs) if _is_computable(op) and not op.definition.reads_only_shape else []


def evaluated(op: Operation, arrays: Sequence[Array]) -> list[Array | None]:
    """What the op gives for other inputs, which may be of another float dtype."""
    definition, attributes = op.definition, op.attributes
    try:
        given = list(map(spec_of, arrays))
        if isinstance(definition, Composite):
            expansion, inner = definition.expansion(given, attributes), Constants()
            for parameter, array in zip(expansion.parameters, arrays, strict=True):
                inner.assume(parameter, array)
            return list(map(inner.peek, expansion.results))
        assert isinstance(definition, Primitive)
        specs = definition.outputs(given, attributes)
        return list(map(np.asarray, kernels.evaluate(definition, arrays, given, specs, attributes)))
    except (ArithmeticError, LookupError, ValueError):
        return [None] * len(op.outputs)  # It raises again, with its line, if a run gets there.
