"""`Assert` and `check_numerics`: the primitives that are there to raise."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from autodiff.base import dtypes, specs
from autodiff.base.dtypes import DType
from autodiff.base.specs import Array, Spec
from autodiff.graph.op_types import Effect
from autodiff.graph.primitives import Primitive
from autodiff.graph.scopes import name_scope
from autodiff.graph.tensor import Operation, Tensor, TensorLike
from autodiff.loops.expressions import (
    Number,
    cast,
    imaginary_part,
    not_equal,
    real_part,
    reinterpret,
)
from autodiff.loops.functions import is_infinite, is_nan
from autodiff.loops.grids import Grid
from autodiff.loops.memory import Index, as_index, most
from autodiff.loops.writer import Writer
from autodiff.ops.base.calling import either, public
from autodiff.ops.base.conversion import as_tensor, as_text, get_static_value, required_integer
from autodiff.ops.base.effects import holds
from autodiff.ops.outside.printing import first_elements, leading_words, word_for

__all__ = ["Assert", "check_numerics", "verify_tensor_all_finite"]

MOST_SHOWN = 256
"""The most elements of one tensor in a message. Native code has a line for each."""

Texts = tuple[str | None, ...]
"""The parts of a message, with None where the next tensor goes."""


def failed_assertion(texts: Texts, summaries: list[str]) -> str:
    remaining = iter(summaries)
    return " ".join(next(remaining) if t is None else t for t in texts)


def check_condition(condition: Array, *data: Array, texts: Texts, summarize: int) -> None:
    if np.ndim(condition):
        raise ValueError(f"the condition must have rank 0, not shape {condition.shape}")
    if not condition:
        raise ValueError(failed_assertion(texts, [first_elements(x, summarize) for x in data]))


def _infer_assert(condition: Spec, *data: Spec, **_: Any) -> list[Spec]:
    specs.same_dtype(condition, among=(dtypes.bool,))
    specs.with_rank(condition, 0, "the condition")
    return []


class _Message(str):
    """A failed assertion's message. C reports only integers, so floats come as their bits."""

    texts: Texts
    shown: list[tuple[Spec, int]]
    """Each tensor, and the most elements that are reported after its sizes."""

    def format(self, *report: Any, **_: Any) -> str:
        summaries, rest = [], np.array(report, np.int64)
        for spec, count in self.shown:
            sizes = [len(spec.static_shape), count * len(_parts_of(spec.dtype))]
            shape, numbers, rest = np.split(rest, np.cumsum(sizes))
            wide = dtypes.in_double(spec.dtype)
            elements = numbers.view(wide.numpy) if wide.is_inexact else numbers
            words = [word_for(x) for x in elements[: shape.prod()].astype(spec.dtype.numpy)]
            summaries.append(leading_words(words, tuple(shape)))
        return failed_assertion(self.texts, summaries)


def _parts_of(dtype: DType) -> list[Callable[[Number], Number]]:
    return [real_part, imaginary_part] if dtype.is_complex else [real_part]


def _native_assert(
    writer: Writer, result: None, condition: Grid, *data: Grid, texts: Texts, summarize: int
) -> None:
    message, details = _Message("assertion failed"), []
    message.texts, message.shown = texts, [(x.spec, min(most(x.size), summarize)) for x in data]
    with writer.when(~condition[()]):
        for x, (_, count) in zip(data, message.shown, strict=True):
            wanted = itertools.product(range(count), _parts_of(x.dtype))
            details += [*x.shape, *(_reported(writer, x, k, part) for k, part in wanted)]
        writer.require(False, message if details else message.format(), *details)


def _reported(writer: Writer, x: Grid, position: Any, part: Callable[[Number], Number]) -> Number:
    number, place = writer.variable(0), list[Index]()
    with writer.when(as_index(x.size) > position):
        for size in reversed(x.shape):
            place.insert(0, writer.index(position % size))
            position = position // size
        element = part(x[place])
        if x.dtype.is_inexact:
            element = reinterpret(cast(element, dtypes.float64), dtypes.int64)
        writer.assign(number, element)
    return number


ASSERT = Primitive(
    "Assert",
    _infer_assert,
    numpy=check_condition,
    native=_native_assert,
    any_size=True,
    effect=Effect.CHECK,
    can_fail=lambda condition, *data: not holds(condition),
)


