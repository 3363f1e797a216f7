"""Long work as a generator, so that it can be done a step at a time between runs."""

from __future__ import annotations

from collections.abc import Generator
from typing import TypeVar

T = TypeVar("T")

Steps = Generator[float, None, T]
"""Between its steps it yields about what share of the work is done. It returns the result."""


def held(steps: Steps[T]) -> Steps[T]:
    """The same steps, which yield 1 when all is done, and so keep the result for `finish`."""
    result = yield from steps
    yield 1
    return result


def finish(steps: Steps[T]) -> T:
    try:
        while True:
            next(steps)
    except StopIteration as end:
        result: T = end.value
        return result
