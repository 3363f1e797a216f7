"""How the body of a gradient gets at the values that the forward body had.

A rule just uses the forward op's tensors. `Body.capture` sees that they belong to the mirrored
body and asks here. What is cheap to get again, or the same in every iteration, is built again;
the rest is read from what the forward op kept.
"""

from __future__ import annotations

import enum
from collections.abc import Callable, Container, Iterator

from autodiff.controlflow.replay import build_again
from autodiff.graph.bodies import CAPTURE, Body
from autodiff.graph.composites import PARAMETER
from autodiff.graph.definitions import Effect
from autodiff.graph.operation import Operation
from autodiff.graph.tensor import Tensor
from autodiff.ops.conversion import CONST
from autodiff.ops.lists import HISTORY_READ


class _Kind(enum.IntEnum):
    INVARIANT = 0
    INDEXED = 1
    """Integer arithmetic on the iteration's number, or a lookup by it in something invariant."""
    KEPT = 2


class Recall:
    def __init__(
        self,
        forward: Body,
        backward: Body,
        read_kept: Callable[[Tensor], Tensor],
        counters: dict[Tensor, Tensor],
    ) -> None:
        self._backward = backward
        self._read_kept = read_kept
        self._values = dict(counters)
        self._kinds = {counter.op: _Kind.INDEXED for counter in counters}
        self._built = set(self._kinds)
        backward.mirror, backward.recall = forward, self

    def __call__(self, tensor: Tensor) -> Tensor:
        if tensor not in self._values:
            for op in _inputs_first(tensor.op, self._kinds):
                self._kinds[op] = self._kind(op)
            with tensor.graph.building_in(self._backward, forward_op=tensor.op, overrides={}):
                if self._kinds[tensor.op] is _Kind.KEPT:
                    self._values[tensor] = self._read_kept(tensor)
                else:
                    for op in _inputs_first(tensor.op, self._built):
                        self._build_again(op)
        return self._values[tensor]

    def _kind(self, op: Operation) -> _Kind:
        definition = op.definition
        if definition in (CAPTURE, CONST):
            return _Kind.INVARIANT
        is_pure = definition.effect is Effect.NONE and not definition.owns_bodies
        if not op.body.is_loop or not is_pure or definition is PARAMETER or op.gradient_function:
            return _Kind.KEPT
        kind = max((self._kinds[x.op] for x in op.inputs), default=_Kind.INVARIANT)
        is_cheap = definition is HISTORY_READ or all(
            y.dtype.is_integer and y.spec.rank == 0 for y in op.outputs
        )
        return _Kind.KEPT if kind is _Kind.INDEXED and not is_cheap else kind

    def _build_again(self, op: Operation) -> None:
        self._built.add(op)
        if op.definition is CAPTURE:
            self._values[op.outputs[0]] = self._backward.capture(op.inputs[0])
            return
        outputs = build_again(op, [self._values[x] for x in op.inputs])
        self._values.update(zip(op.outputs, outputs, strict=True))


def _inputs_first(last: Operation, done: Container[Operation]) -> Iterator[Operation]:
    """The ops of one body behind `last`, each after its inputs. The caller marks each as done."""
    stack = [last]
    while stack:
        op = stack[-1]
        waiting = [x.op for x in op.inputs if x.op.body is op.body and x.op not in done]
        if waiting and op not in done:
            stack.extend(waiting)
        elif stack.pop() not in done:
            yield op
