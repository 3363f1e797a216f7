"""`check_op`: the tests that every op of the library gets, for a user's op."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from autodiff.base import dtypes, nest
from autodiff.base.dtypes import is_differentiable
from autodiff.base.errors import OpError
from autodiff.base.specs import Array, Shape
from autodiff.checking.checker import check_gradients
from autodiff.compiler import native
from autodiff.controlflow.while_loop import while_loop
from autodiff.gradients.builder import gradients
from autodiff.graph.tensor import Graph, Tensor
from autodiff.ops.base.arrays import to_array
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.elementwise import cast
from autodiff.ops.base.identities import with_shape
from autodiff.ops.base.joining import concat
from autodiff.ops.base.real_pairs import as_pairs
from autodiff.ops.base.shaping import reshape
from autodiff.ops.base.sources import constant, placeholder
from autodiff.ops.math.reductions import reduce_sum
from autodiff.ops.math.transcendental import asinh
from autodiff.ops.state.variable_collections import global_variables_initializer
from autodiff.runtime.session import Session

__all__ = ["check_op"]

Function = Callable[..., Any]

_SHAPES: dict[str, Callable[[Array], Shape]] = {
    "known shapes": lambda array: array.shape,
    "unknown sizes": lambda array: (None,) * array.ndim,
    "unknown ranks": lambda array: None,
}


def check_op(function: Function, *samples: Any, order: int = 2) -> None:
    """Raise an AssertionError unless `function`, which builds an op, passes the generic tests.

    The samples are its arguments, as arrays; or each is a tuple of arguments. The tests are:
    results of the declared dtypes and shapes; the same values and gradients in float32 and float64,
    with unknown shapes, and on both back ends; and right derivatives up to `order`, also in a loop.

    >>> cube = tf.define_op(
    ...     "Cube",
    ...     lambda x: x**3,
    ...     infer=lambda x: x,
    ...     gradient=lambda op, grad: 3 * op.inputs[0] ** 2 * grad,
    ... )
    >>> tf.test.check_op(cube, [0.5, -2.0])
    """
    __tracebackhide__ = True
    if not callable(function):
        raise TypeError(f"check_op takes a function that builds an op, not {function!r}.")
    if not samples:
        raise ValueError("check_op needs a sample: an array for each argument of the function.")
    if isinstance(order, bool) or not isinstance(order, Integral):
        raise TypeError(f"order must be an integer, not {order!r}.")
    if order < 0:
        raise ValueError(f"order must not be negative, but is {order}.")
    for number, arrays in enumerate(_argument_lists(function, samples)):
        if failure := next(_failures(function, arrays, order), None):
            name = getattr(function, "__name__", "The function")
            raise AssertionError(f"{name} fails on sample {number} {failure}")


def _argument_lists(function: Function, samples: Sequence[Any]) -> list[list[Array]]:
    def is_several(sample: Any) -> bool:
        is_list = isinstance(sample, list) and any(isinstance(x, np.ndarray) for x in sample)
        return is_list or isinstance(sample, tuple)

    if all(map(is_several, samples)):
        return [list(map(_as_array, sample)) for sample in samples]
    arrays = list(map(_as_array, samples))
    return [[array] for array in arrays] if _takes_one(function) else [arrays]


def _takes_one(function: Function) -> bool:
    kernel = getattr(getattr(function, "_kernel", None), "function", function)
    if isinstance(kernel, np.ufunc):
        return kernel.nin == 1
    try:
        parameters = inspect.signature(kernel).parameters.values()
    except (TypeError, ValueError):
        return False
    positional = [p for p in parameters if p.kind < p.KEYWORD_ONLY and p.name != "name"]
    return len(positional) == 1 and positional[0].kind is not inspect.Parameter.VAR_POSITIONAL


def _as_array(value: Any) -> Array:
    is_python_float = not hasattr(value, "dtype") and np.asarray(value).dtype.kind == "f"
    return to_array(value, dtypes.float64 if is_python_float else None)


class _Case:
    """The op in a graph of its own, for one dtype and one kind of shape."""

    def __init__(self, function: Function, arrays: list[Array], shapes: str) -> None:
        self.function, self.graph = function, Graph()
        self.graph.seed = 0
        with self.graph.as_default():
            self.inputs = [placeholder(a.dtype, _SHAPES[shapes](a)) for a in arrays]
            self.results = self.call(self.inputs)
        self.feeds = dict(zip(self.inputs, arrays, strict=True))
        self.xs = [x for x in self.inputs if is_differentiable(x.dtype)]

    def call(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        return list(map(as_tensor, nest.flatten(self.function(*inputs))))

    def slopes(self) -> list[Tensor]:
        with self.graph.as_default():
            loss = reduce_sum(asinh(_flattened(self.results)))
            return list(map(as_tensor, gradients(loss, self.xs, unconnected_gradients="zero")))

    def run(self, fetches: list[Tensor], backend: str) -> list[Array]:
        with Session(graph=self.graph, backend=backend) as session:
            session.run(global_variables_initializer())
            return list(map(np.asarray, session.run(fetches, self.feeds)))

    def looped(self) -> Tensor:
        """The sum of two iterations' results, in which the inputs are loop variables."""

        def step(count: Tensor, inputs: list[Tensor], total: Tensor) -> Any:
            total += with_shape(reduce_sum(asinh(_flattened(self.call(inputs)))), ())
            moved = [x * (1 - 2**-10) if is_differentiable(x.dtype) else x for x in inputs]
            return count + 1, moved, total

        with self.graph.as_default():
            start = [0, self.inputs, constant(0, dtypes.float64)]
            total: Tensor = while_loop(lambda count, *_: count < 2, step, start)[2]
            return total


