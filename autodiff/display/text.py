"""Values as short text, and text as markup that can only be text."""

from __future__ import annotations

import html
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np

from autodiff.base.specs import Spec, describe_shape


def escaped(text: str) -> str:
    """For HTML and SVG. In HTML put it in <code> or <pre>, where MathJax leaves `$` alone."""
    return html.escape(printable(text)).replace("$", "&#36;")


def printable(text: str) -> str:
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def columns(text: str) -> int:
    """The width in a monospaced font."""
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in printable(text))


def shortened(text: str, most: int) -> str:
    text = text.replace("\n", "\\n")
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - (most + 1) // 2 :]}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def number(value: Any) -> str:
    item = value.item() if isinstance(value, np.ndarray | np.generic) else value
    if isinstance(item, float):
        return f"{item:.4g}"
    if isinstance(item, complex):
        return f"{item.imag:.4g}j" if item.real == 0 else f"({item:.4g})"
    if isinstance(item, bytes):
        return shortened(repr(item.decode(errors="replace")), 32)
    return str(item) if isinstance(item, int) else type(item).__name__


def elided(items: Sequence[Any], most: int) -> list[Any]:
    """At most that many of the items, with `...` where some are left out."""
    return list(items) if len(items) <= most else [*items[: most - 2], ..., items[-1]]


def value_text(value: Any, most: int = 4) -> str:
    """An array or a list of them on one line, with about `most` of its numbers."""
    if value is ...:
        return "…"
    if value is None:
        return "-"
    if not isinstance(value, list) and np.ndim(value) == 0:
        return number(value)
    if isinstance(value, np.ndarray) and value.ndim > 1 and value.size > most:
        first = " ".join(map(number, value.flat[: max(most - 2, 1)]))
        return f"{'[' * value.ndim}{first} …{']' * value.ndim}"
    items = elided(value, max(most, 3))
    inner = max(most // max(len(items), 1), 2)
    return f"[{' '.join(value_text(item, inner) for item in items)}]"


def sized_text(value: Any) -> str:
    """As `value_text`, with the shape of an array that does not fit."""
    if isinstance(value, np.ndarray) and value.size > 6:
        return f"{value_text(value)} of shape {describe_shape(value.shape)}"
    return value_text(value, 6)


def shape_text(spec: Spec, values: Sequence[Any] = ()) -> str:
    """The shape that all the values have, or else the static one. For a scalar it is empty."""
    shapes = set() if spec.depth else {np.shape(value) for value in values}
    shape = shapes.pop() if len(shapes) == 1 else spec.shape
    if spec.depth:
        return "list" if shape in ((), None) else f"list of {describe_shape(shape)}"
    return "" if shape == () else describe_shape(shape)


def edge_text(spec: Spec, values: Sequence[Any] | None) -> list[str]:
    """The shape, and under it the values that a tensor had in turn."""
    shape = shape_text(spec, values or ())
    shown = elided(values or (), 3 if shape else 4)
    most = 3 if len(shown) > 1 or spec.dtype.is_complex else 4
    lines = [shape, *(value_text(value, most) for value in shown)]
    # Cut short, a complex number would lose a part.
    return [line if spec.dtype.is_complex else shortened(line, 32) for line in lines if line]
