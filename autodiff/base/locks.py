"""Locks that the child of a fork can take, although the thread that held one is not there."""

from __future__ import annotations

import os
import threading
import weakref
from collections.abc import Callable
from typing import Any, Generic, TypeVar

T = TypeVar("T")

_owners: weakref.WeakKeyDictionary[Any, tuple[str, Callable[[Any], None]]]
_owners = weakref.WeakKeyDictionary()


def lock_for(
    owner: T, attribute: str, mend: Callable[[T], None] = lambda owner: None
) -> threading.RLock:
    """A lock to keep in that attribute. In a child, `mend` undoes what a lost holder had begun."""
    _owners[owner] = attribute, mend
    return threading.RLock()


def at_fork(**handlers: Callable[[], Any]) -> None:
    """`os.register_at_fork`, on the systems that can fork."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(**handlers)


def _renew_locks() -> None:
    for owner, (attribute, mend) in list(_owners.items()):
        if (lock := getattr(owner, attribute, None)) and lock.acquire(blocking=False):
            lock.release()
        elif lock:
            setattr(owner, attribute, threading.RLock())
            mend(owner)


at_fork(after_in_child=_renew_locks)


class cached_property(Generic[T]):
    """That of `functools` takes, in Python 3.11, one lock for all the instances of a class."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute
        self.__doc__ = compute.__doc__

    def __get__(self, owner: Any, kind: type | None = None) -> T:
        if owner is None:
            return self  # type: ignore[return-value]
        found: T = vars(owner).setdefault(self._compute.__name__, self._compute(owner))
        return found