@public
def Assert(
    condition: Any, data: Iterable[Any], summarize: int | None = None, name: str | None = None
) -> Operation:
    """Return an op that raises InvalidArgumentError, showing `data`, unless the condition holds.

    It runs only if it is fetched or a control dependency. `summarize` elements (3) of each tensor
    are shown.

    >>> try:
    ...     tf.Assert(False, ["too large:", [1.5, 2, 3, 4]]).run()
    ... except tf.errors.InvalidArgumentError as error:
    ...     print(error.message.splitlines()[0])
    assertion failed: [too large:] [1.5 2 3...].
    """
    with name_scope(name, "Assert"):
        count = shown_count(summarize)
        parts = [_text_or_tensor(item, count) for item in listed_data(data)]
        return ASSERT.build(
            as_tensor(condition, dtypes.bool),
            *(part for part in parts if isinstance(part, Tensor)),
            texts=("assertion failed:", *(x if isinstance(x, str) else None for x in parts)),
            summarize=count,
        )


def shown_count(summarize: int | None) -> int:
    count = 3 if summarize is None else required_integer(summarize, "summarize")
    return count if 0 <= count < MOST_SHOWN else MOST_SHOWN


def listed_data(data: Any) -> Sequence[Any]:
    if isinstance(data, TensorLike | str | bytes) or not isinstance(data, Iterable):
        raise TypeError(f"`data` must be a list of tensors and strings, not {data!r}.")
    return list(data)


def _text_or_tensor(item: Any, count: int) -> str | Tensor:
    """Constant text becomes part of the op, since a string input would keep it out of C."""
    if isinstance(item, str):
        return f"[{item}]"
    tensor = as_tensor(item)
    text = get_static_value(tensor) if tensor.dtype is dtypes.string else None
    return tensor if text is None else first_elements(np.asarray(text, object), count)


def checked_numerics(x: Array, *, message: str) -> Array:
    if not np.isfinite(x).all():
        raise ValueError(not_finite(message, bool(np.isinf(x).any()), bool(np.isnan(x).any())))
    return x


def not_finite(message: str, has_infinity: bool, has_nan: bool) -> str:
    found = " and ".join(name for name, has in [("Inf", has_infinity), ("NaN", has_nan)] if has)
    return f"{message} : Tensor had {found} values"


def _native_check_numerics(writer: Writer, result: Spec, x: Grid, *, message: str) -> Grid:
    x = writer.reusable(x)
    has_inf, has_nan = writer.compute(0, dtypes.int32), writer.compute(0, dtypes.int32)
    with writer.loops(x.shape) as place:
        writer.assign(has_inf, has_inf | cast(is_infinite(x[place]), dtypes.int32))
        writer.assign(has_nan, has_nan | cast(is_nan(x[place]), dtypes.int32))
    for inf, nan in [(True, False), (False, True), (True, True)]:
        is_other = not_equal(has_inf, inf) | not_equal(has_nan, nan)
        writer.require(is_other, not_finite(message, inf, nan))
    return x


CHECK_NUMERICS = Primitive(
    "CheckNumerics",
    lambda x, *, message: Spec(specs.same_dtype(x, among=dtypes.INEXACT), x.shape),
    numpy=checked_numerics,
    native=_native_check_numerics,
    sympy=lambda sympy, x, **_: x,
    elementwise=True,
    effect=Effect.CHECK,
    can_fail=True,
    any_size=True,
)


@public
def check_numerics(tensor: Any, message: str, name: str | None = None) -> Tensor:
    """Return the tensor, but raise InvalidArgumentError if it or its gradient is not all finite.

    >>> try:
    ...     tf.check_numerics(tf.log(0.0), "loss").eval()
    ... except tf.errors.InvalidArgumentError as error:
    ...     print(error.message.splitlines()[0])
    loss : Tensor had Inf values.
    """
    return CHECK_NUMERICS(as_tensor(tensor), message=as_text(message, "message"), name=name)


@public
def verify_tensor_all_finite(
    t: Any = None, msg: Any = None, name: str | None = None, x: Any = None, message: Any = None
) -> Tensor:
    """Return what `check_numerics` does. `x` and `message` are other names for `t` and `msg`.

    >>> print(tf.verify_tensor_all_finite(1.0, "loss").eval())
    1.0
    """
    return check_numerics(either("t", t, "x", x), either("msg", msg, "message", message), name)
