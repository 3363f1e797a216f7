"""Builds a body's ops a second time, to compute its values again from a given state.

Nothing with an effect is repeated. Where such an op gave a value, as `py_func` or a variable
does, the replay reads what the forward loop stacked of it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from autodiff.base.internals import internals
from autodiff.gradients.registry import Grads, gradient_of
from autodiff.graph.batches import on_last_axes
from autodiff.graph.building import building_in, capture
from autodiff.graph.copying import Copier, twin_parameters
from autodiff.graph.definitions import Definition
from autodiff.graph.functions import functions_of, innermost, keep
from autodiff.graph.op_types import Effect
from autodiff.graph.primitives import Primitive
from autodiff.graph.tensor import Function, Operation, Tensor
from autodiff.ops.lists.lists import HISTORY_READ

REPLAYED = Definition(
    "Replayed", lambda replayed, stacked: stacked, differentiated_as=1, batching=on_last_axes
)
"""A value from a replay, which is differentiated as if it had been read from its history.

So higher orders work as for any loop, and no run fills that history.
"""


@gradient_of(REPLAYED, linear=True)
def ReplayedGrad(op: Operation, grad: Tensor) -> Grads:
    return None, grad


BARRIER = Primitive(
    "Barrier",
    lambda x: x,
    numpy="{0}",
    native=lambda writer, result, x: x,
    sympy=lambda sympy, x: x,
    any_size=True,
    elementwise=True,
)
"""Its input, as a value that the compiler takes for a new one, and has no earlier than here.

Without it, a replay would be merged with the ops that it repeats, or be run beside them.
"""


@gradient_of(BARRIER, linear=True)
def BarrierGrad(op: Operation, grad: Tensor) -> Grads:
    return (grad,)


class Replay(Copier):
    def __init__(
        self,
        original: Function,
        target: Function,
        twins: dict[Tensor, Tensor],
        recorded: Callable[[Tensor], Tensor],
        outer: Copier | None = None,
    ) -> None:
        """`recorded` gives the value that a tensor had."""
        super().__init__(original, target, twins, outer)
        self._recorded = recorded

    def copy(self, op: Operation) -> None:
        super().copy(op)
        for y in filter(has_own_rule, op.outputs):
            self._differentiate_as_original(y)

    def twin(self, tensor: Tensor) -> Tensor:
        if tensor not in self.twins:
            super().twin(tensor)
            if tensor in self.twins and has_own_rule(innermost(tensor)):
                self._differentiate_as_original(tensor)
        return self.twins.get(tensor, tensor)

    def _differentiate_as_original(self, y: Tensor) -> None:
        """A function's rule uses tensors of the original, so derivatives must go through that one.

        A rule makes its stand-ins late. A copy that is complete by then cannot capture what was
        recorded, so there this is left to the output that keeps the tensor.
        """
        if self._outer is None or self.target.owner is None:
            with building_in(self.target, forward_op=y.op, overrides={}):
                self.twins[y] = REPLAYED(self.twins[y], self._recorded(y))

    def rule(self, op: Operation) -> Sequence[Tensor]:
        if op.definition.passes_through or internals(op).gradient_function is not None:
            return [self.twin(x) for x in op.inputs[: len(op.outputs)]]
        if op.definition.effect in (Effect.NONE, Effect.CHECK):
            return super().rule(op)
        return [capture(self.target, self._recorded(output)) for output in op.outputs]

    def inside(self, original: Function, copy: Function) -> Copier:
        def recorded(tensor: Tensor) -> Tensor:
            with building_in(self.target):
                kept = self._recorded(keep(tensor))
            return HISTORY_READ(kept, copy.counter) if copy.is_loop else kept

        return Replay(original, copy, twin_parameters(original, copy), recorded, self)

    def predicate(self, inner: Copier) -> Tensor:
        if not has_recorded_values(inner.original):
            return super().predicate(inner)
        trip_count = self._recorded(inner.original.trip_count)
        with building_in(inner.target):
            return inner.target.counter < trip_count


def has_own_rule(tensor: Tensor) -> bool:
    """Whether it is the result of a `custom_gradient` function, or a stand-in for one."""
    op = tensor.op
    return internals(op).gradient_function is not None or tensor in internals(op.graph).stand_ins


def has_recorded_values(function: Function) -> bool:
    """Then its replay must count iterations, since the last test leaves nothing on a stack."""
    return any(
        op.definition.effect not in (Effect.NONE, Effect.CHECK)
        or any(map(has_recorded_values, functions_of(op)))
        for op in function.ops
    )
