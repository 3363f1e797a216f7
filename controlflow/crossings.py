"""What the gradients of loops and branches share: cotangents that pass in and out again."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple

from autodiff.controlflow.subgraphs import bodies_of
from autodiff.gradients.cotangents import Cotangent, joint_mask, zero_cotangent
from autodiff.gradients.sweep import Paths
from autodiff.graph.operation import Operation
from autodiff.graph.tensor import Tensor
from autodiff.ops.conversion import CONST, as_tensor
from autodiff.ops.identities import IDENTITY, with_shape


class Crossing(NamedTuple):
    """A cotangent as it crosses into or out of a loop or a branch: two tensors.

    A captured tensor's is withdrawn from the outer sweep, added to in place, and handed back. If
    each loop and branch began from zeros instead, one row's gradient would cost the whole tensor,
    in every iteration of the loops around it.
    """

    value: Tensor
    is_used: Tensor
    """False if nothing that ran has added to it. It then stays zero, as under `where`."""

    @staticmethod
    def of(total: Cotangent | None, tensor: Tensor) -> Crossing:
        """The cotangent of `tensor` in its static shape, with zeros for none."""
        value = zero_cotangent(tensor) if total is None else as_tensor(total.value)
        mask = joint_mask([total], whole=True) if total else None
        return Crossing(
            with_shape(value, tensor.spec.shape), as_tensor(bool(total)) if mask is None else mask
        )

    @property
    def is_surely_used(self) -> bool:
        return self.is_used.op.definition is CONST and self.is_used.spec.entries == (True,)

    def for_tensor(self, tensor: Tensor, *, masked: bool = True) -> Cotangent:
        value = with_shape(self.value, tensor.spec.shape)
        return Cotangent(value, self.is_used if masked and not self.is_surely_used else None)


def flat(crossings: Iterable[Crossing]) -> list[Tensor]:
    return [tensor for crossing in crossings for tensor in crossing]


def paired(tensors: Sequence[Tensor]) -> list[Crossing]:
    return list(map(Crossing, tensors[::2], tensors[1::2]))


def after_writes(op: Operation, paths: Paths) -> AbstractContextManager[None]:
    """Keep alive the variable writes in `op` that the ys depend on, through any of its outputs.

    A run that fetched only the gradient would otherwise prune them, and differentiate a forward
    pass that read other values.
    """
    graph, bodies = op.graph, bodies_of(op)
    if op.body not in paths.open_bodies or not any(body.holds_write for body in bodies):
        return graph.control_dependencies([])
    own = [y for y in op.outputs if not any(y in body.kept for body in bodies)]
    return graph.control_dependencies([IDENTITY(y) for y in own if y in paths.needed])
