"""Many sweeps as one loop, so that a Jacobian's graph does not grow with its size.

Each element of y, or of x, has a colour, and sweep k starts from ones at the elements of colour k.
For a dense Jacobian every element has its own. The loop holds only the sweep: the values that it
needs are computed once, before it, and the compiler moves out whatever does not depend on k.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from autodiff.gradients.builder import gradients, refuse_paths_through_loop_variables
from autodiff.gradients.cotangents import Cotangent
from autodiff.gradients.masks import selection
from autodiff.gradients.registry import has_users_rule
from autodiff.gradients.sweep import Paths
from autodiff.graph.scopes import name_scope
from autodiff.graph.tensor import Function, Tensor
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.elementwise import cast
from autodiff.ops.base.identities import with_shape
from autodiff.ops.base.logic import equal
from autodiff.ops.base.shaping import reshape, shape, size
from autodiff.ops.base.sources import zeros
from autodiff.transforms.batching import batched, filled_by_rows, gains_from_batching, traced_sweep
from autodiff.transforms.forward import forward_paths, pushed_forward

_MOST_ELEMENTS_IN_A_BLOCK = 1 << 18

_Sweep = Callable[[Tensor], list[Tensor]]


def may_go_forward(paths: Paths) -> bool:
    """Whether forward mode is sure to work. A user's rule may be beyond transposing."""
    return not any(has_users_rule(op) for ops in paths.ops.values() for op in ops)


def reverse_sweeps(y: Tensor, xs: list[Tensor], colours: Tensor, count: Tensor) -> list[Tensor]:
    """For each x a matrix, whose row k is the sum of the Jacobian's rows of colour k."""

    def sweep(seed: Tensor) -> list[Tensor]:
        found = gradients(y, xs, [_masked(seed)], unconnected_gradients="zero")
        return list(map(as_tensor, found))

    return _sweeps(sweep, y, xs, Paths(xs, [y], ()), colours, count)


def forward_sweeps(y: Tensor, x: Tensor, colours: Tensor, count: Tensor) -> Tensor:
    """A matrix whose row k is the sum of the Jacobian's columns of colour k."""

    def sweep(seed: Tensor) -> list[Tensor]:
        with name_scope("jvp") as scope:
            paths = forward_paths([x], [y])
            refuse_paths_through_loop_variables(paths, [y])
            tangents = pushed_forward(paths, [(x, _masked(with_shape(seed, x.spec.shape)))], scope)
            return [tangents.or_zeros(y)]

    return _sweeps(sweep, x, [y], Paths([x], [y], ()), colours, count)[0]


def _masked(seed: Tensor) -> Cotangent:
    """The elements of other colours are left out, so a singular one spoils only its own entries."""
    return Cotangent(seed, selection(seed > 0))


def _sweeps(
    sweep: _Sweep, start: Tensor, ends: list[Tensor], paths: Paths, colours: Tensor, count: Tensor
) -> list[Tensor]:
    """`sweep` goes from a seed in the shape of `start` to a result in that of each of `ends`."""
    colours, dtype = reshape(colours, shape(start)), start.dtype
    if count.spec.integers not in (None, (0,)) and may_go_forward(paths):
        traced = gains_from_batching(paths) and traced_sweep(sweep, start)
        if traced and all(end.spec.is_static for end in ends):
            return _in_blocks(traced, ends, colours, math.prod(count.spec.integers or ()))

    def row(k: Tensor) -> list[Tensor]:
        results = sweep(cast(equal(colours, k), dtype))
        return [reshape(y, [1, size(end)]) for y, end in zip(results, ends, strict=True)]

    return filled_by_rows([zeros([count, size(end)], end.dtype) for end in ends], 1, row)


def _in_blocks(sweep: Function, ends: list[Tensor], colours: Tensor, count: int) -> list[Tensor]:
    """The same, with as many sweeps in each iteration as keep its tensors small."""
    (seed,) = sweep.parameters
    largest = max(y.spec.least_size for op in [seed.op, *sweep.ops] for y in op.outputs)
    blocks = min(count, max(1, math.ceil(count * largest / _MOST_ELEMENTS_IN_A_BLOCK)))
    block = math.ceil(count / blocks)
    offsets = np.arange(block, dtype=np.int32).reshape(block, *[1] * (colours.spec.rank or 0))

    def rows(k: Tensor) -> list[Tensor]:
        results = batched(sweep, cast(equal(colours - k, offsets), seed.dtype))
        return [reshape(y, [block, size(end)]) for y, end in zip(results, ends, strict=True)]

    blank = [zeros([blocks * block, size(end)], end.dtype) for end in ends]
    return [matrix[:count] for matrix in filled_by_rows(blank, block, rows)]
