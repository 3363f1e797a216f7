"""The forms of a `Mask`, and how two of them combine. None is the mask that leaves nothing out."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from typing import TypeGuard

from autodiff.base import dtypes
from autodiff.gradients.cotangents import Cotangent, Mask, Value, plain_sum
from autodiff.graph.tensor import Tensor
from autodiff.ops.base.broadcasting import broadcast_to
from autodiff.ops.base.complex_numbers import real
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.elementwise import cast
from autodiff.ops.base.identities import with_shape
from autodiff.ops.base.logic import logical_and, logical_or
from autodiff.ops.base.shaping import shape
from autodiff.ops.base.sources import ones_like


def is_boolean(elements: Value | None) -> TypeGuard[Tensor]:
    return isinstance(elements, Tensor) and elements.dtype is dtypes.bool


def selection(condition: Tensor) -> Mask:
    """The mask of the elements where the condition holds."""
    return Mask(condition) if condition.spec.rank == 0 else Mask(None, condition)


def with_booleans(mask: Mask | None, booleans: Tensor) -> Mask:
    """The mask with other elements, for another tensor."""
    if mask is None or (booleans.spec.rank == 0 and not mask.is_soft):
        return selection(booleans)
    return mask._replace(elements=booleans)


def simplified(mask: Mask | None, tensor: Tensor) -> Mask | None:
    """For a scalar, the mask as a single boolean if it can be."""
    if mask is None or mask.elements is None or tensor.spec.rank != 0 or tensor.spec.depth:
        return mask
    return mask if mask.is_soft else Mask(as_booleans(mask, tensor))


def in_shape_of(total: Cotangent, tensor: Tensor) -> Cotangent:
    """A dense cotangent, with all that is known of the shape of its tensor."""
    mask = total.mask
    if mask is not None and isinstance(mask.elements, Tensor) and not is_boolean(mask.elements):
        mask = mask._replace(elements=with_shape(mask.elements, tensor.spec.shape))
    return Cotangent(with_shape(as_tensor(total.value), tensor.spec.shape), mask)


def as_whole(mask: Mask | None) -> Mask | None:
    """What holds of any tensor that the masked cotangent goes on to."""
    return None if mask is None or mask.anywhere is None else Mask(mask.anywhere)


def is_uniform(mask: Mask | None) -> bool:
    """Whether it says the same of all elements, and so suits a tensor of any shape."""
    elements = None if mask is None else mask.elements
    return elements is None or (is_boolean(elements) and elements.spec.rank == 0)


def as_booleans(mask: Mask, tensor: Tensor) -> Tensor:
    """Booleans that broadcast to the tensor."""
    marks = mask.anywhere if mask.elements is None else mask.elements
    assert marks is not None
    return marks if is_boolean(marks) else is_used(plain_sum(tensor, [marks]))


def is_used(counts: Tensor) -> Tensor:
    """Counts have the dtype of their tensor, which may be complex."""
    return real(counts) > 0


def as_counts(mask: Mask | None, tensor: Tensor) -> Value:
    """Numbers in the tensor's shape and dtype, which are positive where the mask holds."""
    if mask is None:
        return ones_like(tensor)
    if mask.elements is not None and not is_boolean(mask.elements):
        return mask.elements
    return broadcast_to(cast(as_booleans(mask, tensor), tensor.dtype), shape(tensor))


def _all_of(booleans: Iterable[Tensor | None]) -> Tensor | None:
    given = dict.fromkeys(x for x in booleans if x is not None)
    return functools.reduce(logical_and, given) if given else None


def _any_of(booleans: Sequence[Tensor | None]) -> Tensor | None:
    given = [x for x in booleans if x is not None]
    is_known = bool(given) and len(given) == len(booleans)
    return functools.reduce(logical_or, dict.fromkeys(given)) if is_known else None


def intersection(masks: Sequence[Mask | None], tensor: Tensor) -> Mask | None:
    given = [mask for mask in masks if mask is not None]
    if len(given) < 2:
        return given[0] if given else None
    has_elements = any(mask.elements is not None for mask in given)
    return Mask(
        _all_of(mask.anywhere for mask in given),
        _all_of(as_booleans(mask, tensor) for mask in given) if has_elements else None,
        any(mask.is_soft for mask in given),
    )


def whole_union(masks: Sequence[Mask | None]) -> Mask | None:
    """The mask that holds of all elements if any of these holds anywhere."""
    anywhere = _any_of([mask and mask.anywhere for mask in masks])
    return None if anywhere is None else Mask(anywhere)


def union(masks: Sequence[Mask | None], tensor: Tensor) -> Mask | None:
    """The mask of a sum of cotangents of the tensor. Its elements are a dense tensor."""
    given = [mask for mask in masks if mask is not None]
    marked = [mask.elements for mask in given if mask.elements is not None]
    is_list_unmarked = bool(tensor.spec.depth) and len(marked) < len(given)
    if len(given) < len(masks) or not marked or is_list_unmarked:
        return whole_union(masks)
    if all(map(is_boolean, marked)):
        elements = _any_of([as_booleans(mask, tensor) for mask in given])
    else:
        elements = plain_sum(tensor, [as_counts(mask, tensor) for mask in given])
    anywhere = _any_of([mask.anywhere for mask in given])
    return Mask(anywhere, elements, any(mask.is_soft for mask in given))
