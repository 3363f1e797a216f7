"""Whether two integer tensors seem to differ by a constant, as in `x[i * 4 : (i + 1) * 4]`."""

from __future__ import annotations

from collections import Counter
from typing import Any

from autodiff.graph.op_types import Effect
from autodiff.graph.tensor import Tensor

_DEEPEST = 6
_SAME_VALUE = ("Capture", "Cast", "EnsureShape", "Identity")


def constant_offset(start: Tensor, stop: Tensor) -> int | None:
    """stop - start. It is a guess, which a feed or an overflow can make wrong."""
    terms = _terms(stop, _DEEPEST)
    terms.subtract(_terms(start, _DEEPEST))
    offset = terms.pop(None, 0)
    return None if any(terms.values()) else offset


def _terms(x: Tensor, depth: int) -> Counter[Any]:
    """The tensor as a sum: the factor of each term, with the constant under None."""
    op = x.op
    if x.spec.integers is not None and x.dtype.is_integer and x.spec.rank == 0:
        return Counter({None: x.spec.integers[0]})
    if (
        not depth
        or not op.inputs
        or op.definition.effect is not Effect.NONE
        or op.definition.owns_functions
    ):
        return Counter({x: 1})
    first, *rest = parts = [_terms(operand, depth - 1) for operand in op.inputs[:3]]
    if op.type in _SAME_VALUE:
        return first
    if op.type in ("AddV2", "Sub"):
        (first.update if op.type == "AddV2" else first.subtract)(rest[0])
        return first
    if op.type == "Mul" and any(part.keys() == {None} for part in parts):
        other, factor = parts if rest[0].keys() == {None} else parts[::-1]
        return Counter({term: count * factor[None] for term, count in other.items()})
    # Two ops that are built alike count as one term.
    return Counter({(op.type, x.value_index, *(frozenset(part.items()) for part in parts)): 1})
