"""`jacobian` and `hessians`: dense derivatives, a row or a column for each iteration of a loop.

Many sweeps are one loop, so that a Jacobian's graph does not grow with its size. Each element of y,
or of x, has a colour, and sweep k starts from ones at the elements of colour k. For a dense
Jacobian every element has its own. The loop holds only the sweep: the values that it needs are
computed once, before it, and the compiler moves out whatever does not depend on k. A few sweeps
inside another loop are written out instead, which makes that loop's gradient cheaper.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from autodiff.base.dtypes import DType, complex_of
from autodiff.controlflow.cond import cond
from autodiff.gradients.builder import (
    UnconnectedGradients,
    gradients,
    listed,
    refuse_paths_through_loop_variables,
    sources_of,
)
from autodiff.gradients.cotangents import Cotangent
from autodiff.gradients.masks import is_used, selection
from autodiff.gradients.registry import has_users_rule
from autodiff.gradients.sweep import Paths
from autodiff.graph.scopes import name_scope
from autodiff.graph.tensor import Function, Tensor
from autodiff.ops.base import sources
from autodiff.ops.base.calling import public
from autodiff.ops.base.complex_numbers import conj, imag, real, times_i
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.elementwise import add_n, cast
from autodiff.ops.base.identities import with_shape
from autodiff.ops.base.joining import concat
from autodiff.ops.base.logic import equal
from autodiff.ops.base.shaping import reshape, shape, size, transpose
from autodiff.ops.base.sources import zeros
from autodiff.transforms.arguments import (
    float_result,
    float_sources,
    refuse_complex_hessians,
    refuse_offshoots,
)
from autodiff.transforms.batching import batched
from autodiff.transforms.forward import forward_paths, pushed_forward
from autodiff.transforms.sweeps import (
    filled_by_rows,
    gains_from_batching,
    largest_size,
    traced_sweep,
)

__all__ = ["hessians", "jacobian"]

MODES = ("auto", "forward", "reverse")

_MOST_ELEMENTS_IN_A_BLOCK = 1 << 18

_Sweep = Callable[[Tensor], list[Tensor]]


def check_mode(mode: Any) -> None:
    if not isinstance(mode, str) or mode not in MODES:
        raise ValueError(f"mode must be one of {', '.join(map(repr, MODES))}, not {mode!r}.")


@public
def jacobian(
    y: Any,
    x: Any,
    mode: str = "auto",
    name: str | None = None,
    unconnected_gradients: Any = UnconnectedGradients.NONE,
) -> Any:
    """Return the derivative of each element of `y` by each of `x`, of shape y.shape + x.shape.

    For a list of xs, return a list. "forward" takes one sweep for each element of `x`, "reverse"
    one for each of `y`, and "auto" whichever is fewer.

    By a complex z = a + ib, the rows for a real `y` are its gradients, dy/da + i dy/db. A complex
    `y` gives (dy/da - i dy/db) / 2, which is its derivative if it is holomorphic.

    It is zero if `y` does not depend on `x`. An `x` such as `z[:2]`, where `y` was computed from
    `z` itself, raises instead, unless `unconnected_gradients` is "zero".

    >>> x = tf.constant([1.0, 2.0])
    >>> tf.jacobian(x[0] * x, x).eval().tolist()
    [[2.0, 0.0], [2.0, 1.0]]
    """
    check_mode(mode)
    with name_scope(name, "jacobian"):
        result, xs = float_result(y), float_sources(x)
        refuse_offshoots([result], xs, unconnected_gradients)
        matrices = _matrices(result, xs, mode) if xs else []
        found = [_shaped(matrix, result, one) for matrix, one in zip(matrices, xs, strict=True)]
    return found if isinstance(x, list | tuple) else found[0]


def _matrices(y: Tensor, xs: list[Tensor], mode: str) -> list[Tensor]:
    if mode != "auto":
        return _by_columns(y, xs) if mode == "forward" else _by_rows(y, xs)
    paths = Paths(xs, [y], ())
    used = [x for x in xs if x in paths]
    if y.spec.size == 1 or not used or not may_go_forward(paths):
        return _by_rows(y, xs)
    if all(tensor.spec.is_static for tensor in (y, *used)):
        columns = sum(x.spec.least_size for x in used)
        return _by_columns(y, xs) if columns < y.spec.least_size else _by_rows(y, xs)
    is_tall = add_n([size(x) for x in used]) < size(y)
    # The compiler keeps only one side once it has the fed shapes.
    chosen: list[Tensor] = cond(
        is_tall, lambda: _by_columns(y, xs), lambda: _by_rows(y, xs), strict=True
    )
    return chosen


def _by_rows(y: Tensor, xs: list[Tensor]) -> list[Tensor]:
    return reverse_sweeps(y, xs, sources.range(size(y)), size(y))


def _by_columns(y: Tensor, xs: list[Tensor]) -> list[Tensor]:
    return [transpose(forward_sweeps(y, x, sources.range(size(x)), size(x))) for x in xs]


def entry_dtype(y: Tensor, x: Tensor) -> DType:
    return complex_of(x.dtype) if y.dtype.is_complex else x.dtype


def _shaped(matrix: Tensor, y: Tensor, x: Tensor) -> Tensor:
    whole = reshape(matrix, concat([shape(y), shape(x)], 0))
    return with_shape(whole, y.shape.concatenate(x.shape).sizes)


@public
def hessians(
    ys: Any,
    xs: Any,
    name: str = "hessians",
    colocate_gradients_with_ops: bool = False,
    gate_gradients: bool = False,
    aggregation_method: Any = None,
    unconnected_gradients: Any = UnconnectedGradients.NONE,
) -> list[Tensor | None]:
    """Return, for each x, the second derivatives of the sum of the ys, of shape x.shape + x.shape.

    An entry is None if no y depends on that x, or zeros if `unconnected_gradients` is "zero".

    >>> x = tf.constant([1.0, 2.0])
    >>> tf.hessians(x[0] * x[1] * x[1], x)[0].eval().tolist()
    [[0.0, 4.0], [4.0, 2.0]]
    """
    with name_scope(name, "hessians"):
        results, handles = [as_tensor(y) for y in listed(ys)], sources_of(xs)
        refuse_complex_hessians(handles)
        slopes = gradients(results, handles, unconnected_gradients=unconnected_gradients)
        refuse_offshoots(results, handles, unconnected_gradients)
        return [
            None if slope is None else jacobian(slope, x, "reverse", unconnected_gradients="zero")
            for slope, x in zip(slopes, handles, strict=True)
        ]


def may_go_forward(paths: Paths) -> bool:
    """Whether forward mode is sure to work. A user's rule may be beyond transposing."""
    return not any(has_users_rule(op) for ops in paths.ops.values() for op in ops)


