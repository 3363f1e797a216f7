"""What the gradients of loops and branches share: cotangents that pass in and out again."""

from __future__ import annotations

from contextlib import AbstractContextManager

from autodiff.controlflow.subgraphs import bodies_of
from autodiff.gradients.cotangents import Cotangent, zero_cotangent
from autodiff.gradients.sweep import Sweep
from autodiff.graph.operation import Operation
from autodiff.graph.tensor import Tensor
from autodiff.ops.conversion import as_tensor
from autodiff.ops.shaping import IDENTITY, with_shape


def dense(cotangent: Cotangent | None, tensor: Tensor) -> Tensor:
    """A total as a tensor of the same static shape as `tensor`, with zeros for none."""
    if cotangent is None:
        return with_shape(zero_cotangent(tensor), tensor.spec.shape)
    return with_shape(as_tensor(cotangent.value), tensor.spec.shape)


class Accumulator:
    """The cotangent of a captured tensor, lent to a nested gradient to add to in place.

    If each loop and branch began from zeros and its result were added afterwards, one row's
    gradient would cost the whole tensor, in every iteration of the loops around it.
    """

    def __init__(self, sweep: Sweep, tensor: Tensor) -> None:
        self._sweep = sweep
        self._tensor = tensor
        self.earlier = sweep.withdraw(tensor)

    def start(self) -> Tensor:
        return dense(self.earlier, self._tensor)

    def finish(self, total: Tensor, ran: Tensor | None) -> None:
        """Hand the total back. Where `ran` is false, nothing used the tensor, as after `where`."""
        mask = ran
        if self.earlier is not None and ran is not None:
            mask = None if self.earlier.mask is None else self.earlier.mask | ran
        self._sweep.add(self._tensor, Cotangent(total, mask))


def after_writes(op: Operation, sweep: Sweep) -> AbstractContextManager[None]:
    """Keep alive the variable writes that the differentiated outputs of `op` depend on.

    A run that fetched only the gradient would otherwise prune them, and differentiate a forward
    pass that read other values.
    """
    graph = op.graph
    is_outermost = op.body in sweep.paths.open_bodies
    if not (is_outermost and any(body.holds_write for body in bodies_of(op))):
        return graph.control_dependencies([])
    return graph.control_dependencies([IDENTITY(y) for y in list(op.outputs) if sweep.arriving(y)])
