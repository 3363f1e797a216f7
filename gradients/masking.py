"""How masks go back through one op, so that what is not used adds nothing.

A rule multiplies the cotangent by a slope. Where the cotangent is zero because the element was left
out, a slope of infinity or NaN must not count, so the product is set to zero there. Each input then
gets the mask of the elements that the used outputs came from. For a linear op the rule itself finds
those, when it is applied to the mask in place of the cotangent.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from autodiff.base import dtypes
from autodiff.base.dtypes import is_differentiable
from autodiff.base.locks import cached_property
from autodiff.gradients import masks
from autodiff.gradients.cotangents import Cotangent, Mask, Shares, plain_sum
from autodiff.gradients.exposure import Exposure, left_out_by, slope_of
from autodiff.gradients.registry import Rule, Slope, is_transparent
from autodiff.graph import analysis
from autodiff.graph.building import build_like
from autodiff.graph.definitions import Node, node_of
from autodiff.graph.tensor import Operation, Tensor, number_of
from autodiff.ops.base.broadcasting import broadcast_to
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.elementwise import ADD, cast
from autodiff.ops.base.logic import equal, logical_and, not_equal, where_v2
from autodiff.ops.base.shaping import shape
from autodiff.ops.base.sources import ones_like, zeros_like
from autodiff.ops.math.guarded import MASKED_PRODUCT
from autodiff.ops.math.reductions import SUM_TO


class Arrival(NamedTuple):
    """The cotangents of an op's outputs, and the analysis that says which masks to make."""

    cotangents: Sequence[Cotangent | None]
    exposure: Exposure


