"""`jacobian` and `hessians`: dense derivatives, a row or a column for each iteration of a loop."""

from __future__ import annotations

from typing import Any

from autodiff.controlflow.cond import cond
from autodiff.gradients.builder import UnconnectedGradients, gradients, listed, sources_of
from autodiff.gradients.sweep import Paths
from autodiff.graph.scopes import name_scope
from autodiff.graph.tensor import Tensor
from autodiff.ops.base import sources
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.elementwise import add_n, cast
from autodiff.ops.base.identities import with_shape
from autodiff.ops.base.joining import concat
from autodiff.ops.base.shaping import reshape, shape, size, transpose
from autodiff.transforms.arguments import float_result, float_sources, refuse_offshoots
from autodiff.transforms.sweeps import forward_sweeps, may_go_forward, reverse_sweeps

__all__ = ["hessians", "jacobian"]

MODES = ("auto", "forward", "reverse")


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
    if y.spec.size == 1 or not may_go_forward(Paths(xs, [y], ())):
        return _by_rows(y, xs)
    is_tall = add_n([size(x) for x in xs]) < size(y)
    if all(tensor.spec.is_static for tensor in (y, *xs)):
        return _by_columns(y, xs) if is_tall.spec.value else _by_rows(y, xs)
    # The compiler keeps only one side once it has the fed shapes.
    chosen: list[Tensor] = cond(
        is_tall, lambda: _by_columns(y, xs), lambda: _by_rows(y, xs), strict=True
    )
    return chosen


def _by_rows(y: Tensor, xs: list[Tensor]) -> list[Tensor]:
    return reverse_sweeps(y, xs, sources.range(size(y)), size(y))


def _by_columns(y: Tensor, xs: list[Tensor]) -> list[Tensor]:
    return [
        cast(transpose(forward_sweeps(y, x, sources.range(size(x)), size(x))), x.dtype) for x in xs
    ]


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
        slopes = gradients(results, handles, unconnected_gradients=unconnected_gradients)
        refuse_offshoots(results, handles, unconnected_gradients)
        return [
            None if slope is None else jacobian(slope, x, "reverse", unconnected_gradients="zero")
            for slope, x in zip(slopes, handles, strict=True)
        ]
