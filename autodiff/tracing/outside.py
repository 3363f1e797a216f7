"""All that a function reads from outside itself: arguments, globals, closures, attributes, items.

Each becomes an input of the graph, or a guard in the prologue. The function gets stand-ins: a
traced array for an array, and a copy for a container. It never changes the real ones, so a trace
can be dropped at any point. `epilogue.py` makes the changes once the run has succeeded.
"""

from __future__ import annotations

import enum
import types
from collections.abc import Callable, Hashable, MappingView
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from autodiff.graph.building import at_top
from autodiff.graph.tensor import Tensor, TensorLike
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.sources import placeholder
from autodiff.tracing import nests
from autodiff.tracing.cells import OVERLAP, Cell, Lost, strides_of
from autodiff.tracing.errors import Restart, Signal
from autodiff.tracing.integers import Span
from autodiff.tracing.plain import PRIMITIVES, is_unchanging
from autodiff.tracing.prologue import MISSING, Prologue, Slot
from autodiff.tracing.trace import Trace, current
from autodiff.tracing.values import HELD, Scalar, Traced, TracedArray, known_array, new_array
from autodiff.tracing.views import Picked

_VALUES_BEFORE_AN_INPUT = {"f": 1, "c": 1, "i": 2, "u": 2}
"""A number is first taken for a constant, which gives simpler code. An integer may be a size."""
_MOST_GUARDED_APART = 32
_LARGEST_INPUT = 2**40


class MeetsTensor(Signal):
    """The function uses a tensor of the user's own graph."""


class Role(enum.Enum):
    STATE = enum.auto()
    ARGUMENT = enum.auto()
    """Its floats are inputs from the start, and its objects may be new in each call."""
    COPY = enum.auto()
    """The same, but the caller does not see writes to its arrays."""
    DERIVED = enum.auto()
    """A library computes it from something outside, so its objects may be new in each call."""
    DIFFERENTIATED = enum.auto()
    """Every number in it is an input, and the function gets a copy of all of it."""


@dataclass
class Import:
    """An array or a container from outside."""

    real: Any
    local: Any
    slot: Slot
    before: Any
    """The tensor of its elements, or its members, as they came in."""
    is_shared: bool
    """Whether changes go back."""
    may_be_alias: bool = True
    is_tail: bool = False
    """The function only appends to this list, so `local` holds just the new items."""
    seen: Any = None
    """What the real one held when code that we cannot see began to run."""


class Kind(NamedTuple):
    """A kind of named place outside."""

    expression: str
    get: Callable[[Any, str], Any]
    set: Callable[[Any, str, Any], None]


def _set_entry(entries: dict[str, Any], name: str, value: Any) -> None:
    entries.pop(name, None) if value is MISSING else entries.update({name: value})


def _set_attribute(owner: Any, name: str, value: Any) -> None:
    base: Any = type if isinstance(owner, type) else object
    base.__delattr__(owner, name) if value is MISSING else base.__setattr__(owner, name, value)


def _in_cell(cell: types.CellType, name: str) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return MISSING


ENTRY = Kind("{}.get({}, MISSING)", lambda owner, name: owner.get(name, MISSING), _set_entry)
STORED = Kind(
    "{}.__dict__.get({}, MISSING)",
    lambda owner, name: vars(owner).get(name, MISSING),
    lambda owner, name, value: _set_entry(vars(owner), name, value),
)
ATTRIBUTE = Kind(
    "getattr({}, {}, MISSING)", lambda owner, name: getattr(owner, name, MISSING), _set_attribute
)
CLOSURE = Kind(
    "{}.cell_contents", _in_cell, lambda cell, name, value: setattr(cell, "cell_contents", value)
)


@dataclass(eq=False)
class Field:
    """A global, a variable of a closure, or an attribute, as the function sees it."""

    kind: Kind
    owner: Any
    name: str
    found: list[Any] = field(default_factory=list)
    """What it held at first, if that has been read."""
    changed: list[Any] = field(default_factory=list)

    def get(self) -> Any:
        if not (self.changed or self.found):
            self.found = [outside().read(self)]
        return (self.changed or self.found)[0]

    def set(self, value: Any) -> None:
        self.changed = [] if self.found and value is self.found[0] else [value]


