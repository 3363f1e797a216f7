"""The `assert_*` functions. Each raises while the graph is built if it can, or else in the run."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from autodiff.base import dtypes
from autodiff.base.errors import InvalidArgumentError
from autodiff.base.origins import user_line
from autodiff.graph.scopes import name_scope
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.base import logic, shaping
from autodiff.ops.base.calling import public, published
from autodiff.ops.base.conversion import as_tensor, get_static_value, is_tensor, operands, peek
from autodiff.ops.base.effects import no_op
from autodiff.ops.math.reductions import reduce_all
from autodiff.ops.outside.checks import Assert, failed_assertion, listed_data, shown_count
from autodiff.ops.outside.printing import first_elements
from autodiff.ops.sparse.sparse_tensor import SparseTensor

__all__ = [
    "assert_equal",
    "assert_greater",
    "assert_greater_equal",
    "assert_integer",
    "assert_less",
    "assert_less_equal",
    "assert_near",
    "assert_negative",
    "assert_non_negative",
    "assert_non_positive",
    "assert_none_equal",
    "assert_positive",
    "assert_rank",
    "assert_rank_at_least",
    "assert_rank_in",
    "assert_scalar",
    "assert_type",
]

_RELATIONS: dict[str, tuple[Callable[..., Tensor], Callable[[Any, Any], Any]]] = {
    "==": (logic.equal, operator.eq),
    "!=": (logic.not_equal, operator.ne),
    "<": (logic.less, operator.lt),
    "<=": (logic.less_equal, operator.le),
    ">": (logic.greater, operator.gt),
    ">=": (logic.greater_equal, operator.ge),
}
"""The op and the Python operator for each sign."""
_SUMMARY = "Return an op that raises InvalidArgumentError unless x {} {} at every element."


def _shown(message: Any, data: Any, claim: str, **tensors: Tensor) -> list[Any]:
    """What a failure shows: the user's message, and then the user's data or else ours."""
    if data is None:
        data = [claim, *(p for key, x in tensors.items() for p in (f"{key} ({x.name}) = ", x))]
    return [*([] if message is None else [message]), *listed_data(data)]


def _assert_relation(
    sign: str, x: Tensor, y: Tensor, shown: list[Any], summarize: Any
) -> Operation:
    build, compare = _RELATIONS[sign]
    condition = reduce_all(build(x, y))
    left, right = peek(x), peek(y)
    if left is not None and right is not None and not np.all(compare(left, right)):
        summaries = [_summary(item, shown_count(summarize)) for item in shown]
        text = failed_assertion((None,) * len(shown), summaries)
        raise InvalidArgumentError(None, None, f"{text}\n  at {user_line()}")
    return Assert(condition, shown, summarize)


def _summary(item: Any, count: int) -> str:
    tensor = as_tensor(item)
    value = peek(tensor)
    return f"[{tensor.name}]" if value is None else first_elements(value, count)


def _between_two(function_name: str, sign: str, example: str) -> Callable[..., Operation]:
    def function(
        x: Any,
        y: Any,
        data: Any = None,
        summarize: int | None = None,
        message: Any = None,
        name: str | None = None,
    ) -> Operation:
        with name_scope(name, function_name):
            x, y = operands(x, y)
            shown = _shown(message, data, f"Condition x {sign} y did not hold:", x=x, y=y)
            return _assert_relation(sign, x, y, shown, summarize)

    return _published(function, function_name, _SUMMARY.format(sign, "y"), example)


def _against_zero(function_name: str, sign: str, example: str) -> Callable[..., Operation]:
    def function(
        x: Any,
        data: Any = None,
        summarize: int | None = None,
        message: Any = None,
        name: str | None = None,
    ) -> Operation:
        with name_scope(name, function_name):
            x, zero = operands(x, 0)
            shown = _shown(message, data, f"Condition x {sign} 0 did not hold:", x=x)
            return _assert_relation(sign, x, zero, shown, summarize)

    return _published(function, function_name, _SUMMARY.format(sign, 0), example)


def _published(
    function: Callable[..., Operation], name: str, summary: str, example: str
) -> Callable[..., Operation]:
    return published(function, name, f"{summary}\n\n>>> tf.{name}({example}).run()\n")


assert_equal = _between_two("assert_equal", "==", "[2, 2], 2")
assert_none_equal = _between_two("assert_none_equal", "!=", "[1, 3], 2")
assert_less = _between_two("assert_less", "<", "[0, 1], 2")
assert_less_equal = _between_two("assert_less_equal", "<=", "[1, 2], 2")
assert_greater = _between_two("assert_greater", ">", "[3, 4], 2")
assert_greater_equal = _between_two("assert_greater_equal", ">=", "[2, 3], 2")
assert_positive = _against_zero("assert_positive", ">", "[1, 2]")
assert_non_negative = _against_zero("assert_non_negative", ">=", "[0, 1]")
assert_negative = _against_zero("assert_negative", "<", "[-1, -2]")
assert_non_positive = _against_zero("assert_non_positive", "<=", "[0, -1]")


@public
def assert_near(
    x: Any,
    y: Any,
    rtol: Any = None,
    atol: Any = None,
    data: Any = None,
    summarize: int | None = None,
    message: Any = None,
    name: str | None = None,
) -> Operation:
    """Return an op that raises unless |x - y| <= atol + rtol |y|. Both default to 10 epsilons.

    >>> tf.assert_near(1.0, 1.05, atol=0.1).run()
    """
    with name_scope(name, "assert_near"):
        x, y = operands(x, y)
        if not x.dtype.is_inexact:
            raise TypeError(f"assert_near compares floats, not {x.dtype.name}. Use assert_equal.")
        default = 10 * np.finfo(x.dtype.numpy).eps
        rtol, atol = (
            as_tensor(default if t is None else t, x.dtype.real_dtype) for t in (rtol, atol)
        )
        shown = _shown(message, data, "x and y are not near:", x=x, y=y, rtol=rtol, atol=atol)
        gap = abs(x - y)
        # An infinite y would make the tolerance infinite too.
        is_near = logic.equal(x, y) | ((gap <= atol + rtol * abs(y)) & (gap < np.inf))
        return Assert(reduce_all(is_near), shown, summarize)


def _assert_rank(
    x: Any, sign: str, ranks: Iterable[Any], data: Any, summarize: Any, message: Any
) -> Operation:
    """Assert that the rank of `x` has this relation to any of `ranks`."""
    build, compare = _RELATIONS[sign]
    shape = x.dense_shape if isinstance(x, SparseTensor) else None
    x = as_tensor(x) if shape is None else x
    wanted = [_checked_rank(rank) for rank in ranks]
    known = [get_static_value(rank) for rank in wanted]
    claim = f"{getattr(x, 'name', 'x')} must have rank{' at least' if sign == '>=' else ''}"
    if x.shape.rank is not None and None not in known:
        if not any(compare(x.shape.rank, rank) for rank in known):
            raise ValueError(
                f"{_prefix(message)}Tensor {claim} "
                f"{' or '.join(map(str, known))}, but has shape {x.shape}.\n  at {user_line()}"
            )
        return no_op("static_checks_determined_all_ok")
    shape = shaping.shape(x) if shape is None else shape
    condition = as_tensor(False)
    for rank in wanted:
        condition |= build(shaping.size(shape), rank)
    data = [f"Tensor {claim}", *wanted, "but has shape", shape] if data is None else data
    return Assert(condition, _shown(message, data, ""), summarize)


def _checked_rank(rank: Any) -> Tensor:
    tensor = as_tensor(operator.index(rank) if isinstance(rank, np.integer) else rank)
    if tensor.dtype is not dtypes.int32:
        raise TypeError(f"A rank must be int32, not {tensor.dtype.name}.")
    if tensor.spec.rank not in (None, 0):
        raise ValueError(f"A rank must be a scalar, not of shape {tensor.shape}.")
    return tensor


def _of_rank(function_name: str, sign: str, claim: str, example: int) -> Callable[..., Operation]:
    def function(
        x: Any,
        rank: Any,
        data: Any = None,
        summarize: int | None = None,
        message: Any = None,
        name: str | None = None,
    ) -> Operation:
        with name_scope(name, function_name):
            return _assert_rank(x, sign, [rank], data, summarize, message)

    summary = f"Return an op that raises unless x has {claim}."
    return _published(function, function_name, summary, f"[[1]], {example}")


assert_rank = _of_rank("assert_rank", "==", "this rank. A known rank raises ValueError at once", 2)
assert_rank_at_least = _of_rank("assert_rank_at_least", ">=", "this rank or a higher one", 1)


@public
def assert_rank_in(
    x: Any,
    ranks: Iterable[Any],
    data: Any = None,
    summarize: int | None = None,
    message: Any = None,
    name: str | None = None,
) -> Operation:
    """Return an op that raises unless the rank of x is one of `ranks`.

    >>> tf.assert_rank_in([[1]], [0, 2]).run()
    """
    with name_scope(name, "assert_rank_in"):
        return _assert_rank(x, "==", ranks, data, summarize, message)


@public
def assert_scalar(tensor: Any, name: str | None = None, message: Any = None) -> Tensor:
    """Return the tensor, or raise ValueError at once unless it is known to have rank 0.

    >>> print(tf.assert_scalar(1).eval())
    1
    """
    with name_scope(name, "assert_scalar"):
        result = as_tensor(tensor)
    if result.spec.rank != 0:
        raise ValueError(f"{_prefix(message)}Expected a scalar, but got {result!r}.")
    return result


@public
def assert_type(
    tensor: Any, tf_type: Any, message: Any = None, name: str | None = None
) -> Operation:
    """Return an op that does nothing, or raise TypeError at once if the dtype is another.

    >>> tf.assert_type(1.0, tf.float32).run()
    """
    wanted = dtypes.as_dtype(tf_type)
    return _assert_dtype(tensor, (wanted,), message, name or "assert_type")


@public
def assert_integer(x: Any, message: Any = None, name: str | None = None) -> Operation:
    """Return an op that does nothing, or raise TypeError at once unless x holds integers.

    >>> tf.assert_integer([1, 2]).run()
    """
    return _assert_dtype(x, dtypes.INTEGERS, message, name or "assert_integer")


def _assert_dtype(x: Any, among: tuple[dtypes.DType, ...], message: Any, name: str) -> Operation:
    with name_scope(name):
        x = x if is_tensor(x) else as_tensor(x)
        if x.dtype not in among:
            raise TypeError(f"{_prefix(message)}Expected {dtypes.names(among)}, but got {x!r}.")
        return no_op("statically_determined_correct_type")


def _prefix(message: Any) -> str:
    return "" if message is None else f"{message}. "
