"""Moving values into the storage that a loop carries, or that a branch fills on either side."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from autodiff.base.specs import Spec
from autodiff.compiler.codegen.sizes import Registers
from autodiff.compiler.program import Value, Values
from autodiff.loops.expressions import Register
from autodiff.loops.functions import list_assign, list_reserved, list_swap
from autodiff.loops.grids import Grid, Lazy, Listed, Stored
from autodiff.loops.memory import Buffer, Index, ListSlot, most
from autodiff.loops.names import names_in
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


class Resizable:
    """Those of a loop's or a branch's values whose sizes it sets. Each has two pieces of memory
    that grow, and that take turns. A mutable one takes such a piece over from its source, which
    is dead by then, and so it is among them even if its size stays."""

    def __init__(
        self,
        writer: Writer,
        registers: Registers,
        values: Values,
        mutable: Collection[Value],
        *sources: Sequence[Grid],
    ) -> None:
        self._writer, self._values, self._mutable = writer, values, mutable
        tensors = {k: names_in(x.spec) for k, x in enumerate(values) if not x.spec.depth}
        self._names = dict.fromkeys(
            n for names in tensors.values() for n in names if registers.ready(n) is None
        )
        self._slots = {
            k: (ListSlot(), ListSlot())
            for k, names in tensors.items()
            if self._names.keys() & names or any(self._holder(k, grids) for grids in sources)
        }
        for name in self._names:
            registers.learn(name, Index())

    def __contains__(self, position: int) -> bool:
        return position in self._slots

    def __bool__(self) -> bool:
        return bool(self._slots)

    def _holder(self, position: int, sources: Sequence[Grid]) -> ListSlot | None:
        source = sources[position]
        buffer = source.storage if isinstance(source, Stored) else None
        is_free = self._values[position] in self._mutable
        return buffer.holder if is_free and isinstance(buffer, Buffer) else None

    @contextmanager
    def setting(self, sources: Sequence[Grid]) -> Iterator[None]:
        """Set them from the grids at their positions. In the block they are still as they were."""
        writer, sizes = self._writer, dict[Any, Any]()
        for k, (_, spare) in self._slots.items():
            if holder := self._holder(k, sources):
                writer.call(list_swap(holder, spare))
            else:
                writer.reserve(spare, buffer := Buffer(sources[k].dtype, sources[k].size))
                writer.fill(Stored(sources[k].spec, buffer), sources[k])
            sizes.update(zip(self._values[k].spec.static_shape, sources[k].shape, strict=True))
        following = {name: writer.compute(sizes[name]) for name in self._names}
        yield
        for slots in self._slots.values():
            writer.call(list_swap(*slots))
        for name, size in following.items():
            writer.assign(name, size)

    def set(self, sources: Sequence[Grid]) -> None:
        with self.setting(sources):
            pass

    def among(self, others: Mapping[int, Grid]) -> list[Grid]:
        """A grid for each of the values, given those for the others."""
        return [others.get(k) or self._current(k) for k in range(len(self._values))]

    def _current(self, position: int) -> Grid:
        slot = self._slots[position][0]
        grid = self._writer.borrow(self._values[position].spec, list_reserved(slot))
        grid.address().buffer.holder = slot
        return grid


class Carried:
    """A loop's state. A large tensor has two halves: an iteration reads one, fills the other."""

    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._side: Register | None = None
        self._other_halves: dict[Grid, Stored] = {}

    def add(self, spec: Spec, initial: Grid) -> Grid:
        writer, size = self._writer, spec.least_size
        if spec.depth or most(size) * spec.dtype.size <= _MOST_BYTES_TO_COPY:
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