class Outside:
    def __init__(self, trace: Trace, *, joins_graph: bool = False) -> None:
        """With `joins_graph`, the ops go into the user's graph, where arrays are constants."""
        self.trace, self.prologue, self.joins_graph = trace, Prologue(), joins_graph
        self.feeds: dict[Tensor, str] = {}
        """For each input, the prologue's expression."""
        self.imports: dict[Hashable, Import] = {}
        self.fields: dict[Hashable, Field] = {}
        self.deferred: list[tuple[Any, Any, Any]] = []
        """The calls, such as prints, to make with plain values at the end."""
        self.draws: list[Any] = []
        self.rewinds: dict[int, Callable[[], None]] = {}
        """For each random generator, what puts it back as it was before the call."""
        self.slots: dict[int, Slot] = {}
        self._unpinned: dict[int, Any] = {}
        self._arrays_by_owner: dict[Hashable, list[Import]] = {}
        self._shared_cells: dict[Hashable, TracedArray] = {}
        trace.memory[Outside] = self

    def field(self, kind: Kind, owner: Any, name: str) -> Field:
        kind = ENTRY if isinstance(owner, types.ModuleType) and name in vars(owner) else kind
        owner = vars(owner) if kind is ENTRY and isinstance(owner, types.ModuleType) else owner
        return self.fields.setdefault((id(owner), name), Field(kind, owner, name))

    def slot_of(self, thing: Any) -> Slot:
        if id(thing) not in self.slots:
            self.slots[id(thing)] = self.prologue.root(thing)
        return self.slots[id(thing)]

    def slot_at(self, place: Field) -> tuple[Any, Slot]:
        owner, value = self.slot_of(place.owner), place.kind.get(place.owner, place.name)
        expression = place.kind.expression.format(owner.name, self.prologue.constant(place.name))
        return value, self.prologue.read(expression, value, (owner.key, place.name))

    def read(self, place: Field) -> Any:
        return self.take(*self.slot_at(place))

    def derived(self, function: Callable[..., Any], *args: Any) -> Any:
        """What a library's function reads from objects outside. Each call makes it read again."""
        if any(isinstance(x, MappingView | types.MappingProxyType) for x in args):
            self.trace.hooks.catch_up()
        with self.trace.suspended():
            value = function(*args)
        if isinstance(value, types.MethodType | types.BuiltinMethodType):
            return value
        known = [self.slots.get(id(x)) for x in args]
        names = [
            self.prologue.constant(x) if slot is None else slot.name
            for x, slot in zip(args, known, strict=True)
        ]
        key = (
            id(function),
            *(repr(x) if slot is None else slot.key for x, slot in zip(args, known, strict=True)),
        )
        slot = self.prologue.read(
            f"{self.prologue.constant(function)}({', '.join(names)})", value, key
        )
        return self.take(value, slot, Role.DERIVED)

    def pin(self, thing: Any) -> None:
        """The function is about to go by which object this is, and not only by its attributes."""
        if self._unpinned.pop(id(thing), None) is not None:
            self.prologue.guard(f"{self.slots[id(thing)].name} is {self.prologue.constant(thing)}")

    def take(self, value: Any, slot: Slot, role: Role = Role.STATE) -> Any:
        """What the function gets for a value from outside."""
        kind = type(value)
        if isinstance(value, Traced):
            return value
        if isinstance(value, TensorLike):
            return self._tensor(value)
        if kind is np.ndarray:
            return self._once(self._array, value, slot, role)
        if kind in (bool, int, float, complex) or (
            isinstance(value, np.generic) and value.dtype in HELD
        ):
            return self._number(value, slot, role)
        if nests.is_container(value) or (role is Role.DIFFERENTIATED and nests.is_record(value)):
            return (
                self._once(self._container, value, slot, role)
                if _may_be_copied(value)
                else self._object(value, slot, role)
            )
        if kind in PRIMITIVES or isinstance(
            value, np.generic | types.MethodType | types.BuiltinMethodType
        ):
            return self._guarded(value, slot)
        return self._object(value, slot, role)

    def _tensor(self, value: TensorLike) -> Traced:
        if not self.joins_graph:
            raise MeetsTensor
        tensor = as_tensor(value)
        return Scalar(tensor) if tensor.spec.rank == 0 else self._at_top(new_array(tensor))

    def _at_top(self, array: TracedArray) -> TracedArray:
        array.cell.scope = self.trace.top
        return array

    def _guarded(self, value: Any, slot: Slot) -> Any:
        same = self.prologue.constant(value)
        self.prologue.guard(f"{slot.name} is {same} or is_same({slot.name}, {same})")
        if isinstance(value, types.MethodType | types.BuiltinMethodType):
            self.adopt_object(value.__self__)
        return value

    def adopt_object(self, thing: Any) -> None:
        """Note that an object, which is the same in every call, is older than this one."""
        self.slot_of(thing)
        if not is_unchanging(thing):
            self.trace.outside_objects[id(thing)] = thing

    def _object(self, value: Any, slot: Slot, role: Role) -> Any:
        if id(value) in self.slots:
            self.prologue.guard(f"{slot.name} is {self.slots[id(value)].name}")
        elif _may_be_new(value, role):
            self.prologue.guard(f"type({slot.name}) is {self.prologue.constant(type(value))}")
            self.slots[id(value)], self._unpinned[id(value)] = slot, value
        else:
            self.prologue.guard(f"{slot.name} is {self.slot_of(value).name}")
        self.adopt_object(value)
        return value

    def _number(self, value: Any, slot: Slot, role: Role) -> Any:
        kind, is_python = np.asarray(value).dtype.kind, not isinstance(value, np.generic)
        seen = self.trace.plan.seen.setdefault(slot.key, set())
        if len(seen) <= _VALUES_BEFORE_AN_INPUT.get(kind, -1):
            seen.add(repr(value))
        is_input = len(seen) > _VALUES_BEFORE_AN_INPUT.get(kind, len(seen)) or (
            kind in "fc" and role not in (Role.STATE, Role.DERIVED)
        )
        is_large = kind in "iuO" and abs(int(value)) >= _LARGEST_INPUT
        if self.joins_graph or not (role is Role.DIFFERENTIATED or (is_input and not is_large)):
            return self._guarded(value, slot)
        self.prologue.guard(f"type({slot.name}) is {self.prologue.constant(type(value))}")
        dtype = (
            np.asarray(value).dtype
            if kind in "fc" or role is not Role.DIFFERENTIATED
            else np.dtype(float)
        )
        if dtype.kind in "iu":
            self.prologue.guard(f"abs(int({slot.name})) < {_LARGEST_INPUT}")
        tensor = self.input(
            np.array(value, dtype), f"asarray({slot.name}, {self.prologue.constant(dtype)})"
        )
        is_whole = is_python and dtype.kind == "i"
        return Scalar(
            tensor,
            is_python,
            Span.of_unknown(tensor, -_LARGEST_INPUT, _LARGEST_INPUT) if is_whole else None,
        )

    def input(self, array: Any, expression: str, symbol: str | None = None) -> Tensor:
        """A tensor for an array of ours, which in later calls the expression gives."""
        if self.joins_graph:
            return self.trace.constant(array)
        with at_top(self.trace.graph):
            tensor = placeholder(array.dtype, array.shape, symbol)
        self.feeds[tensor], self.trace.evaluator.known[tensor] = expression, array
        return tensor

    def _once(self, take: Callable[..., Any], value: Any, slot: Slot, role: Role) -> Any:
        """What comes in twice is one thing inside too. A copy is apart from what it copies."""
        is_own = role is Role.DIFFERENTIATED or type(value) is tuple
        key = slot.name if is_own else (id(value), role is Role.COPY and type(value) is np.ndarray)
        if key not in self.imports:
            return take(value, slot, role, key)
        self.prologue.guard(f"{slot.name} is {self.imports[key].slot.name}")
        return self.imports[key].local

    def _array(self, array: Any, slot: Slot, role: Role, key: Hashable) -> TracedArray:
        constant, name = self.prologue.constant, slot.name
        is_converted = role is Role.DIFFERENTIATED and array.dtype.kind in "iub"
        if array.dtype not in HELD and not is_converted:
            self.prologue.guard(f"is_same_array({name}, {constant(array.copy())})")
            local = self._at_top(known_array(array.copy()))
            local.cell.frozen = f"an array of {array.dtype} from outside"
            return local
        facts = constant((array.shape, array.dtype, array.strides))
        self.prologue.guard(
            f"type({name}) is ndarray and ({name}.shape, {name}.dtype, {name}.strides) == {facts}"
        )
        own = np.array(array, float if is_converted else None, order="C")
        tensor = self.input(own, f"{name}.astype(float)" if is_converted else name)
        is_shared = role not in (Role.COPY, Role.DIFFERENTIATED)
        local = self._at_top(
            TracedArray(Cell(tensor, strides_of(array)), (), array.flags.writeable or not is_shared)
        )
        self.imports[key] = entry = Import(
            array, local, slot, tensor, is_shared, role is not Role.DIFFERENTIATED
        )
        if role is not Role.DIFFERENTIATED:
            self._note_overlaps(entry)
        return entry.local  # type: ignore[no-any-return]

    def _note_overlaps(self, new: Import) -> None:
        owner = new.real
        while isinstance(getattr(owner, "base", None), np.ndarray):
            owner = owner.base
        if self.trace.caution.merges_overlaps:
            return self._share_cell(new, owner)
        others = self._arrays_by_owner.setdefault(
            (id(owner) if owner.flags.owndata else None, new.is_shared), []
        )
        overlapping = [x for x in others if np.shares_memory(x.real, new.real)]
        new.local.cell.relate([x.local.cell for x in overlapping], OVERLAP)
        if any(x.local.cell.content is not x.before for x in overlapping):
            Lost(OVERLAP).fail()
        others.append(new)

    def _share_cell(self, new: Import, owner: Any) -> None:
        """Make it a view of the array that owns its memory. Each call is then traced anew."""
        self.trace.use_once("arrays that overlap are written to")
        array, whole = new.real, owner.reshape(-1, order="A")
        if array.dtype != owner.dtype or not (
            owner.flags.owndata and np.may_share_memory(whole, owner)
        ):
            new.local.cell.frozen = "an array that overlaps another"
            return
        if (key := (id(owner), new.is_shared)) not in self._shared_cells:
            tensor = self.input(whole.copy(), self.prologue.constant(whole))
            self._shared_cells[key] = shared = self._at_top(new_array(tensor))
            self.imports["memory", key] = Import(
                whole, shared, self.prologue.root(whole), tensor, new.is_shared
            )
        offset = (array.ctypes.data - whole.ctypes.data) // array.itemsize
        steps = zip(np.indices(array.shape), array.strides, strict=True)
        positions = offset + sum(index * (stride // array.itemsize) for index, stride in steps)
        new.local, new.is_shared = (
            self._shared_cells[key].viewed(Picked(np.asarray(positions))),
            False,
        )

    def tail_of(self, place: Field) -> Any:
        """What to append to in place of the value there. A list that grows then spoils no guard."""
        if place.found or place.changed or self.trace.caution.is_careful:
            return place.get()
        real, slot = self.slot_at(place)
        if (
            type(real) is not list
            or (id(real), False) in self.imports
            or slot.key in self.trace.plan.read_lists
        ):
            return place.get()
        self.prologue.guard(f"type({slot.name}) is list")
        entry = self.imports.setdefault(
            ("tail", id(real)), Import(real, [], slot, {}, True, is_tail=True)
        )
        self.prologue.guard(f"{slot.name} is {entry.slot.name}")
        return entry.local

    def _container(self, real: Any, slot: Slot, role: Role, key: Hashable) -> Any:
        if tail := self.imports.get(("tail", id(real))):
            self.trace.plan.read_lists.add(tail.slot.key)
            raise Restart
        constant, name, held = self.prologue.constant, slot.name, nests.members(real)
        self.prologue.guard(f"type({name}) is {constant(type(real))}")
        is_mutable = not isinstance(real, tuple | slice)
        entry = Import(
            real,
            nests.rebuilt(real, {} if is_mutable else held),
            slot,
            held,
            is_mutable and role is not Role.DIFFERENTIATED,
        )
        self.imports[key] = entry
        entry.before = self._members(real, held, slot, role)
        if is_mutable:
            nests.refill(entry.local, entry.before)
        else:
            entry.local = nests.rebuilt(real, entry.before)
        return entry.local

    def _members(self, real: Any, held: dict[Any, Any], slot: Slot, role: Role) -> dict[Any, Any]:
        constant, name = self.prologue.constant, slot.name
        if type(real) in nests.MAPPINGS:
            self.prologue.guard(f"are_same(list({name}), {constant(list(held))})")
            listed = f"list({name}.values())"
        elif isinstance(real, (tuple, *nests.SEQUENCES)):
            listed = name
        else:
            listed = f"list({constant(nests.members)}({name}).values())"
        items = self.prologue.read(listed, list(held.values()), slot.key).name
        is_data = len(held) > _MOST_GUARDED_APART and all(map(is_unchanging, held.values()))
        if is_data and role is not Role.DIFFERENTIATED:
            self.prologue.guard(f"are_same({items}, {constant(list(held.values()))})")
            return held
        self.prologue.guard(f"len({items}) == {len(held)}")
        return {
            label: self.take(
                member, self.prologue.read(f"{items}[{k}]", member, (slot.key, k)), role
            )
            for k, (label, member) in enumerate(held.items())
        }

    def unseen(self, value: Any, reason: str) -> Any:
        """What the function gets for a value from outside that no prologue can read again."""
        self.trace.use_once(reason)
        return self.take(value, self.prologue.root(value))


def _may_be_new(thing: Any, role: Role) -> bool:
    if role is Role.DERIVED:
        return not is_unchanging(thing)
    return role is not Role.STATE and nests.is_object(thing) and not callable(thing)


def _may_be_copied(container: Any) -> bool:
    """The factory of a `defaultdict` is called behind our back, so it must be a plain type."""
    factory = getattr(container, "default_factory", None) if isinstance(container, dict) else None
    return factory is None or factory in (list, dict, int, float, str)


def outside() -> Outside:
    return current().memory[Outside]  # type: ignore[no-any-return]
