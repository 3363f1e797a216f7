"""What a primitive's native form is written with: grids of elements, and a writer of loops.

A native form returns a `Lazy` grid where it can, which says how to compute the element at an
index. The compiler fuses by leaving such a grid unstored until another op asks for its elements.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from autodiff.base import dtypes
from autodiff.base.dtypes import DType
from autodiff.base.errors import InvalidArgumentError, OpError
from autodiff.base.origins import Origin
from autodiff.base.specs import Spec
from autodiff.loops import statements as loops
from autodiff.loops.statements import (
    Address,
    Buffer,
    Element,
    Fold,
    Formula,
    If,
    Index,
    ListSlot,
    Literal,
    Number,
    Operand,
    Register,
    Statement,
    Storage,
)

_LEAST_SIZE_TO_TRANSPOSE = 1 << 16

Place = Sequence[Index | int]
"""One index for each axis."""


@dataclass(eq=False)
class Grid:
    """A value of static shape in native code. `grid[place]` is an element."""

    spec: Spec

    reads: frozenset[Storage] = frozenset()
    """The storage that must stay as it is for as long as the grid is used."""
    cost: int = 0
    """The length of the chain of arithmetic behind each element."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.spec.static_shape

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def dtype(self) -> DType:
        return self.spec.dtype

    def __getitem__(self, place: Place) -> Number:
        raise TypeError(f"a {self.spec} has no elements of its own")

    def broadcast(self, place: Place) -> Number:
        """The element that broadcasting puts at a place of a larger shape."""
        own = place[len(place) - len(self.shape) :]
        return self[[0 if size == 1 else i for i, size in zip(own, self.shape, strict=True)]]


class Stored(Grid):
    """Elements in row-major order in a buffer, or one element in a register."""

    def __init__(self, spec: Spec, storage: Register | Buffer, start: Index | None = None) -> None:
        super().__init__(spec, frozenset([storage]))
        self.storage = storage
        self.start = start or Index()

    def __getitem__(self, place: Place) -> Register | Element:
        if isinstance(self.storage, Register):
            return self.storage
        return Element(self.storage, self.start + flat_index(place, self.shape))

    def address(self, offset: Index | int = 0) -> Address:
        assert isinstance(self.storage, Buffer)
        return Address(self.storage, self.start + offset)

    def viewed(self, spec: Spec, offset: Index | int = 0) -> Stored:
        """The same memory, from `offset` on, under another shape."""
        view = Stored(spec, self.storage, self.start + offset)
        view.reads = self.reads
        return view


class Lazy(Grid):
    def __init__(self, spec: Spec, element: Callable[[Place], Number], *sources: Grid) -> None:
        reads = frozenset[Storage]().union(*(source.reads for source in sources))
        super().__init__(spec, reads, max((source.cost for source in sources), default=0))
        self.element = element
        self.height: int = 1 + max((getattr(s, "height", 0) for s in sources), default=0)

    def __getitem__(self, place: Place) -> Number:
        return self.element(place)


class Listed(Grid):
    """A list, held in a slot."""

    def __init__(self, spec: Spec, slot: ListSlot) -> None:
        super().__init__(spec, frozenset([slot]))
        self.slot = slot


Target = TypeVar("Target", bound=Grid)


class Attempt(NamedTuple):
    """From a native form that takes only some cases. The NumPy form fills in the others."""

    results: Sequence[Stored]
    is_done: Number


class Layout(NamedTuple):
    start: Address
    strides: tuple[int, ...]
    """In elements, and 0 for an axis of size 1."""


def row_major(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) * (size > 1) for axis, size in enumerate(shape))


def flat_index(place: Place, shape: Sequence[int]) -> Index:
    offset = Index()
    for index, size in zip(place, shape, strict=True):
        offset = offset * size + index
    return offset


def as_operand(value: Operand | int) -> Any:
    return Index(constant=value) if isinstance(value, int) else value


def formula(template: str, *operands: Operand | int) -> Formula:
    return Formula(template, tuple(map(as_operand, operands)))


