"""Kernels that write tensors as text, laid out as TensorFlow prints them."""

from __future__ import annotations

from typing import Any

import numpy as np

from autodiff.base.specs import Array


def word_for(element: Any) -> str:
    """One element. A float gets few digits if those identify it, and otherwise all."""
    if isinstance(element, bytes):
        return element.decode(errors="backslashreplace")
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
