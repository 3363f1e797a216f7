"""The one way to what a public object shares with the library, and does not show to users.

A public class keeps such state in a record of its own, as `_internals`. The record's members have
plain names: `internals(graph).top`, `internals(op).forward_op`.
"""

import operator
from collections.abc import Callable
from typing import Protocol, TypeVar

Record = TypeVar("Record", covariant=True)


class _Public(Protocol[Record]):
    @property
    def _internals(self) -> Record: ...


internals: Callable[[_Public[Record]], Record] = operator.attrgetter("_internals")
