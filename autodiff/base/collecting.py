"""Holding Python's cycle collector back while many objects are made that will all stay alive."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager

from autodiff.base.locks import at_fork

_is_paused = False


@contextmanager
def collector_paused() -> Iterator[None]:
    """Otherwise it walks the whole heap again and again, for a third of the time, in vain."""
    global _is_paused
    if not gc.isenabled():
        yield
        return
    try:
        _is_paused = True
        gc.disable()
        yield
    finally:
        _resume()


def _resume() -> None:
    global _is_paused
    if _is_paused:
        _is_paused = False
        gc.enable()


at_fork(after_in_child=_resume)