def _flattened(results: list[Tensor]) -> Tensor:
    floats = [as_pairs(y) for y in results if is_differentiable(y.dtype)]
    return concat([reshape(cast(y, dtypes.float64), [-1]) for y in floats], 0)


def _failures(function: Function, arrays: list[Array], order: int) -> Iterator[str]:
    """Each is the rest of a sentence: when the op fails, and how."""
    reference = None
    for dtype, given in _in_each_dtype(function, arrays):
        for shapes in _SHAPES if reference is None else ["known shapes"]:
            when = f"in {dtype} with {shapes}"
            try:
                case = _Case(function, given, shapes)
                has_floats = case.xs and any(is_differentiable(y.dtype) for y in case.results)
                slopes = case.slopes() if order and has_floats else []
                if slopes and shapes == "known shapes":
                    yield from _wrong_derivatives(case, order, dtype)
                reference = reference or case.run(case.results + slopes, "numpy")
                yield from _wrong_values(case, case.results + slopes, reference, when)
            except (LookupError, OpError, TypeError, ValueError) as error:
                # An op may need to know its inputs' ranks, if it says so while the graph is built.
                if not (shapes == "unknown ranks" and isinstance(error, TypeError | ValueError)):
                    yield f"{when}: {type(error).__name__}: {error}"


def _in_each_dtype(function: Function, arrays: list[Array]) -> Iterator[tuple[str, list[Array]]]:
    """The sample as it is, and then in the other precisions that the op takes."""
    own = {array.real.dtype for array in arrays if array.dtype.kind in "fc"}
    yield _inexact_names(arrays) or "its dtypes", arrays
    for dtype in (x for x in (dtypes.float32, dtypes.float64) if own and x.numpy not in own):
        kinds = {"f": dtype.numpy, "c": dtypes.complex_of(dtype).numpy}
        converted = [a.astype(kinds.get(a.dtype.kind, a.dtype)) for a in arrays]
        try:
            results = _Case(function, converted, "known shapes").results
        except (TypeError, ValueError):
            continue
        if all(y.dtype.real_dtype is dtype for y in results if y.dtype.is_inexact):
            yield _inexact_names(converted), converted


def _inexact_names(arrays: list[Array]) -> str:
    return " and ".join(sorted({array.dtype.name for array in arrays if array.dtype.kind in "fc"}))


def _wrong_derivatives(case: _Case, order: int, dtype: str) -> Iterator[str]:
    with case.graph.as_default():
        floats = [y for y in case.results if is_differentiable(y.dtype)]
        flat = floats[0] if len(floats) == 1 else _flattened(floats)
        # In the loop the cotangent depends on x too, as it does in a larger graph.
        ys = {"": flat, ", inside a loop": case.looped()}
    for place, y in ys.items():
        if not (report := check_gradients(y, case.xs, case.feeds, order)):
            yield f"in {dtype}{place}. The verdict is {report}"


def _wrong_values(
    case: _Case, fetches: list[Tensor], reference: list[Array], when: str
) -> Iterator[str]:
    for backend in ["numpy", "native"] if native.find_compiler() else ["numpy"]:
        found = case.run(fetches, backend)
        for k, (tensor, got, wanted) in enumerate(zip(fetches, found, reference, strict=True)):
            count = len(case.results)
            what = f"result {k}" if k < count else f"the gradient for float input {k - count}"
            if not tensor.shape.is_compatible_with(got.shape):
                yield f"{when}: {what} has the shape {got.shape}, not {tensor.shape} as declared."
            if not _is_close(got, wanted):
                yield (
                    f"{when}: on the {backend} back end, {what} is\n{got}\nbut for the sample as "
                    f"given, on the numpy back end, it is\n{wanted}"
                )


def _is_close(got: Array, wanted: Array) -> bool:
    if got.shape != wanted.shape or got.dtype.kind not in "fc":
        return np.array_equal(got, wanted)
    tolerance = max(float(np.finfo(array.dtype).eps) for array in (got, wanted)) ** 0.6
    largest = float(np.abs(wanted[np.isfinite(wanted)]).max(initial=0))
    return np.allclose(got, wanted, tolerance, tolerance * max(largest, 1e-2), equal_nan=True)
