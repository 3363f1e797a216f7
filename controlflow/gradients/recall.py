"""How the body of a gradient gets at the values that the forward body had.

A rule just uses the forward op's tensors. `capture` sees that they belong to the mirrored
body and asks here. What is cheap to get again, or the same in every iteration, is built again;
the rest is read from what the forward op kept.
"""

from __future__ import annotations

import enum
from collections.abc import Callable, Container, Iterator

from autodiff.gradients.registry import is_transparent
from autodiff.gradients.replay import has_own_rule
from autodiff.graph import analysis
from autodiff.graph.building import CAPTURE, building_in, capture
from autodiff.graph.copying import Copier
from autodiff.graph.definitions import Node
from autodiff.graph.functions import PARAMETER, keep
from autodiff.graph.op_types import Effect
from autodiff.graph.tensor import Function, Operation, Tensor
from autodiff.ops.base.conversion import CONST
from autodiff.ops.lists.lists import HISTORY_READ
from autodiff.ops.state.state import READ


class _Kind(enum.IntEnum):
    INVARIANT = 0
    INDEXED = 1
    """Integer arithmetic on the iteration's number, or a lookup by it in something invariant."""
    KEPT = 2


class Recall(Copier):
    def __init__(
        self,
        forward: Function,
        backward: Function,
        read_kept: Callable[[Tensor], Tensor],
        counters: dict[Tensor, Tensor],
    ) -> None:
        super().__init__(forward, backward, dict(counters))
        self._read_kept = read_kept
        self._kinds = {counter.op: _Kind.INDEXED for counter in counters}
        self._steady: dict[Operation, bool] = {}
        self._built = {counter.op for counter in counters}
        backward.mirror, backward.recall = forward, self

    def __call__(self, tensor: Tensor) -> Tensor:
        for op in _inputs_first(tensor.op, self._kinds, _sources):
            self._kinds[op] = self._kind(op)
        if self._is_rebuilt(tensor.op):
            for op in _inputs_first(tensor.op, self._built, self._rebuilt_sources):
                self.copy(op)
                self._built.add(op)
                self.target.originals.update({self.twins[y]: y for y in op.outputs})
        return self.twin(tensor)

    def twin(self, tensor: Tensor) -> Tensor:
        """What has not been built again is read."""
        if tensor not in self.twins:
            with building_in(self.target, forward_op=tensor.op, overrides={}):
                self.twins[tensor] = self._read_kept(tensor)
            self.target.originals[self.twins[tensor]] = tensor
        return self.twins[tensor]

    def _kind(self, op: Operation) -> _Kind:
        if op.definition in (CAPTURE, CONST):
            return _Kind.INVARIANT
        if not _is_repeatable(op) or _reads_part_of_written(op):
            return _Kind.KEPT
        if not op.body.is_loop:
            return _Kind.INVARIANT if self._is_steady(op) else _Kind.KEPT
        kind = max((self._kinds[x.op] for x in op.inputs), default=_Kind.INVARIANT)
        is_cheap = op.definition is HISTORY_READ or all(
            y.dtype.is_integer and y.spec.rank == 0 for y in op.outputs
        )
        return _Kind.KEPT if kind is _Kind.INDEXED and not is_cheap else kind

    def _is_steady(self, last: Operation) -> bool:
        """Whether an op of a branch gives the same in all iterations of a loop around that."""
        loop = next((body for body in last.body.outward() if body.is_loop), None)
        if loop is None:
            return False

        def sources(op: Operation) -> list[Operation]:
            is_outer = op.definition is CAPTURE and op.body is loop
            return [x.op for x in op.inputs] if _is_repeatable(op) and not is_outer else []

        for op in _inputs_first(last, self._steady, sources):
            follows_inputs = _is_repeatable(op) or (op.definition is READ and not loop.holds_write)
            self._steady[op] = follows_inputs and all(self._steady[x] for x in sources(op))
        return self._steady[last]

    def _is_rebuilt(self, op: Operation) -> bool:
        return self._kinds[op] is not _Kind.KEPT

    def _rebuilt_sources(self, op: Operation) -> list[Operation]:
        return list(filter(self._is_rebuilt, _sources(op)))


def _is_repeatable(op: Operation) -> bool:
    definition = op.definition
    is_pure = definition.effect is Effect.NONE and not definition.owns_functions
    return is_pure and definition is not PARAMETER and not any(map(has_own_rule, op.outputs))


def _reads_part_of_written(op: Operation) -> bool:
    """Whether it picks from an array that a loop around its own function changes in part.

    To build the op again, that loop would have to keep the whole array in each iteration.
    """
    if not (op.definition.selects and op.body.parent and op.body.parent.is_in_loop):
        return False
    *_, outermost = (body for body in op.body.outward() if body.is_loop)

    def hands_on(node: Node) -> bool:
        kind = (step := analysis.op_of(node)).definition
        return kind is PARAMETER or kind.owns_functions or is_transparent(step)

    makers = map(analysis.op_of, analysis.upstream(op.inputs[:1], hands_on))
    return any(maker.definition.updates and maker.body.is_within(outermost) for maker in makers)


def recall_kept(forward: Function, backward: Function) -> None:
    """For a function that runs at most once, what is not built again is an output of its op."""
    Recall(forward, backward, lambda x: capture(backward, keep(x)), {})


def _sources(op: Operation) -> list[Operation]:
    return [x.op for x in op.inputs if x.op.body is op.body]


def _inputs_first(
    last: Operation, done: Container[Operation], sources: Callable[[Operation], list[Operation]]
) -> Iterator[Operation]:
    """The ops behind `last`, each after its `sources`. The caller marks each as done."""
    stack = [last]
    while stack:
        op = stack[-1]
        if op not in done and (waiting := [x for x in sources(op) if x not in done]):
            stack.extend(waiting)
        elif stack.pop() not in done:
            yield op