class Masking:
    def __init__(
        self, rule: Rule, op: Operation, arrival: Arrival, send: Callable[..., Shares]
    ) -> None:
        """`send(function, *grads)` gives the shares that a rule for this op makes of cotangents."""
        self._rule, self._op, self._send = rule, op, send
        self._arriving, self._exposure = arrival
        self._present = [share for share in self._arriving if share]
        masked = [share.mask for share in self._present]
        self._mask = masked[0] if len(op.outputs) == 1 and masked else masks.whole_union(masked)

    def __call__(self, parts: Shares) -> Shares:
        """The rule's results with their masks. Those of an elementwise op are left broadcast."""
        if self._rule.is_users:
            step = self._after_users_rule
        elif self._op.definition.elementwise:
            step = self._after_elementwise
        elif self._rule.linear:
            step = self._after_linear
        elif self._rule.footprint:
            step = self._after_footprint
        else:
            step = self._after_mixing
        return [part and step(position, part) for position, part in enumerate(parts)]

    @property
    def _grad(self) -> Tensor:
        return as_tensor(self._present[0].value)

    @cached_property
    def _used(self) -> Mask | None:
        """The output's mask, as booleans."""
        if self._mask is None or self._mask.elements is None:
            return self._mask
        return masks.with_booleans(self._mask, masks.as_booleans(self._mask, self._op.outputs[0]))

    def _after_elementwise(self, position: int, part: Cotangent) -> Cotangent:
        factors = self._exposure.zero_factors(self._op, position)
        nonzero = [not_equal(factor, 0) for factor in factors]
        by_factors = Mask(None, functools.reduce(logical_and, nonzero), True) if factors else None
        value = as_tensor(part.value)
        used = None if self._mask is None or self._keeps_zeros(value) else self._used
        if used or by_factors:
            value = self._guarded(position, part, lambda: self._grad, used, by_factors)
        return Cotangent(value, self._unbroadcast(position, [self._used, part.mask, by_factors]))

    def _keeps_zeros(self, share: Tensor) -> bool:
        """Whether an elementwise op's share is zero wherever its cotangent is."""
        if share is self._grad:
            return True
        return slope_of(self._rule, self._op, self._exposure.varies) is Slope.CONSTANT

    def _guarded(
        self,
        position: int,
        part: Cotangent,
        grad: Callable[[], Tensor],
        used: Mask | None,
        by_factors: Mask | None = None,
    ) -> Tensor:
        """The part, which is `grad()` times a slope, with zeros outside the masks of the two."""
        value = plain_sum(self._op.inputs[position], [part.value])
        if used and not used.is_soft and by_factors is None:
            return where_v2(masks.as_booleans(used, value), value, 0)
        if used and self._rule.adjoint and grad().dtype.is_complex:  # It is no product.
            return _without_nan(value, grad(), masks.as_booleans(used, value))
        left, right = (
            as_tensor(True) if mask is None else masks.as_booleans(mask, value)
            for mask in (used, masks.intersection([part.mask, by_factors], value))
        )
        factor, slope = cast(grad(), value.dtype), self._share(self._slopes, position)
        return MASKED_PRODUCT(value, factor, left, slope, right)

    @cached_property
    def _slopes(self) -> Shares:
        return self._send(self._rule.function, ones_like(self._grad))

    def _share(self, shares: Shares, position: int) -> Tensor:
        share = shares[position]
        assert share is not None
        return plain_sum(self._op.inputs[position], [share.value])

    def _unbroadcast(self, position: int, factors: list[Mask | None]) -> Mask | None:
        """An input's mask, from masks in the output's shape."""
        x, y = self._op.inputs[position], self._op.outputs[0]
        if not self._exposure.wants_mask(x):
            factors = list(map(masks.as_whole, factors))
        mask = masks.intersection(factors, y)
        if mask is None or masks.is_uniform(mask) or not is_broadcast(x, self._op):
            return mask
        counts = broadcast_to(cast(masks.as_booleans(mask, y), dtypes.float32), shape(y))
        return masks.with_booleans(mask, SUM_TO(counts, shape(x)) > 0)

    @cached_property
    def _counts(self) -> list[Tensor | None]:
        return [
            plain_sum(y, [masks.as_counts(share.mask, y)] if share else [])
            if is_differentiable(y.dtype)
            else None
            for share, y in zip(self._arriving, self._op.outputs, strict=True)
        ]

    @cached_property
    def _reached(self) -> Shares:
        """How often each element of each input is used."""
        return self._send(self._rule.footprint or self._rule.function, *self._counts)

    def _needs_counts(self, position: int) -> bool:
        x, arrived = self._op.inputs[position], [share.mask for share in self._present]
        is_list_output = any(y.spec.depth for y in self._op.outputs)
        if is_list_output and any(map(masks.is_uniform, arrived)):
            return False
        if x.spec.depth:
            return self._exposure.is_counted(x)
        is_partial = position in left_out_by(self._rule, self._op)
        is_uniform = all(map(masks.is_uniform, arrived)) and not is_partial
        return not is_uniform and self._exposure.wants_mask(x)

    def _after_linear(self, position: int, part: Cotangent) -> Cotangent:
        if not self._needs_counts(position):
            is_list = bool(self._op.inputs[position].spec.depth)
            is_kept = masks.is_uniform(self._mask) and not is_list
            return part._replace(mask=self._mask if is_kept else masks.as_whole(self._mask))
        reached = self._reached[position]
        assert reached is not None
        if reached.value is self._counts[0] and self._mask and len(self._counts) == 1:
            return part._replace(mask=self._mask)
        is_soft = any(share.mask and share.mask.is_soft for share in self._present)
        return part._replace(mask=Mask(self._mask and self._mask.anywhere, reached.value, is_soft))

    def _after_footprint(self, position: int, part: Cotangent) -> Cotangent:
        x, used = self._op.inputs[position], self._covered(position)

        def spread() -> Tensor:
            return self._share(self._send(self._rule.footprint, self._grad), position)

        if used is not None and not self._rule.reduces and not masks.is_uniform(used):
            part = part._replace(value=self._share(self._on_used_inputs, position))
        value = part.value
        if used is not None and used.is_soft and not self._rule.reduces:
            value = _without_nan(plain_sum(x, [value]), spread(), masks.as_booleans(used, x))
        elif used is not None:
            value = self._guarded(position, part, spread, used)
        mask = masks.intersection([used, part.mask], x)
        return Cotangent(value, mask if self._exposure.wants_mask(x) else masks.as_whole(mask))

    def _covered(self, position: int) -> Mask | None:
        """The elements of an input that go into a used output."""
        if self._used is None or masks.is_uniform(self._used):
            return self._used
        return self._used._replace(elements=masks.is_used(self._share(self._reached, position)))

    @cached_property
    def _on_used_inputs(self) -> Shares:
        """The rule's results with ones for unused inputs, which it may mix into the others'."""
        inputs = list(self._op.inputs)
        for position, x in enumerate(inputs):
            if self._reached[position] and (used := self._covered(position)):
                kept = masks.as_booleans(used, x)
                inputs[position] = where_v2(kept | _is_number(x) if used.is_soft else kept, x, 1)
        twin = build_like(self._op, inputs)
        return self._send(lambda _, grad: self._rule.function(twin, grad), self._grad)

    def _after_mixing(self, position: int, part: Cotangent) -> Cotangent:
        mask = masks.as_whole(self._mask)
        if mask is None or not isinstance(part.value, Tensor) or part.value.spec.depth:
            return part
        return Cotangent(where_v2(mask.anywhere, part.value, 0), mask)

    def _after_users_rule(self, position: int, part: Cotangent) -> Cotangent:
        """Such a rule may turn a zero into any number, which stands. Only NaN is kept out."""
        value, x = part.value, self._op.inputs[position]
        if not isinstance(value, Tensor) or value.spec.depth:
            return part
        used, grad = self._behind_share(value)
        if used is None:
            return part
        kept = masks.as_booleans(used, value) | (_is_number(value) & not_equal(value, 0))
        value = _without_nan(value, grad, kept) if used.is_soft else where_v2(kept, value, 0)
        mask = Mask(None, kept, used.is_soft)
        if self._op.definition.elementwise:
            return Cotangent(value, self._unbroadcast(position, [mask]))
        return Cotangent(value, mask if self._exposure.wants_mask(x) else None)

    def _behind_share(self, value: Tensor) -> tuple[Mask | None, Tensor]:
        """The mask and the sum of the cotangents that a user's rule made a share from."""
        whole = masks.as_whole(self._mask), self._grad
        if not any(share.mask for share in self._present):
            return whole
        found, grads = [], []
        for share, y in zip(self._arriving, self._op.outputs, strict=True):
            if share and (ops := _ops_between(as_tensor(share.value), value)) is not None:
                is_aligned = all(op.definition.elementwise or is_transparent(op) for op in ops)
                if share.mask is None or not is_aligned:
                    return whole
                found.append(masks.with_booleans(share.mask, masks.as_booleans(share.mask, y)))
                grads.append(as_tensor(share.value))
        if not found:
            return whole
        used = masks.union(found, value)
        return used, functools.reduce(ADD, (cast(grad, value.dtype) for grad in grads))


