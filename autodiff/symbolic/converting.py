"""`to_sympy` and `from_sympy`. SymPy is imported when one of them is first called."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from autodiff.base import dtypes, nest
from autodiff.base.overloading import for_functions
from autodiff.graph.defaults import get_default_graph
from autodiff.graph.scopes import graph_of
from autodiff.graph.tensor import Tensor, TensorLike
from autodiff.ops.base.conversion import as_tensor, convert_to_tensor
from autodiff.ops.base.elementwise import cast
from autodiff.runtime.fetches import fed_tensor

__all__ = ["from_sympy", "to_sympy"]


def _formula_of_function(f: Callable[..., Any], args: Sequence[Any]) -> Any:
    """`to_sympy(f, args)` gives that of a NumPy function, in symbols for its float arguments.

    >>> tf.to_sympy(tf.grad(lambda x: np.sin(x * x)), (1.0,))
    2*x*cos(x**2)
    """
    from autodiff.tracing import nests
    from autodiff.tracing.inspecting import TracedCall, inspected

    def converted(traced: TracedCall) -> Any:
        if doubt := traced.without_checks().why_only_here():
            raise ValueError(f"A formula might hold only for these arguments: {doubt}")
        symbols = {*traced.arguments.values(), *traced.draws}
        given = {x: value for x, value in traced.feeds.items() if x not in symbols}
        return nests.mapped(
            lambda y: to_sympy(y, given) if isinstance(y, Tensor) else y,
            traced.result,
            nests.is_record,
        )

    return inspected(f, args, converted)


@for_functions(_formula_of_function)
def to_sympy(tensor: Any, given: Mapping[Any, Any] | None = None) -> Any:
    """Return a tensor's formula: an `Expr` for a scalar, a `Matrix` for rank 2, else an `Array`.

    Placeholders and variables are real or complex symbols of their names, with elements such as
    `x[0,1]`. `given` maps any tensor to what stands for it instead: a name, numbers or expressions.

    >>> x = tf.placeholder(tf.float32, [], name="x")
    >>> tf.to_sympy(tf.gradients(0.1 * tf.sin(x * x), x)[0])
    x*cos(x**2)/5
    """
    from autodiff.symbolic.reading import formula

    if isinstance(tensor, list | tuple) and len(tensor) and graph_of(tensor):
        return [to_sympy(item, given) for item in tensor]
    if tensor is None:
        raise TypeError("None has no formula. `gradients` gives it for an x that y does not use.")
    tensor = getattr(tensor, "handle", tensor)
    if not isinstance(tensor, Tensor):
        tensor = convert_to_tensor(tensor)
    graph = tensor.graph
    stand_ins = {fed_tensor(graph, x): value for x, value in _mapping(given, "given").items()}
    return formula(tensor, stand_ins)


def from_sympy(expr: Any, tensors: Mapping[Any, Any] | None = None, dtype: Any = None) -> Any:
    """Return the tensor of an expression, a matrix or an array; or of each in a list or dict.

    `tensors` maps symbols, or their names, to tensors. The result has `dtype`, by default that of
    the float tensors among them, or else float64. Without `dtype`, a result that needs complex
    numbers is complex, in that precision.

    >>> import sympy
    >>> x = sympy.Symbol("x")
    >>> print(tf.from_sympy(sympy.diff(x**3 / 2), {x: tf.constant([1.0, 2.0])}).eval())
    [1.5 6. ]
    """
    import sympy

    from autodiff.symbolic.numbers import checked_expression
    from autodiff.symbolic.writing import Writer

    tensors = _mapping(tensors, "tensors")
    graph = graph_of(tensors.values()) or get_default_graph()
    wanted = None if dtype is None else dtypes.as_dtype(dtype)
    dtype = _float_dtype(tensors, wanted)
    with graph.as_default(), graph.name_scope("from_sympy"):
        keys = [sympy.Symbol(x) if isinstance(x, str) else checked_expression(x) for x in tensors]
        bindings = {key: _operand(x, dtype) for key, x in zip(keys, tensors.values(), strict=True)}
        writer = Writer(bindings, wanted or dtype)

        def build(item: Any) -> Tensor:
            return _in_dtype(writer.build(checked_expression(item)), wanted, item)

        return nest.map_structure(build, expr)


def _in_dtype(result: Tensor, dtype: dtypes.DType | None, expression: Any) -> Tensor:
    if dtype is None or result.dtype.is_bool:
        return result
    if result.dtype.is_complex and not dtype.is_complex:
        raise ValueError(f"{expression!s:.80} is not a real number, as {dtype.name} needs.")
    return cast(result, dtype)


def _mapping(value: Any, name: str) -> Mapping[Any, Any]:
    if not isinstance(value, Mapping | None):
        raise TypeError(f"{name} must be a dict, not {value!r}.")
    return value or {}


def _float_dtype(tensors: Mapping[Any, Any], dtype: dtypes.DType | None) -> dtypes.DType:
    """That of real numbers, and of the parts of complex ones."""
    given = {x.dtype for x in tensors.values() if isinstance(x, TensorLike)}
    found = {kind.real_dtype for kind in given if kind.is_inexact}
    if dtype is None and len(found) > 1:
        names = " and ".join(sorted(kind.name for kind in given if kind.is_inexact))
        raise TypeError(f"The tensors are {names}. Convert them with tf.cast, or pass dtype.")
    chosen = next(iter(found), dtypes.float64) if dtype is None else dtype.real_dtype
    if not chosen.is_floating:
        raise TypeError(f"from_sympy computes in floats, not in {chosen.name}.")
    return chosen


def _operand(value: Any, dtype: dtypes.DType) -> Tensor:
    kind = (value.dtype.numpy if isinstance(value, TensorLike) else np.asarray(value).dtype).kind
    if kind == "b":
        return as_tensor(value)
    dtype = dtypes.complex_of(dtype) if kind == "c" else dtype
    return cast(as_tensor(value, dtype), dtype)
