"""The one way to build ops again, with the functions that they own, on other inputs.

A transform is a subclass of `Copier`. It says in `rule` what becomes of a plain op. Captures, inner
functions and what is kept of them are dealt with here.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager

from autodiff.base.internals import internals
from autodiff.graph.building import CAPTURE, build_like, building_in, capture
from autodiff.graph.functions import (
    PARAMETER,
    arguments_of,
    complete_like,
    functions_of,
    give,
    keep,
    kept_by,
    open_like,
)
from autodiff.graph.tensor import Function, Operation, Tensor, refine_shape


class Copier:
    """Called with a tensor of `original`, it gives that tensor's twin in `target`."""

    def __init__(
        self,
        original: Function,
        target: Function,
        twins: dict[Tensor, Tensor],
        outer: Copier | None = None,
    ) -> None:
        """`twins` has those of the parameters. `outer` is copying the function around this one."""
        self.original, self.target, self.twins = original, target, twins
        self._outer, self._given = outer, set(twins)
        self.inner: dict[Function, Copier] = {}
        """The copier of each function inside this one."""
        self._done = 0

    def __call__(self, tensor: Tensor) -> Tensor:
        self.catch_up()
        return self.twin(tensor)

    def catch_up(self) -> None:
        # Building a gradient adds ops and outputs to the original, so there may be more each time.
        while self._done < len(self.original.ops):
            self._done += 1
            self.copy(self.original.ops[self._done - 1])

    def twin(self, tensor: Tensor) -> Tensor:
        """A tensor whose op has not been copied stands for itself."""
        kept = None if tensor in self.twins else kept_by(tensor)
        if kept is not None and kept.op.body in self.inner:
            self.twins[tensor] = keep(self.inner[kept.op.body](kept))
        return self.twins.get(tensor, tensor)

    def copy(self, op: Operation) -> None:
        """Give the op's outputs their twins, unless they were given with the parameters'."""
        if not (op.outputs and self._given.issuperset(op.outputs)):
            with self.building(op):
                self.twins.update(zip(op.outputs, self.outputs(op), strict=False))

    def building(self, op: Operation) -> AbstractContextManager[None]:
        """Surrounds the making of an op's twin, which here is part of a derivative of that op."""
        return building_in(self.target, forward_op=op, overrides={})

    def outputs(self, op: Operation) -> Sequence[Tensor]:
        """Build the op again in the open function."""
        if op.definition is PARAMETER:
            return []
        if op.definition is CAPTURE:
            (outer,) = op.inputs
            return [capture(self.target, self._outer.twin(outer) if self._outer else outer)]
        if op.definition.owns_functions:
            copies = [self._function(op, original) for original in functions_of(op)]
            return complete_like(op, copies, [self.twin(x) for x in arguments_of(op)]).outputs
        return self.rule(op)

    def _function(self, op: Operation, original: Function) -> Function:
        copy = open_like(original, self.target.graph, [x.spec for x in original.parameters])
        inner = self.inner[original] = self.inside(original, copy)
        # Even with no results, as in a `Map`, it must have its captures before its op is built.
        inner.catch_up()
        results = [inner(x) for x in original.results]
        give(copy, results, self.predicate(inner) if copy.is_loop else None)
        return copy

    def rule(self, op: Operation) -> Sequence[Tensor]:
        """What becomes of a plain op: here the same op, with its gradient rule and its shapes."""
        again = build_like(op, map(self.twin, op.inputs))
        internals(again).gradient_name = internals(op).gradient_name
        for old, new in zip(op.outputs, again.outputs, strict=True):
            if not old.spec.depth:
                refine_shape(new, old.spec.shape)
        return again.outputs

    def inside(self, original: Function, copy: Function) -> Copier:
        """The copier for an inner function."""
        return Copier(original, copy, twin_parameters(original, copy), self)

    def predicate(self, inner: Copier) -> Tensor:
        """The test for the copy of an inner loop."""
        return inner(inner.original.predicate)


def twin_parameters(original: Function, copy: Function) -> dict[Tensor, Tensor]:
    """The copy may have more parameters, after those of the original."""
    twins = dict(zip(original.parameters, copy.parameters, strict=False))
    return twins | {original.counter: copy.counter} if original.is_loop else twins