class Writer:
    """Appends statements to the open block."""

    def __init__(self) -> None:
        self.block: list[Statement] = []
        self.support: dict[str, None] = {}
        """C functions that the templates call, in order."""
        self.origin: Origin | None = None
        self.iterations: tuple[Number, ...] = ()

    @contextmanager
    def into(self, block: list[Statement]) -> Iterator[None]:
        outer, self.block = self.block, block
        try:
            yield
        finally:
            self.block = outer

    def include(self, *sources: str) -> None:
        """Put C functions at the top of the file, once each."""
        self.support.update(dict.fromkeys(sources))

    def compute(self, dtype: DType, template: str, *operands: Operand | int) -> Register:
        """A new register that holds the template's value. `assign` may change it later."""
        register = Register(dtype)
        self.block.append(loops.Assign(register, formula(template, *operands), declares=True))
        return register

    def assign(self, target: Register | Element, template: str, *operands: Operand | int) -> None:
        self.block.append(loops.Assign(target, formula(template, *operands)))

    def index(self, template: str, *operands: Operand | int) -> Index:
        """The template's value as an index, which can be added and scaled."""
        if template == "{0}" and isinstance(known := as_operand(operands[0]), Literal | Index):
            return known if isinstance(known, Index) else Index(constant=int(known.value))
        computed = Register if template == "{0}" else Register | Element
        if any(isinstance(operand, computed) for operand in operands):
            template = f"opaque({template})"
        return Index.of(self.compute(dtypes.int64, template, *operands))

    def call(self, template: str, *operands: Operand | int) -> None:
        self.block.append(loops.Call(formula(template, *operands)))

    def require(
        self,
        condition: Formula,
        message: str,
        *details: Number | int,
        error: type[OpError] = InvalidArgumentError,
    ) -> None:
        """Fail unless the condition holds.

        `message` has a `{}` for each integer detail. With no details it is shown as it stands.
        """
        failure = loops.Failure(error, message, self.origin)
        self.block.append(
            loops.Require(condition, failure, tuple(map(as_operand, details)), self.iterations)
        )

    def checked_index(self, number: Number, size: int, what: str = "index") -> Index:
        index = self.index("{0}", number)
        inside = formula("0 <= {0} && {0} < {1}", index, size)
        self.require(inside, f"{what} {{}} is not in [0, {size})", index)
        return index

    @contextmanager
    def loop(self, extent: Number | int, **traits: bool) -> Iterator[Index]:
        """A loop in order. The keywords are those of `loops.For`."""
        if as_operand(extent) == Index(constant=1):
            yield Index()
            return
        statement = loops.For(Register(dtypes.int64), as_operand(extent), [], **traits)
        self.block.append(statement)
        with self.into(statement.body):
            yield Index.of(statement.counter)

    @contextmanager
    def loops(
        self, shape: Sequence[int], *, independent: bool = False
    ) -> Iterator[tuple[Index, ...]]:
        """Nested loops over a shape. The keyword describes the innermost one."""
        last = max((axis for axis, size in enumerate(shape) if size != 1), default=None)
        with ExitStack() as stack:
            yield tuple(
                stack.enter_context(self.loop(size, independent=independent and axis == last))
                for axis, size in enumerate(shape)
            )

    @contextmanager
    def each(self, shape: Sequence[int]) -> Iterator[tuple[Index, ...]]:
        """Every place of a shape, in any order. None may touch an element that another writes."""
        counters = [Register(dtypes.int64) for _ in shape]
        nest = loops.Nest({c: n for c, n in zip(counters, shape, strict=True) if n != 1})
        if nest.extents and 0 not in shape:
            self.block.append(nest)
        with self.into(nest.body if nest.extents else self.block):
            yield tuple(Index.of(c) * (c in nest.extents) for c in counters)

    @contextmanager
    def tasks(self, count: int, *, is_worth_threads: bool = True) -> Iterator[Index]:
        """A loop whose iterations are shared among threads. They cannot fail or allocate."""
        if count == 1 or not is_worth_threads:
            with self.loop(count) as task:
                yield task
            return
        statement = loops.Tasks([], Register(dtypes.int64), count)
        self.block.append(statement)
        with self.into(statement.body):
            yield Index.of(statement.counter)

    def reduce(
        self, output: Stored, axes: Sequence[int], place: Place, value: Number, fold: Fold
    ) -> None:
        """Inside `each`: send the value at a place to its element of a reduction over `axes`."""
        kept = [index for axis, index in enumerate(place) if axis not in axes and index != Index()]
        sizes = tuple(size for size in output.shape if size != 1)
        target = output.viewed(Spec(output.dtype, sizes))[kept]
        self.block.append(loops.Reduce(target, value, fold))

    def folded(self, result: Spec, x: Grid, axes: Sequence[int], fold: Fold) -> Grid:
        """The reduction of `x` over some axes."""
        if x.size == 0:
            return uniform(result, fold.start)
        if x.size == 1:
            start, only = Literal(fold.start, x.dtype), x[[0] * len(x.shape)]
            return Stored(result, self.compute(x.dtype, fold.step, start, only))
        output = self.allocate(result)
        with self.each(x.shape) as place:
            self.reduce(output, axes, place, x[place], fold)
        return output

    @contextmanager
    def when(self, template: str, *operands: Operand | int) -> Iterator[If]:
        """Statements under a condition. `into(branch.otherwise)` writes the other side."""
        branch = If(formula(template, *operands))
        self.block.append(branch)
        with self.into(branch.then):
            yield branch

    def allocate(self, spec: Spec, *, addressable: bool = False) -> Stored:
        """Room for a result, not yet filled. One element goes to a register, if it may."""
        if spec.size == 1 and not addressable:
            return Stored(spec, self.compute(spec.dtype, "0"))
        buffer = Buffer(spec.dtype, math.prod(spec.static_shape))
        self.block.append(loops.Allocate(buffer))
        return Stored(spec, buffer)

    def borrow(self, spec: Spec, template: str, *operands: Operand | int) -> Stored:
        """The elements at the address that the template gives."""
        buffer = Buffer(spec.dtype, math.prod(spec.static_shape), borrowed=True)
        self.block.append(loops.Borrow(buffer, formula(template, *operands)))
        return Stored(spec, buffer)

    def relocate(self, grid: Grid, find_room: Callable[[], Address]) -> bool:
        """Have a grid computed elsewhere from the start, if the open block made a buffer for it.

        What `find_room` writes takes the place of the allocation.
        """
        buffer = grid.storage if isinstance(grid, Stored) else None
        if not isinstance(buffer, Buffer) or buffer.size != grid.size:
            return False
        for position, birth in enumerate(self.block):
            if type(birth) is loops.Allocate and birth.buffer is buffer:
                with self.into(before := list[Statement]()):
                    before.append(loops.Borrow(buffer, formula("{0}", find_room())))
                self.block[position : position + 1], buffer.borrowed = before, True
                return True
        return False

    def fill(self, target: Target, source: Grid) -> Target:
        """Write every element of `target`, a stored grid or a view of one, from `source`."""
        if target.size:
            with self.each(target.shape) as place:
                element = target[place]
                assert isinstance(element, Register | Element)
                self.assign(element, "{0}", source[place])
        return target

    def copy(self, source: Grid) -> Stored:
        if source.size == 1:
            only = source[[0] * len(source.shape)]
            return Stored(source.spec, self.compute(source.dtype, "{0}", only))
        return self.fill(self.allocate(source.spec), source)

    def stored(self, grid: Grid) -> Stored:
        """The grid with its elements in row-major order, copied only if they are not so."""
        if isinstance(grid, Stored):
            return grid
        layout = self.layout(grid)
        if layout is None or layout.strides != row_major(grid.shape):
            return self.copy(grid)
        view = Stored(grid.spec, layout.start.buffer, layout.start.offset)
        view.reads = grid.reads
        return view

    def layout(self, grid: Grid) -> Layout | None:
        """Where the elements lie, if the grid only walks a buffer at even strides."""
        counters = [Register(dtypes.int64) for _ in grid.shape]
        place = [Index.of(c) * (n > 1) for c, n in zip(counters, grid.shape, strict=True)]
        written: list[Statement] = []
        with self.into(written):
            element = None if grid.cost or grid.size <= 1 else grid[place]
        if written or not isinstance(element, Element):
            return None
        factors = dict(element.offset.terms)
        strides = tuple(factors.pop(counter, 0) for counter in counters)
        start = Index(tuple(factors.items()), element.offset.constant)
        return Layout(Address(element.buffer, start), strides)

    def addressable(self, grid: Grid) -> Stored:
        """Like `stored`, but never in a register."""
        if grid.size != 1:
            return self.stored(grid)
        return self.fill(self.allocate(grid.spec, addressable=True), grid)

    def reusable(self, grid: Grid) -> Grid:
        """The grid in a form whose elements are cheap to read more than once."""
        return self.copy(grid) if grid.cost else grid

    def in_rows(self, grid: Grid) -> Grid:
        """The grid in a form that is quick to read in order. A large transpose is copied for it."""
        layout = self.layout(grid) if grid.size >= _LEAST_SIZE_TO_TRANSPOSE else None
        is_across = layout is not None and layout.strides[-1] >= 64 and 1 in layout.strides
        return self.copy(grid) if is_across and grid.shape[-1] >= 64 else grid

    def computed(self, spec: Spec, element: Callable[[Place], Number], *sources: Grid) -> Lazy:
        """A lazy grid whose elements take arithmetic, and so should each be read only once."""
        grid = Lazy(spec, element, *sources)
        grid.cost += 1
        return grid


def uniform(spec: Spec, value: Any) -> Lazy:
    """A grid of one number."""
    return Lazy(spec, lambda _: Literal(value, spec.dtype))
