"""The writer of statements, with which native forms and procedures are written."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TypeVar

from autodiff.base import dtypes
from autodiff.base.dtypes import DType
from autodiff.base.errors import InvalidArgumentError, OpError, ResourceExhaustedError
from autodiff.base.origins import Origin
from autodiff.base.specs import Spec
from autodiff.loops import statements
from autodiff.loops.expressions import (
    Apply,
    Literal,
    Number,
    Register,
    as_number,
    cast,
    leaves_of,
    not_equal,
)
from autodiff.loops.functions import is_present, is_within, list_reserve, opaque
from autodiff.loops.grids import Grid, Layout, Lazy, Stored, row_major, size_of, uniform
from autodiff.loops.memory import (
    TOO_MANY_ELEMENTS,
    Address,
    Buffer,
    Element,
    Index,
    ListSlot,
    Place,
    Size,
    as_index,
    as_size,
    most,
)
from autodiff.loops.names import LARGEST
from autodiff.loops.statements import Fold, If, Statement

_LEAST_INDICES_FOR_VECTORS = 64
_LEAST_SIZE_TO_TRANSPOSE = 1 << 16

Target = TypeVar("Target", bound=Grid)


class Writer:
    """Appends statements to the open block."""

    def __init__(self) -> None:
        self.block: list[Statement] = []
        self.origin: Origin | None = None
        self.iterations: tuple[Number, ...] = ()
        self.holds_blas = False
        """Whether the statements must run with BLAS held to one thread."""

    @contextmanager
    def into(self, block: list[Statement]) -> Iterator[None]:
        outer, self.block = self.block, block
        try:
            yield
        finally:
            self.block = outer

    def compute(self, value: Number | float, dtype: DType | None = None) -> Register:
        """A new register that holds the value, cast to `dtype`. `assign` may change it later."""
        number = as_number(value) if dtype is None else cast(value, dtype)
        register = Register(number.dtype, number.lanes)
        self.block.append(statements.Assign(register, number, declares=True))
        return register

    def variable(self, value: Number | int) -> Index:
        """The same for an integer that serves as an index."""
        return Index.of(self.compute(value, dtypes.int64))

    def bounded(self, value: Number, bound: int) -> Index:
        """A run-time size. The caller answers for its lying between 0 and the bound."""
        register = self.compute(value, dtypes.int64)
        register.most = bound
        return Index.of(register)

    def checked_size(self, value: Number) -> Index:
        """A run-time size that an op has counted up from its values."""
        self.require_memory(is_within(value, 0, LARGEST + 1), f"a size is above {LARGEST}")
        return self.bounded(value, LARGEST)

    def parts(self, size: Size, part: int) -> Size:
        """How many parts of some length it takes to cover a size."""
        count = -(-most(size) // part)
        return count if isinstance(size, int) else self.bounded((size + part - 1) // part, count)

    def assign(self, target: Register | Element | Index, value: Number | float) -> None:
        """Store the value, cast to the target's dtype. An index must be a `variable`."""
        if isinstance(target, Index):
            (target,) = target.registers
        self.block.append(statements.Assign(target, cast(value, target.dtype)))

    def swap(self, a: Element, b: Element) -> None:
        kept = self.compute(a)
        self.assign(a, b)
        self.assign(b, kept)

    def index(self, value: Number | int) -> Index:
        """The value as an index, which can be added and scaled."""
        if isinstance(value, Size | Literal):
            return as_index(int(value.value) if isinstance(value, Literal) else value)
        is_from_data = any(isinstance(x, Register | Element) for x in leaves_of(value))
        is_computed = is_from_data and not isinstance(value, Element)
        return self.variable(opaque(value) if is_computed else value)

    def call(self, call: Apply, reaches: Sequence[Address] = ()) -> None:
        self.block.append(statements.Call(call, reaches))

    def give(self, value: Number) -> None:
        """Leave a procedure early."""
        self.block.append(statements.Return(value))

    def require(
        self,
        condition: Number | bool,
        message: str,
        *details: Number | int,
        error: type[OpError] = InvalidArgumentError,
    ) -> None:
        """Fail unless the condition holds.

        `message` has a `{}` for each integer detail. With no details it is shown as it stands.
        """
        failure = statements.Failure(error, message, self.origin)
        numbers = tuple(map(as_number, details))
        self.block.append(
            statements.Require(as_number(condition), failure, numbers, self.iterations)
        )

    def checked_index(self, number: Number, size: Size, what: str = "index") -> Index:
        index = self.index(number)
        self.require(is_within(index, 0, size), f"{what} {{}} is not in [0, {{}})", index, size)
        return index

    def check_indices(self, indices: Grid, size: Size) -> None:
        """Many are first looked at in vectors, and one by one only if some are outside."""
        with ExitStack() as stack:
            if most(indices.size) >= _LEAST_INDICES_FOR_VECTORS:
                signs = self.compute(0)
                with self.loops(indices.shape) as place:
                    index = self.compute(indices[place], dtypes.int64)
                    self.assign(signs, signs | index | (size - 1 - index))
                stack.enter_context(self.when(signs < 0))
            with self.loops(indices.shape) as place:
                self.checked_index(indices[place], size)

    @contextmanager
    def loop(self, extent: Size, **traits: bool) -> Iterator[Index]:
        """A loop in order. The keywords are those of `statements.For`."""
        if as_size(extent) == 1:
            yield Index()
            return
        statement = statements.For(Register(dtypes.int64), as_index(extent), [], **traits)
        self.block.append(statement)
        with self.into(statement.body):
            yield Index.of(statement.counter)

    @contextmanager
    def span(self, start: Size, stop: Size, step: int = 1) -> Iterator[Index]:
        """A loop over `range(start, stop, step)`, for a positive step."""
        length = stop - start
        with self.loop(length if step == 1 else self.index((length + step - 1) // step)) as index:
            yield index * step + start

    @contextmanager
    def repeat(self, condition: Number) -> Iterator[None]:
        """A loop that goes on while the condition holds. Ctrl-C does not stop it."""
        statement = statements.Repeat([], condition, [], work=0)
        self.block.append(statement)
        with self.into(statement.body):
            yield

    @contextmanager
    def loops(
        self, shape: Sequence[Size], *, independent: bool = False
    ) -> Iterator[tuple[Index, ...]]:
        """Nested loops over a shape. The keyword describes the innermost one."""
        last = max((axis for axis, size in enumerate(shape) if size != 1), default=None)
        with ExitStack() as stack:
            yield tuple(
                stack.enter_context(self.loop(size, independent=independent and axis == last))
                for axis, size in enumerate(shape)
            )

    @contextmanager
    def each(self, shape: Sequence[Size]) -> Iterator[tuple[Index, ...]]:
        """Every place of a shape, in any order. None may touch an element that another writes."""
        counters = [Register(dtypes.int64) for _ in shape]
        nest = statements.Nest({c: n for c, n in zip(counters, shape, strict=True) if n != 1})
        if nest.extents and 0 not in shape:
            self.block.append(nest)
        with self.into(nest.body if nest.extents else self.block):
            yield tuple(Index.of(c) if c in nest.extents else Index() for c in counters)

    @contextmanager
    def tasks(self, count: Size, *, is_worth_threads: Number | bool = True) -> Iterator[Index]:
        """A loop whose iterations are shared among threads. They cannot fail or allocate."""
        if most(count) <= 1 or is_worth_threads is False:
            with self.loop(count) as task:
                yield task
            return
        statement = statements.Tasks([], Register(dtypes.int64), count, as_number(is_worth_threads))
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
        self.block.append(statements.Reduce(target, value, fold))

    def folded(self, result: Spec, x: Grid, axes: Sequence[int], fold: Fold) -> Grid:
        """The reduction of `x` over some axes."""
        if x.size == 0:
            return uniform(result, fold.start)
        if x.size == 1:
            start, only = Literal(fold.start, x.dtype), x[[0] * len(x.shape)]
            return Stored(result, self.compute(fold.step(start, only)))
        output = self.allocate(result)
        with self.each(x.shape) as place:
            self.reduce(output, axes, place, x[place], fold)
        return output

    @contextmanager
    def when(self, condition: Number) -> Iterator[If]:
        """Statements under a condition. `into(branch.otherwise)` writes the other side."""
        branch = If(condition)
        self.block.append(branch)
        with self.into(branch.then):
            yield branch

    def room(self, dtype: DType, size: Size) -> Address:
        """A new buffer, not yet filled."""
        buffer = Buffer(dtype, size)
        self.block.append(statements.Allocate(buffer))
        return Address(buffer)

    def table(self, dtype: DType, numbers: Sequence[float]) -> Address:
        """In a procedure: constants, to be read at places that only the run knows."""
        address = self.room(dtype, len(numbers))
        address.buffer.contents = numbers
        return address

    def pointer(self, dtype: DType, address: Address | Apply, size: Size = 0) -> Address:
        """The elements at an address, which is computed here and now."""
        buffer = Buffer(dtype, size, borrowed=True)
        self.block.append(statements.Borrow(buffer, address))
        return Address(buffer)

    def allocate(self, spec: Spec, *, addressable: bool = False) -> Stored:
        """Room for a result, not yet filled. One element goes to a register, if it may."""
        if size_of(spec.static_shape) == 1 and not addressable:
            return Stored(spec, self.compute(0, spec.dtype))
        return Stored(spec, self.room(spec.dtype, size_of(spec.static_shape)).buffer)

    def borrow(self, spec: Spec, address: Address | Apply) -> Stored:
        return Stored(spec, self.pointer(spec.dtype, address, size_of(spec.static_shape)).buffer)

    def relocate(self, grid: Grid, find_room: Callable[[], Address]) -> bool:
        """Have a grid computed elsewhere from the start, if the open block made a buffer for it.

        What `find_room` writes takes the place of the allocation.
        """
        buffer = grid.storage if isinstance(grid, Stored) else None
        if not isinstance(buffer, Buffer) or buffer.size != grid.size:
            return False
        for position, birth in enumerate(self.block):
            if type(birth) is statements.Allocate and birth.buffer is buffer:
                with self.into(before := list[Statement]()):
                    before.append(statements.Borrow(buffer, find_room()))
                self.block[position : position + 1], buffer.borrowed = before, True
                return True
        return False

    def fill(self, target: Target, source: Grid) -> Target:
        """Write every element of `target`, a stored grid or a view of one, from `source`."""
        if target.size:
            with self.each(target.shape) as place:
                element = target[place]
                assert isinstance(element, Register | Element)
                self.assign(element, source[place])
        return target

    def copy(self, source: Grid) -> Stored:
        if source.size != 1:
            return self.fill(self.allocate(source.spec), source)
        before = len(self.block)
        only = source[[0] * len(source.shape)]
        match self.block[before:]:
            case [*_, statements.Assign(Register() as new, declares=True)] if new is only:
                return Stored(source.spec, new)
        return Stored(source.spec, self.compute(only, source.dtype))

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
        place = [
            Index.of(c) if most(n) > 1 else Index()
            for c, n in zip(counters, grid.shape, strict=True)
        ]
        written: list[Statement] = []
        with self.into(written):
            element = None if grid.cost or most(grid.size) <= 1 else grid[place]
        if written or not isinstance(element, Element):
            return None
        strides = tuple(as_size(element.offset.factor(counter)) for counter in counters)
        start = element.offset - sum(
            Index.of(c) * n for c, n in zip(counters, strides, strict=True)
        )
        if any(r in counters for size in (start, *strides) for r in as_index(size).registers):
            return None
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
        is_large = isinstance(grid.size, int) and grid.size >= _LEAST_SIZE_TO_TRANSPOSE
        layout = self.layout(grid) if is_large else None
        is_across = layout is not None and most(layout.strides[-1]) >= 64 and 1 in layout.strides
        return self.copy(grid) if is_across and grid.shape[-1] >= 64 else grid

    def stretched(self, grid: Grid, shape: Sequence[Size]) -> Grid:
        """The grid, with the sizes of a shape that it broadcasts to where its own may be 1."""
        pairs = list(zip(grid.shape, shape[len(shape) - len(grid.shape) :], strict=True))
        if all(isinstance(own, int) or own == wanted for own, wanted in pairs):
            return grid
        source = self.reusable(grid)
        steps = [
            1 if isinstance(n, int) or n == m else self.bounded(not_equal(n, 1), 1)
            for n, m in pairs
        ]
        spec = grid.spec.like(tuple(n if isinstance(n, int) else m for n, m in pairs))  # type: ignore[misc]
        return Lazy(spec, lambda place: source[list(map(operator.mul, place, steps))], source)

    def require_few(self, size: Size) -> None:
        """Refuse a number of elements that no memory holds, and whose bytes might wrap round."""
        if isinstance(size, Index) and most(size) >= TOO_MANY_ELEMENTS:
            self.require_memory(size.roughly() < TOO_MANY_ELEMENTS)

    def require_memory(self, is_there: Number, message: str = "out of memory") -> None:
        self.require(is_there, message, error=ResourceExhaustedError)

    def reserve(self, slot: ListSlot, buffer: Buffer) -> None:
        """Borrow for the buffer the slot's memory, which grows if it must, and is kept."""
        self.require_few(buffer.size)
        buffer.borrowed = True
        self.block.append(
            statements.Borrow(buffer, list_reserve(slot, buffer.size * buffer.dtype.size))
        )
        self.require_memory(is_present(Address(buffer)))

    def computed(self, spec: Spec, element: Callable[[Place], Number], *sources: Grid) -> Lazy:
        """A lazy grid whose elements take arithmetic, and so should each be read only once."""
        grid = Lazy(spec, element, *sources)
        grid.cost += 1
        return grid