def is_broadcast(x: Tensor, op: Operation) -> bool:
    """Whether an input of an elementwise op may be smaller than its output."""
    has_output_shape = x.spec.is_static and x.spec.shape == op.outputs[0].spec.shape
    return not (has_output_shape or all(other is x or other.spec.rank == 0 for other in op.inputs))


def _is_number(x: Tensor) -> Tensor:
    """`is_finite`, in a form that is plainly true in a formula."""
    return equal(x - x, 0)


def _without_nan(share: Tensor, grad: Tensor, used: Tensor) -> Tensor:
    """For a rule that is no product: the share, with 0 where it is not used and not a number.

    There its slope by the cotangent is NaN, which a second term of value 0 keeps visible.
    """
    kept = used | _is_number(share)
    zeros = zeros_like(share)
    factor, slope = cast(grad, share.dtype), where_v2(kept, zeros, math.nan)
    return where_v2(kept, share, MASKED_PRODUCT(zeros, factor, kept, slope, as_tensor(True)))


def _ops_between(grad: Tensor, share: Tensor) -> list[Operation] | None:
    """The ops that make a share from a cotangent, or None if it is not made from that."""

    def is_later(node: Node) -> bool:
        return number_of(analysis.op_of(node)) > number_of(grad.op)

    nodes = analysis.between([grad], [share], is_later)
    return list(map(analysis.op_of, nodes - {node_of(grad)})) if nodes else None
