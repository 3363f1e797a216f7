"""The arguments of a dataset's methods, as the tensors that an iterator's initializer computes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np

from autodiff.base import dtypes, nest, specs
from autodiff.base.dtypes import DType
from autodiff.base.shapes import TensorShape
from autodiff.base.specs import Shape, Sizes, Spec
from autodiff.datasets.elements import ElementType, leaves_up_to
from autodiff.graph.building import at_top
from autodiff.graph.defaults import get_default_graph
from autodiff.graph.tensor import Graph, Tensor
from autodiff.ops.base.conversion import as_tensor, get_static_value, required_value


@contextmanager
def building(graph: Graph | None, name: str | None = None) -> Iterator[None]:
    """A dataset belongs to the top level of its graph, even if a loop's body describes it."""
    graph = graph or get_default_graph()
    with at_top(graph), graph.name_scope(name) if name else nullcontext():
        yield


def scalar(value: Any, what: str, dtype: DType = dtypes.int64) -> Tensor:
    tensor = as_tensor(value, dtype)
    if tensor.dtype is not dtype and not (tensor.dtype.is_integer and dtype.is_integer):
        raise TypeError(f"{what} must be of type {dtype.name}, not {tensor!r}.")
    if tensor.spec.rank:
        raise ValueError(f"{what} must be a scalar, not {tensor!r}.")
    return tensor


def batched(
    element: ElementType, shapes: Sequence[Shape], batch_size: Any, drop_remainder: Any
) -> tuple[ElementType, list[Tensor]]:
    """The type of a batch whose rows have these shapes, and the two arguments as tensors."""
    size = scalar(batch_size, "batch_size")
    drops = scalar(drop_remainder, "drop_remainder", dtypes.bool)
    known = get_static_value(size) if get_static_value(drops) else None
    rows = None if known is None or known < 1 else int(known)
    return element.with_shapes([None if s is None else (rows, *s) for s in shapes]), [size, drops]


def padding(element: ElementType, shapes: Any, values: Any) -> tuple[list[Sizes], list[Tensor]]:
    """The padded shape and the filler of each tensor in an element."""
    types, count = element.output_types, len(element.specs)
    shapes = [None] * count if shapes is None else leaves_up_to(types, shapes, "padded_shapes")
    is_shared = not nest.is_nested(values)
    values = [values] * count if is_shared else leaves_up_to(types, values, "padding_values")
    return list(map(_padded_shape, element.specs, shapes)), list(
        map(_filler, element.specs, values)
    )


def _padded_shape(spec: Spec, given: Any) -> Sizes:
    if isinstance(given, Tensor | np.ndarray):
        given = required_value(given, "A padded shape")
    if isinstance(given, list | tuple):
        given = list(map(_padded_size, given))
    sizes = spec.shape if given is None else TensorShape(given).sizes
    if sizes is None or spec.rank not in (None, len(sizes)):
        raise ValueError(
            f"padded_shapes must give the rank of {spec}, not {specs.describe_shape(sizes)}."
        )
    return sizes


def _padded_size(size: Any) -> Any:
    size = required_value(size, "A padded size") if isinstance(size, Tensor) else size
    return None if isinstance(size, int | np.integer) and size == -1 else size


def _filler(spec: Spec, value: Any) -> Tensor:
    if value is None:
        value = b"" if spec.dtype is dtypes.string else np.zeros((), spec.dtype.numpy)
    filler = as_tensor(value, spec.dtype)
    if filler.dtype is not spec.dtype or filler.spec.rank:
        raise TypeError(f"The padding value for {spec} must be such a scalar, not {filler!r}.")
    return filler
