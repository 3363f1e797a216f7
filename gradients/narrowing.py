"""In a loop, the gradient of `sin(xs * w)[i]` is taken as that of `sin(xs[i] * w)`.

An elementwise rule takes and gives whole tensors, so each iteration would cost all of `xs`. The
second form is built beside the first, and the paths are laid through it. No existing op changes.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from autodiff.base.internals import internals
from autodiff.gradients.registry import has_users_rule
from autodiff.gradients.replay import has_own_rule
from autodiff.gradients.sweep import Paths
from autodiff.graph.building import build_like, building_in
from autodiff.graph.functions import exits
from autodiff.graph.op_types import Effect
from autodiff.graph.selections import operands_of, steps_behind_picks
from autodiff.graph.tensor import Function, Operation, Tensor, number_of
from autodiff.ops.arrays.scattering import gather_nd
from autodiff.ops.arrays.subscripts import STRIDED_SLICE, Cut, Given
from autodiff.ops.base import sources
from autodiff.ops.base.broadcasting import align_with_axis, broadcast_to
from autodiff.ops.base.joining import stack
from autodiff.ops.base.shaping import shape

_USUAL_SIZE = 256
"""A guess at a size that is not known yet."""


def narrow(paths: Paths) -> None:
    """An open body is left as it is: its tensors can still be named as xs, or as stops."""
    bodies = [body for body in paths.ops if body.is_in_loop and body not in paths.open_bodies]
    found = {pick: steps for body in bodies for pick, steps in _picks(body, paths).items()}
    twins, turns = {}, {}
    for pick in sorted(found, key=number_of):
        first = len(pick.body.ops)
        with building_in(pick.body, forward_op=internals(pick).forward_op, overrides={}):
            twins[pick.outputs[0]] = _on_parts(pick, found[pick])
        turns.update(dict.fromkeys(pick.body.ops[first:], pick))
    if twins:
        paths.divert(twins, turns)


def _picks(body: Function, paths: Paths) -> dict[Operation, list[Operation]]:
    if not any(op.definition.selects for op in paths.ops[body]):
        return {}
    ops = sorted(paths.ops[body], key=number_of)
    plain = list(filter(_is_plain, ops))
    picks = {op for op in plain if op.definition.selects and _whole_axes(op) < _rank(op.inputs[0])}
    elementwise = {op for op in plain if op.definition.elementwise}
    leaving = [*body.results, *(x for output, x in exits(body).items() if output in paths)]
    return steps_behind_picks(ops, picks, elementwise, leaving, likely_size)


def _is_plain(op: Operation) -> bool:
    """Whether a copy of it has the same value and the same rule, and all ranks are known."""
    is_pure = op.definition.effect is Effect.NONE and len(op.outputs) == 1
    has_ranks = all(x.spec.rank is not None for x in (*op.inputs, *op.outputs))
    return is_pure and has_ranks and not is_overridden(op)


def is_overridden(op: Operation) -> bool:
    """Whether the user has chosen its rule, so that no path may go round it."""
    is_renamed = bool(internals(op).gradient_name)
    return is_renamed or has_users_rule(op) or any(map(has_own_rule, op.outputs))


def _rank(x: Tensor) -> int:
    return len(x.spec.shape or ())


def _whole_axes(pick: Operation) -> int:
    assert pick.definition.selects
    return pick.definition.selects(*(x.spec for x in pick.inputs), **pick.attributes)


def likely_size(x: Tensor) -> int:
    """A window such as `[i : i + 3]` is taken to be short."""
    key = x.op.attributes["key"] if x.op.definition is STRIDED_SLICE else ()
    cuts = [entry for entry in key if isinstance(entry, Cut)]
    is_window = any(isinstance(cut.start, Given) and isinstance(cut.stop, Given) for cut in cuts)
    unknown = 1 if is_window else _USUAL_SIZE
    return math.prod(unknown if n is None else n for n in x.spec.shape or ())


def _on_parts(pick: Operation, steps: list[Operation]) -> Tensor:
    operands = operands_of(steps)
    parts = {x: _part(pick, x, operands) for x in operands}
    for op in steps:
        parts[op.outputs[0]] = _again(op, [parts[x] for x in op.inputs])
    return parts[pick.inputs[0]]


def _again(op: Operation, inputs: Sequence[Tensor]) -> Tensor:
    twin = build_like(op, inputs)
    twin.line = op.line
    return twin.outputs[0]


def _part(pick: Operation, x: Tensor, operands: list[Tensor]) -> Tensor:
    """The elements of an operand that go into the picked ones."""
    y, *places = pick.inputs
    if _rank(x) <= _whole_axes(pick):
        return x
    if _has_shape_of(y, x, [other for other in operands if other is not x]):
        return _again(pick, [x, *places])
    # To pick from a broadcast of `x` itself would make its cotangent dense.
    axes = (align_with_axis(sources.range(shape(x)[k]), x, k) for k in range(_rank(x)))
    indices = [_again(pick, [broadcast_to(axis, shape(y)), *places]) for axis in axes]
    return gather_nd(x, stack(indices, -1))


def _has_shape_of(y: Tensor, x: Tensor, others: list[Tensor]) -> bool:
    """Whether `x` is surely not repeated when it is broadcast with the others, which gives `y`."""

    def size(tensor: Tensor, axis: int) -> int | None:
        return (tensor.spec.shape or ())[-axis] if axis <= _rank(tensor) else 1

    return _rank(x) == _rank(y) and all(
        size(x, axis) not in (1, None) or all(size(other, axis) == 1 for other in others)
        for axis in range(1, _rank(y) + 1)
    )
