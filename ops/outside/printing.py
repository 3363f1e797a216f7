"""Ops that print while the graph runs, with tensors laid out as TensorFlow prints them."""

from __future__ import annotations

import operator
import os
import sys
from typing import Any

import numpy as np

from autodiff.base import dtypes, nest, specs
from autodiff.base.errors import NotFoundError
from autodiff.base.specs import Array, Spec
from autodiff.graph.bundles import Bundle
from autodiff.graph.op_types import Effect
from autodiff.graph.primitives import Primitive
from autodiff.graph.tensor import Operation, Tensor, TensorLike
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import as_tensor, as_tensors, as_text, is_tensor

__all__ = ["Print", "print"]


def word_for(element: Any) -> str:
    """One element. A float gets few digits if those identify it, and otherwise all."""
    if isinstance(element, bytes):
        return element.decode(errors="backslashreplace")
    if isinstance(element, np.complexfloating):
        real, imaginary = word_for(element.real), word_for(element.imag)
        return f"({real}{'' if imaginary.startswith('-') else '+'}{imaginary}j)"
    if not isinstance(element, np.floating):
        return str(int(element))
    kind, few, many = (np.float64, 15, 17) if element.itemsize == 8 else (np.float32, 6, 9)
    short = f"{float(element):.{few}g}"
    with np.errstate(all="ignore"):
        return short if kind(short) == element else f"{float(element):.{many}g}"


def first_elements(array: Array, count: int) -> str:
    """The text of `Print` and `Assert`: the first `count` elements, or all if it is negative."""
    flat = np.ravel(array)
    return leading_words([word_for(x) for x in (flat if count < 0 else flat[:count])], array.shape)


def leading_words(words: list[str], shape: tuple[int, ...]) -> str:
    def row(words: list[str], shape: tuple[int, ...]) -> str:
        if len(shape) > 1:
            return f"[{rows(words, shape)}]"
        return f"[{' '.join(words)}{'...' if len(words) < shape[0] else ''}]"

    def rows(words: list[str], shape: tuple[int, ...]) -> str:
        step = max(int(np.prod(shape[1:])), 1)
        return "".join(row(words[k : k + step], shape[1:]) for k in range(0, len(words), step))

    text = rows(words, shape) if len(shape) > 1 else " ".join(words)
    return f"[{text}{'...' if len(words) < int(np.prod(shape)) else ''}]"


def outer_elements(array: Any, count: int, depth: int = 0) -> str:
    """The text of `print`: `count` elements from each end of each axis, or all if negative."""
    if isinstance(array, bytes):
        escapes = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r", "\t": "\\t"}
        return '"' + "".join(escapes.get(c, c) for c in word_for(array)) + '"'
    if array.ndim == 0:
        return outer_elements(array[()], count) if array.dtype == object else word_for(array[()])
    size = len(array)
    shown = (
        [*range(count), -1, *range(size - count, size)] if 0 <= 2 * count < size else range(size)
    )
    parts = ["..." if k < 0 else outer_elements(array[k], count, depth + 1) for k in shown]
    gap = " " if array.ndim == 1 else "\n" * (array.ndim - 1) + " " * (depth + 1)
    return f"[{gap.join(parts)}]"


class Allowance:
    """How many more times an op may print. Calling it uses one up, if there is one."""

    def __init__(self, count: int) -> None:
        self.count = count

    def __call__(self) -> bool:
        self.count -= 1
        return self.count >= 0


def print_in_passing(
    x: Array, *data: Array, message: str, summarize: int, allowance: Allowance | None
) -> Array:
    import sys

    if allowance is None or allowance():
        sys.stderr.write(message + "".join(first_elements(d, summarize) for d in data) + "\n")
        sys.stderr.flush()
    return x


PRINT = Primitive(
    "Print",
    lambda x, *data, **_: x.without_entries(),
    numpy=print_in_passing,
    passes_through=True,
    effect=Effect.OUTSIDE,
)


