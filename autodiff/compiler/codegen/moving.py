"""Moving values into the storage that a loop carries, or that a branch fills on either side."""

from __future__ import annotations

from collections.abc import Sequence

from autodiff.base.specs import Spec
from autodiff.loops.expressions import Register
from autodiff.loops.functions import list_assign
from autodiff.loops.grids import Grid, Lazy, Listed, Stored
from autodiff.loops.memory import Index, ListSlot
from autodiff.loops.writer import Writer

_MOST_BYTES_TO_COPY = 1024


def with_spec(grid: Grid, spec: Spec) -> Grid:
    """The same elements under the spec of another value, which may know more or less of them."""
    if isinstance(grid, Listed):
        return Listed(spec, grid.slot)
    if isinstance(grid, Stored):
        return grid.viewed(spec)
    return Lazy(spec, grid.__getitem__, grid)


def is_same(a: Grid, b: Grid) -> bool:
    if isinstance(a, Stored) and isinstance(b, Stored):
        return a.storage is b.storage and a.start == b.start and a.size == b.size
    return isinstance(a, Listed) and isinstance(b, Listed) and a.slot is b.slot


def place_for(writer: Writer, spec: Spec) -> Grid:
    return Listed(spec, ListSlot()) if spec.depth else writer.allocate(spec)


def _set(writer: Writer, target: Grid, source: Grid) -> Grid:
    if isinstance(target, Listed) and isinstance(source, Listed):
        writer.call(list_assign(target.slot, source.slot))
        return target
    return writer.fill(target, source)


def move(writer: Writer, targets: Sequence[Grid], sources: Sequence[Grid]) -> None:
    """Set all the targets at once, as a tuple assignment does."""
    pairs = [(a, b) for a, b in zip(targets, sources, strict=True) if not is_same(a, b)]
    written = {storage for target, _ in pairs for storage in target.reads}
    staged = [
        source
        if written.isdisjoint(source.reads)
        else _set(writer, place_for(writer, target.spec), source)
        for target, source in pairs
    ]
    for (target, _), source in zip(pairs, staged, strict=True):
        _set(writer, target, source)


class Carried:
    """A loop's state. A large tensor has two halves: an iteration reads one, fills the other."""

    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._side: Register | None = None
        self._other_halves: dict[Grid, Stored] = {}

    def add(self, spec: Spec, initial: Grid) -> Grid:
        writer, size = self._writer, spec.least_size
        if spec.depth or size * spec.dtype.size <= _MOST_BYTES_TO_COPY:
            return _set(writer, place_for(writer, spec), initial)
        self._side = self._side or writer.compute(0)
        both, side = writer.allocate(Spec(spec.dtype, (2, size))), Index.of(self._side)
        writer.fill(both.viewed(spec), initial)
        current = both.viewed(spec, side * size)
        self._other_halves[current] = both.viewed(spec, (1 - side) * size)
        return current

    def advance(self, state: Sequence[Grid], results: Sequence[Grid]) -> None:
        """End an iteration, whose statements are the open block."""
        pairs = list(zip(state, results, strict=True))
        for current, result in pairs:
            if current in self._other_halves:
                self._produce(self._other_halves[current], result)
        copied = [pair for pair in pairs if pair[0] not in self._other_halves]
        move(self._writer, [target for target, _ in copied], [source for _, source in copied])
        if self._side is not None:
            self._writer.assign(self._side, 1 - self._side)

    def _produce(self, half: Stored, result: Grid) -> None:
        if not self._writer.relocate(result, half.address):
            self._writer.fill(self._writer.borrow(half.spec, half.address()), result)
