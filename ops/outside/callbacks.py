"""`py_func`: a Python function as an op."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from autodiff.base import blas, dtypes, errors
from autodiff.base.dtypes import DType
from autodiff.base.real_views import in_double
from autodiff.base.specs import Array, Spec
from autodiff.graph.op_types import Effect
from autodiff.graph.primitives import Primitive
from autodiff.ops.base.arrays import encoded
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import as_tensors

__all__ = ["numpy_function", "py_func"]

_ERRORS: dict[type[Exception], type[errors.OpError]] = {
    ValueError: errors.InvalidArgumentError,
    TypeError: errors.InvalidArgumentError,
    StopIteration: errors.OutOfRangeError,
    MemoryError: errors.ResourceExhaustedError,
    NotImplementedError: errors.UnimplementedError,
}


class Callback:
    """A user's function, whose exceptions become the errors of a run. It pickles if that does."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def __call__(self, *arguments: Any) -> Any:
        try:
            with blas.ONE_THREAD.suspended():
                return self.function(*arguments)
        except errors.OpError as error:
            raise _error_class(error)(None, None, error.message) from error
        except Exception as error:
            raise _error_class(error)(None, None, f"{type(error).__name__}: {error}") from error


def _error_class(error: Exception) -> type[errors.OpError]:
    for kind in type(error).__mro__:
        if kind in _ERRORS or kind.__module__ == errors.__name__:
            return _ERRORS.get(kind, kind)
    return errors.UnknownError


def call_python(
    *arrays: Array, func: Callable[..., Any], Tout: tuple[Any, ...], narrowest_float: Any
) -> Any:
    # Copies go in and come out, so the function can change or keep whatever it has seen.
    returned = func(*[np.array(array)[()] for array in arrays])
    if not Tout:
        return None
    results = list(returned) if isinstance(returned, list | tuple) else [returned]
    if len(Tout) == 1 and len(results) != 1:
        raise ValueError(
            f"the function returned {len(results)} values where Tout lists one; "
            "a list counts as several values, so return an array"
        )
    if len(results) != len(Tout):
        raise ValueError(f"the function returned {len(results)} values for the {len(Tout)} of Tout")
    checked = [
        returned_array(result, position, np.dtype(dtype), narrowest_float)
        for position, (result, dtype) in enumerate(zip(results, Tout, strict=True))
    ]
    return checked[0] if len(checked) == 1 else checked


def returned_array(result: Any, position: int, dtype: Any, narrowest_float: Any) -> Array:
    if result is None:
        raise ValueError(f"the function returned None as its value {position}")
    try:
        array = np.array(result, object if dtype.kind == "O" else None, order="C")
    except (TypeError, ValueError) as error:
        raise ValueError(f"value {position} of the function is not an array: {error}") from error
    may_be_masked = isinstance(result, list | tuple) or hasattr(result, "mask")
    if may_be_masked and np.ma.is_masked(np.ma.asanyarray(result)):
        raise ValueError(f"value {position} of the function has masked elements; use .filled()")
    if dtype.kind == "O":
        if not all(isinstance(item, str | bytes) for item in array.flat):
            raise ValueError(f"value {position} of the function is not all text, as Tout says")
        return encoded(array)
    if dtype.kind in "fc" and array.dtype.kind == dtype.kind and narrowest_float is np.float64:
        return np.asarray(in_double(array))
    if array.dtype.newbyteorder("=") != dtype:
        raise ValueError(
            f"value {position} of the function is {array.dtype.name}, but Tout says {dtype.name}; "
            f"convert it with np.asarray(value, np.{dtype.name})"
        )
    return array.astype(dtype, copy=False)


def with_floats_widened(results: Iterable[Spec], narrowest_float: DType) -> list[Spec]:
    """`narrowest_float` is float16, but float64 in a program that was widened for checking."""
    if narrowest_float is not dtypes.float64:
        return list(results)
    return [Spec(dtypes.in_double(x.dtype), x.shape) if x.dtype.is_inexact else x for x in results]


def _infer(*inputs: Spec, Tout: tuple[DType, ...], narrowest_float: DType, **_: Any) -> list[Spec]:
    return with_floats_widened((Spec(dtype, None) for dtype in Tout), narrowest_float)


PY_FUNC, PY_FUNC_STATELESS = (
    Primitive(name, _infer, numpy=call_python, effect=Effect.OUTSIDE, can_fail=True, ends_loop=True)
    for name in ("PyFunc", "PyFuncStateless")
)


@public
def py_func(
    func: Callable[..., Any], inp: Any, Tout: Any, stateful: bool = True, name: str | None = None
) -> Any:
    """Return what `func` gives for copies of the arrays `inp`, as tensors of unknown shape.

    For one dtype in `Tout` that is a tensor, for a list a list, and for none the op. To
    differentiate it, use `custom_gradient`, or `gradient_override_map` with the type "PyFunc",
    which is "PyFuncStateless" if not `stateful`.

    >>> tf.py_func(np.sort, [[3.0, 1.0]], tf.float32).eval()
    array([1., 3.], dtype=float32)
    """
    if not callable(func):
        raise TypeError(f"`func` must be callable, not {func!r}.")
    is_list = isinstance(Tout, list | tuple | None)
    inputs = as_tensors(inp, "inp")
    op = (PY_FUNC if stateful else PY_FUNC_STATELESS).build(
        *inputs,
        func=Callback(func),
        Tin=tuple(x.dtype for x in inputs),
        Tout=tuple(map(dtypes.as_dtype, (Tout or ()) if is_list else [Tout])),
        narrowest_float=dtypes.float16,
        name=name,
    )
    return (list(op.outputs) or op) if is_list else op.outputs[0]


numpy_function = py_func
