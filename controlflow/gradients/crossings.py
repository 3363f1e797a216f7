"""What the derivatives of loops and branches share: cotangents that pass in and out again."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from typing import NamedTuple

from autodiff.base.dtypes import DType
from autodiff.gradients.cotangents import Cotangent, Mask, in_dtype, plain_sum, zero_cotangent
from autodiff.gradients.masks import as_counts
from autodiff.gradients.sweep import Paths
from autodiff.graph.functions import functions_of, kept_by
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.identities import IDENTITY, with_shape


class Crossing(NamedTuple):
    """How a cotangent and its mask cross into or out of a loop or a branch, as plain tensors.

    A captured tensor's is withdrawn from the outer sweep, added to in place, and handed back. If
    each loop and branch began from zeros instead, one row's gradient would cost the whole tensor,
    in every iteration of the loops around it.
    """

    dtype: DType
    has_flag: bool
    """A boolean goes with it, which is false while nothing that ran has added to it."""
    has_counts: bool
    """So does the number of uses of each element."""
    is_soft: bool

    def packed(self, total: Cotangent | None, tensor: Tensor) -> list[Tensor]:
        """The tensors for a cotangent of `tensor`, in its static shape, with zeros for none."""
        mask = total and total.mask
        assert self.is_soft or not (self.has_counts and mask and mask.is_soft)
        value = zero_cotangent(tensor) if total is None else total.value
        tensors = [with_shape(in_dtype(value, self.dtype), tensor.spec.shape)]
        if self.has_flag:
            anywhere = mask and mask.anywhere
            tensors.append(as_tensor(total is not None) if anywhere is None else anywhere)
        if self.has_counts:
            counts = plain_sum(tensor, [] if total is None else [as_counts(mask, tensor)])
            tensors.append(with_shape(counts, tensor.spec.shape))
        return tensors

    def unpacked(self, tensors: Iterator[Tensor], tensor: Tensor) -> Cotangent:
        """The cotangent of `tensor` that the next few tensors hold."""
        value = with_shape(next(tensors), tensor.spec.shape)
        flag = next(tensors) if self.has_flag else None
        counts = with_shape(next(tensors), tensor.spec.shape) if self.has_counts else None
        is_masked = flag is not None or counts is not None
        mask = Mask(flag, counts, self.is_soft and self.has_counts)
        return Cotangent(value, mask if is_masked else None)


def is_surely_used(total: Cotangent | None) -> bool:
    """Whether some of the cotangent is in use, whatever runs."""
    return total is not None and (total.mask is None or total.mask.anywhere is None)


def is_wholly_used(total: Cotangent | None) -> bool:
    return total is not None and total.mask is None


def flat(groups: Iterable[list[Tensor]]) -> list[Tensor]:
    return [tensor for group in groups for tensor in group]


def after_writes(op: Operation, paths: Paths) -> AbstractContextManager[None]:
    """Keep alive the variable writes in `op` that the ys depend on, through any of its outputs.

    A run that fetched only the gradient would otherwise prune them, and differentiate a forward
    pass that read other values.
    """
    graph = op.graph
    if op.body not in paths.open_bodies or not any(body.holds_write for body in functions_of(op)):
        return graph.control_dependencies([])
    own = [y for y in op.outputs if kept_by(y) is None]
    return graph.control_dependencies([IDENTITY(y) for y in own if y in paths.needed])