def reverse_sweeps(y: Tensor, xs: list[Tensor], colours: Tensor, count: Tensor) -> list[Tensor]:
    """For each x a matrix, whose row k is the sum of the Jacobian's rows of colour k."""
    if y.dtype.is_complex:
        halves = (reverse_sweeps(part(y), xs, colours, count) for part in (real, imag))
        return [_of_complex_y(*pair) for pair in zip(*halves, strict=True)]

    def sweep(seed: Tensor) -> list[Tensor]:
        found = gradients(y, xs, [_masked(seed)], unconnected_gradients="zero")
        return list(map(as_tensor, found))

    return _sweeps(sweep, y, xs, Paths(xs, [y], ()), colours, count)


def _of_complex_y(of_real: Tensor, of_imaginary: Tensor) -> Tensor:
    """The entries, from the gradients of the two parts."""
    a, b = (cast(conj(x), complex_of(x.dtype)) for x in (of_real, of_imaginary))
    return (a + times_i(b)) / 2 if of_real.dtype.is_complex else a + times_i(b)


def forward_sweeps(y: Tensor, x: Tensor, colours: Tensor, count: Tensor) -> Tensor:
    """A matrix whose row k is the sum of the Jacobian's columns of colour k."""

    def along(turn: Callable[[Tensor], Tensor]) -> Tensor:
        def sweep(seed: Tensor) -> list[Tensor]:
            with name_scope("jvp") as scope:
                paths, seed = forward_paths([x], [y]), with_shape(seed, x.spec.shape)
                refuse_paths_through_loop_variables(paths, [y])
                tangent = _masked(seed)._replace(value=turn(seed))
                return [pushed_forward(paths, [(x, tangent)], scope).or_zeros(y)]

        (matrix,) = _sweeps(sweep, x, [y], Paths([x], [y], ()), colours, count)
        return cast(matrix, entry_dtype(y, x))

    by_real = along(lambda seed: seed)
    if not x.dtype.is_complex:
        return by_real
    by_imaginary = times_i(along(times_i))
    return (by_real - by_imaginary) / 2 if y.dtype.is_complex else by_real + by_imaginary


def _masked(seed: Tensor) -> Cotangent:
    """The elements of other colours are left out, so a singular one spoils only its own entries."""
    return Cotangent(seed, selection(is_used(seed)))


def _sweeps(
    sweep: _Sweep, start: Tensor, ends: list[Tensor], paths: Paths, colours: Tensor, count: Tensor
) -> list[Tensor]:
    """`sweep` goes from a seed in the shape of `start` to a result in that of each of `ends`."""
    colours, dtype = reshape(colours, shape(start)), start.dtype
    (known,) = count.spec.integers or (0,)
    if known > 1 and may_go_forward(paths) and gains_from_batching(paths, known):
        traced = traced_sweep(sweep, start)
        if traced and all(end.spec.is_static for end in ends):
            return _in_blocks(traced, ends, colours, known)

    def row(k: Tensor) -> list[Tensor]:
        results = sweep(cast(equal(colours, k), dtype))
        return [reshape(y, [1, size(end)]) for y, end in zip(results, ends, strict=True)]

    return filled_by_rows([zeros([count, size(end)], end.dtype) for end in ends], 1, row)


def _in_blocks(sweep: Function, ends: list[Tensor], colours: Tensor, count: int) -> list[Tensor]:
    """The same, with as many sweeps in each iteration as keep its tensors small."""
    (seed,) = sweep.parameters
    largest = largest_size([seed.op, *sweep.ops])
    blocks = min(count, max(1, math.ceil(count * largest / _MOST_ELEMENTS_IN_A_BLOCK)))
    block = math.ceil(count / blocks)
    offsets = np.arange(block, dtype=np.int32).reshape(block, *[1] * (colours.spec.rank or 0))

    def rows(k: Tensor) -> list[Tensor]:
        seeds = cast(equal(colours - k, offsets), seed.dtype)
        results = batched(sweep, {seed: seeds}, [seed], as_tensor(block))
        return [reshape(y, [block, size(end)]) for y, end in zip(results, ends, strict=True)]

    blank = [zeros([blocks * block, size(end)], end.dtype) for end in ends]
    return [matrix[:count] for matrix in filled_by_rows(blank, block, rows)]
