"""The declaration that all elementwise primitives share."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

from autodiff.base import dtypes, specs
from autodiff.base.dtypes import DType
from autodiff.base.specs import Spec
from autodiff.graph.bundles import Bundle
from autodiff.graph.composites import Composite
from autodiff.graph.definitions import Definition
from autodiff.graph.primitives import Primitive
from autodiff.graph.tensor import Tensor
from autodiff.loops.kernels.vector_math import VECTOR_MATH
from autodiff.loops.mapping import IntegerCheck, mapped
from autodiff.loops.statements import calls_library, weight
from autodiff.loops.writer import Grid, Writer
from autodiff.ops.base.calling import published
from autodiff.ops.base.conversion import as_tensor, operands

Function = TypeVar("Function", bound=Callable[..., Any])


def pointwise(
    name: str,
    among: tuple[DType, ...],
    numpy: str | Callable[..., Any],
    c: str | None,
    sympy: Callable[..., Any] | None = None,
    *,
    c_integer: str | None = None,
    c_scalar: str | None = None,
    support: Sequence[str] = (),
    check: IntegerCheck | None = None,
    result: DType | None = None,
    **traits: Any,
) -> Primitive:
    """Declare an op on broadcast operands of one dtype.

    `c_integer` replaces `c` for integers, and `c_scalar` where the result is a scalar.
    """

    vectorises = VECTOR_MATH in support or not calls_library(c or "")

    def native(writer: Writer, output: Spec, *inputs: Grid) -> Grid:
        if c_scalar and output.shape == ():
            return mapped(writer, output, c_scalar, inputs)
        writer.include(*support)
        is_floating = inputs[0].dtype.is_floating
        template = c if is_floating else c_integer or c
        assert template is not None
        if is_floating and not vectorises and output.least_size > 1:
            # In a loop of its own, it keeps no other op from being vectorised.
            return writer.copy(mapped(writer, output, template, list(map(writer.reusable, inputs))))
        return mapped(writer, output, template, inputs, None if is_floating else check)

    return Primitive(
        name,
        _broadcasting(among, result),
        numpy=numpy,
        native=native if c else None,
        weight=weight(c or ""),
        fuses=vectorises,
        sympy=sympy,
        elementwise=True,
        fresh=True,
        can_fail=lambda x, *_: check is not None and not x.dtype.is_floating,
        **traits,
    )


def staircase(result: Any, *_: Any) -> Any:
    """The `piece` of an op that is constant between its jumps."""
    return result


def composed(
    name: str,
    among: tuple[DType, ...],
    expand: Callable[..., Tensor],
    sympy: Callable[..., Any],
    **traits: Any,
) -> Composite:
    """Declare an op like those of `pointwise`, but made of others."""
    return Composite(
        name, expand, infer=_broadcasting(among), sympy=sympy, elementwise=True, **traits
    )


def _broadcasting(among: tuple[DType, ...], result: DType | None = None) -> Callable[..., Spec]:
    def infer(*inputs: Spec, **_: Any) -> Spec:
        if any(x.depth for x in inputs):
            raise TypeError("the flow of a TensorArray is a list. Use the array's read or stack")
        dtype = specs.same_dtype(*inputs, among=among)
        return Spec(result or dtype, specs.broadcast_shapes(*(x.shape for x in inputs)))

    return infer


def unary(definition: Definition, name: str, doc: str) -> Callable[..., Tensor]:
    """The public function `(x, name=None)` of an op."""

    def function(x: Any, name: str | None = None) -> Tensor:
        return definition(as_tensor(x), name=name)

    return published(function, name, doc)


def binary(definition: Definition, name: str, doc: str) -> Callable[..., Tensor]:
    """The public function `(x, y, name=None)` of an op."""

    def function(x: Any, y: Any, name: str | None = None) -> Tensor:
        return definition(*operands(x, y), name=name)

    return published(function, name, doc)


def also_sparse(function: Function) -> Function:
    """Let a function that maps 0 to 0 take a `SparseTensor` too, and map the stored values."""

    @functools.wraps(function)
    def entry(x: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(x, Bundle) and hasattr(x, "with_values"):
            sparse: Any = x
            with sparse.graph.as_default():
                return sparse.with_values(function(sparse.values, *args, **kwargs))
        return function(x, *args, **kwargs)

    return cast(Function, entry)


def example(summary: str, call: str, output: str) -> str:
    """A docstring whose example runs as a doctest."""
    return f"{summary}\n\n>>> print({call}.eval())\n{output}\n"


BOOL = (dtypes.bool,)