@public
def Print(
    input_: Any,
    data: Any,
    message: str | None = None,
    first_n: int | None = None,
    summarize: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Return `input_`, and write `message` and the list `data` to stderr whenever it is computed.

    It prints only the first `first_n` times, and `summarize` elements (3) of each tensor.

    >>> print(tf.Print(1, [[2.5, 3.0]], "seen: ").eval())  # stderr: seen: [2.5 3]
    1
    """
    first_n = -1 if first_n is None else operator.index(first_n)
    return PRINT(
        as_tensor(input_),
        *as_tensors(data, "data"),
        message="" if message is None else as_text(message, "message"),
        first_n=first_n,
        summarize=3 if summarize is None else operator.index(summarize),
        allowance=None if first_n < 0 else Allowance(first_n),
        name=name,
    )


def fill_template(*arrays: Array, template: str, placeholder: str, summarize: int) -> bytes:
    first, *pieces = template.split(placeholder)
    filled = [outer_elements(x, summarize) + text for x, text in zip(arrays, pieces, strict=True)]
    return "".join([first, *filled]).encode()


def _infer_format(*inputs: Spec, template: str, placeholder: str, summarize: int) -> Spec:
    if not placeholder:
        raise ValueError("the placeholder is empty")
    if (count := template.count(placeholder)) != len(inputs):
        raise ValueError(f"the template has {count} placeholders for {len(inputs)} inputs")
    return Spec(dtypes.string, ())


STRING_FORMAT = Primitive("StringFormat", _infer_format, numpy=fill_template, fresh=True)


def write_text(text: Array, *, output_stream: str, end: str) -> None:
    import logging
    import sys

    raw = np.asarray(text, object).item()
    line = raw.decode(errors="backslashreplace")
    if output_stream.startswith("file://"):
        try:
            with open(output_stream.removeprefix("file://"), "ab") as file:
                file.write(raw + end.encode())
        except OSError as error:
            raise LookupError(f"cannot print to the file: {error}") from None
    elif output_stream.startswith("log("):
        getattr(logging.getLogger("autodiff"), output_stream[4:-1])("%s", line)
    else:
        getattr(sys, output_stream).write(line + end)
        getattr(sys, output_stream).flush()


def _infer_print(text: Spec, **_: Any) -> list[Spec]:
    specs.with_rank(text, 0, "the text")
    return []


PRINT_V2 = Primitive(
    "PrintV2", _infer_print, numpy=write_text, effect=Effect.OUTSIDE, raises=NotFoundError
)

_SLOT = "\0"
_LOG_LEVELS = {"info": "info", "warn": "warning", "warning": "warning", "error": "error"}


class _Text(str):
    """A leaf that stands in a container's `repr` without quotes."""

    def __repr__(self) -> str:
        return str(self)


@public
def print(
    *inputs: Any,
    output_stream: Any = None,
    summarize: int | None = 3,
    sep: str = " ",
    end: str = "\n",
    name: str | None = None,
) -> Operation:
    """Return an op that prints tensors, Python values and nests of both.

    `output_stream` is sys.stderr (the default), sys.stdout, a function of `tf.logging`, a `Path`,
    or "file://" and a path. `summarize` elements show at each end of an axis, or all for -1.

    >>> import sys
    >>> tf.print("x:", {"a": tf.range(9)}, output_stream=sys.stdout).run()
    x: {'a': [0 1 2 ... 6 7 8]}
    """
    stream = _stream_name(output_stream)
    if len(inputs) == 1 and _is_one_string(inputs[0]):
        return PRINT_V2.build(as_tensor(inputs[0]), output_stream=stream, end=end, name=name)
    tensors: list[Tensor] = []
    template = sep.join([_template(item, tensors) for item in inputs])
    count = 3 if summarize is None else operator.index(summarize)
    text = STRING_FORMAT(*tensors, template=template, placeholder=_SLOT, summarize=count)
    return PRINT_V2.build(text, output_stream=stream, end=end, name=name)


def _is_one_string(item: Any) -> bool:
    return isinstance(item, TensorLike) and item.dtype is dtypes.string and item.shape.rank == 0


def _template(item: Any, tensors: list[Tensor]) -> str:
    """The item's text with a slot for each tensor. The tensors are appended in that order."""
    if isinstance(item, str):
        return item.replace(_SLOT, "\\0")
    if isinstance(item, Operation):
        raise ValueError(f"Cannot print {item!r}, which has no value. Print one of its outputs.")
    if isinstance(item, TensorLike):
        tensors.append(as_tensor(item))
        return _SLOT
    if isinstance(item, Bundle) and is_tensor(item):
        return type(item).__name__ + _template(tuple(nest.components(item)), tensors)
    if isinstance(item, dict):
        pairs = [f"{key!r}: {_inner(item[key], tensors)}" for key in nest.keys(item)]
        return "{" + ", ".join(pairs) + "}"
    if isinstance(item, list | tuple):
        return repr(nest.sequence_like(item, [_inner(child, tensors) for child in item]))
    return repr(item)


def _inner(item: Any, tensors: list[Tensor]) -> _Text:
    return _Text(repr(item) if isinstance(item, str) else _template(item, tensors))


def _stream_name(stream: Any) -> str:
    if stream is None or stream is sys.stderr or stream is sys.__stderr__:
        return "stderr"
    if stream is sys.stdout or stream is sys.__stdout__:
        return "stdout"
    if isinstance(stream, str) and stream.startswith("file://"):
        return stream
    if isinstance(stream, os.PathLike):
        return f"file://{os.fsdecode(stream)}"
    is_logging = str(getattr(stream, "__module__", "")).endswith("logging")
    if is_logging and (level := _LOG_LEVELS.get(getattr(stream, "__name__", ""))):
        return f"log({level})"
    raise ValueError(
        f"Cannot print to {stream!r}. Use sys.stdout, sys.stderr, tf.logging.info, "
        "tf.logging.warning, tf.logging.error, or 'file://' and a path."
    )
