"""Dense second derivatives, one row for each iteration of a loop."""

from __future__ import annotations

from typing import Any

from autodiff.controlflow.functional import map_fn
from autodiff.gradients.builder import gradients
from autodiff.graph.scopes import name_scope
from autodiff.graph.tensor import Tensor
from autodiff.ops.calling import public
from autodiff.ops.conversion import as_tensor
from autodiff.ops.joining import concat
from autodiff.ops.shaping import reshape, shape

__all__ = ["hessians"]


@public
def hessians(
    ys: Any,
    xs: Any,
    name: str = "hessians",
    colocate_gradients_with_ops: bool = False,
    gate_gradients: bool = False,
    aggregation_method: Any = None,
) -> list[Tensor | None]:
    """Return, for each x, the second derivatives of the sum of the ys, of shape x.shape + x.shape.

    An entry is None if no y depends on that x.

    >>> x = tf.constant([1.0, 2.0])
    >>> tf.hessians(x[0] * x[1] * x[1], x)[0].eval().tolist()
    [[0.0, 4.0], [4.0, 2.0]]
    """
    sources = list(xs) if isinstance(xs, list | tuple) else [xs]
    with name_scope(name, "hessians"):
        slopes = gradients(ys, sources)
        return [
            None if slope is None else _jacobian(as_tensor(slope), x)
            for slope, x in zip(slopes, sources, strict=True)
        ]


def _jacobian(slope: Tensor, x: Any) -> Tensor:
    def row(element: Tensor) -> Tensor:
        return reshape(gradients(element, [x], unconnected_gradients="zero")[0], [-1])

    return reshape(map_fn(row, reshape(slope, [-1])), concat([shape(slope)] * 2, 0))
