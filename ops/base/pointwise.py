"""The declaration that all elementwise primitives share."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from autodiff.base import dtypes, specs
from autodiff.base.dtypes import DType
from autodiff.base.specs import Spec
from autodiff.graph.bundles import Bundle
from autodiff.graph.composites import Composite
from autodiff.graph.definitions import Definition
from autodiff.graph.primitives import Primitive
from autodiff.graph.tensor import Tensor
from autodiff.loops.expressions import Number, Register, operators_of, weight_of
from autodiff.loops.grids import Grid
from autodiff.loops.mapping import IntegerCheck, mapped
from autodiff.loops.memory import most
from autodiff.loops.writer import Writer
from autodiff.ops.base.calling import with_example
from autodiff.ops.base.conversion import as_tensor, operands

Function = TypeVar("Function", bound=Callable[..., Any])


def pointwise(
    name: str,
    among: tuple[DType, ...],
    numpy: str | Callable[..., Any],
    element: Callable[..., Number],
    sympy: str | Callable[..., Any] | None = None,
    *,
    for_integers: Callable[..., Number] | None = None,
    for_scalars: Callable[..., Number] | None = None,
    for_complex: Callable[..., Number] | None = None,
    check: IntegerCheck | None = None,
    result: DType | Callable[[DType], DType] | None = None,
    **traits: Any,
) -> Primitive:
    """Declare an op on broadcast operands of one dtype.

    `element` is its expression in the loop language. `for_integers` replaces that for integers,
    `for_complex` for complex numbers, and `for_scalars` where the result is a scalar of floats.
    `sympy` may name one of SymPy's functions.
    """
    arity = getattr(element, "arity", None) or element.__code__.co_argcount
    usual = dtypes.float64 if dtypes.float64 in among else among[0]

    def form(dtype: DType) -> Callable[..., Number]:
        return for_complex if for_complex and dtype.is_complex else element

    def sample(dtype: DType) -> Number:
        return form(dtype)(*[Register(dtype)] * arity)

    @functools.cache
    def vectorises(dtype: DType) -> bool:
        return all(
            one.vectorises for one in operators_of(sample(dtype if dtype.is_complex else usual))
        )

    def native(writer: Writer, output: Spec, *inputs: Grid) -> Grid:
        dtype = inputs[0].dtype
        if for_scalars and output.shape == () and dtype.is_floating:
            return mapped(writer, output, for_scalars, inputs)
        if not dtype.is_inexact:
            return mapped(writer, output, for_integers or element, inputs, check)
        if not vectorises(dtype) and most(output.least_size) > 1:
            # In a loop of its own, it keeps no other op from being vectorised.
            sources = list(map(writer.reusable, inputs))
            return writer.copy(mapped(writer, output, form(dtype), sources))
        return mapped(writer, output, form(dtype), inputs)

    return Primitive(
        name,
        _broadcasting(among, result),
        numpy=numpy,
        native=native,
        any_size=True,
        weight=weight_of(sample(usual)),
        fuses=vectorises,
        sympy=_calling(sympy, arity) if isinstance(sympy, str) else sympy,
        elementwise=True,
        fresh=True,
        can_fail=lambda x, *_: check is not None and not x.dtype.is_inexact,
        **traits,
    )


def _calling(name: str, arity: int) -> Callable[..., Any]:
    """A SymPy form has a parameter for each input."""
    if arity == 1:
        return lambda sympy, x: getattr(sympy, name)(x)
    return lambda sympy, x, y: getattr(sympy, name)(x, y)


def staircase(result: Any, *_: Any) -> Any:
    """The `piece` of an op that is constant between its jumps."""
    return result


def composed(
    name: str,
    among: tuple[DType, ...],
    expand: Callable[..., Tensor],
    sympy: Callable[..., Any] | None,
    **traits: Any,
) -> Composite:
    """Declare an op like those of `pointwise`, but made of others."""
    return Composite(
        name, expand, infer=_broadcasting(among), sympy=sympy, elementwise=True, **traits
    )


def _broadcasting(
    among: tuple[DType, ...], result: DType | Callable[[DType], DType] | None = None
) -> Callable[..., Spec]:
    def infer(*inputs: Spec, **_: Any) -> Spec:
        if any(x.depth for x in inputs):
            raise TypeError("the flow of a TensorArray is a list. Use the array's read or stack")
        dtype = specs.same_dtype(*inputs, among=among)
        given = result(dtype) if callable(result) else result or dtype
        return Spec(given, specs.broadcast_shapes(*(x.shape for x in inputs)))

    return infer


def unary(
    definition: Definition,
    summary: str,
    call: str,
    output: str,
    for_complex: Definition | None = None,
) -> Callable[..., Tensor]:
    """The public function `(x, name=None)` of an op."""

    def function(x: Any, name: str | None = None) -> Tensor:
        x = as_tensor(x)
        return (for_complex if for_complex and x.dtype.is_complex else definition)(x, name=name)

    return with_example(function, summary, call, output)


def binary(definition: Definition, summary: str, call: str, output: str) -> Callable[..., Tensor]:
    """The public function `(x, y, name=None)` of an op."""

    def function(x: Any, y: Any, name: str | None = None) -> Tensor:
        return definition(*operands(x, y), name=name)

    return with_example(function, summary, call, output)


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


BOOL = (dtypes.bool,)
