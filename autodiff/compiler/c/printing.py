"""From the routines of a program to its C file. No name or string of a user's appears in it."""

from __future__ import annotations

import functools
import pkgutil
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from autodiff.compiler.c.expressions import vector_type
from autodiff.compiler.c.scipy_binding import routine_parts
from autodiff.compiler.c.statements import Printer, braced, printed
from autodiff.compiler.c.units import Part, whole
from autodiff.compiler.codegen.lowering import Routine
from autodiff.loops import statements as loops
from autodiff.loops.expressions import Register
from autodiff.loops.memory import Buffer, ListSlot, Storage, as_index
from autodiff.loops.procedures import Procedure
from autodiff.loops.statements import Statement

_MOST_LOCAL_BYTES = 512
_OPTIONAL = ("lists.h", "lists.c", "threads.c", "chunks.c")
"""Files of the run-time library. The last needs all the others."""


class Report(NamedTuple):
    """What a status means. The workspace then starts with the details and the iterations."""

    failure: loops.Failure
    details: int
    iterations: int


class Entry(NamedTuple):
    """What the caller of one C function needs to know."""

    name: str
    workspace_bytes: int
    reports: Sequence[Report]
    """For each status from 1."""
    lists: int
    """The workspace ends with the addresses of this many lists, which are kept between calls."""


class CFile(NamedTuple):
    parts: list[Part]
    entries: list[Entry]

    @property
    def text(self) -> str:
        return whole(self.parts)


def print_file(routines: Sequence[Routine]) -> CFile:
    regions = [_Region(f"region_{k}", routine) for k, routine in enumerate(routines)]
    own = [part for region in regions for part in region.parts()]
    called = [printed(procedure) for procedure in _callees_first(regions, {})]
    printers = [*regions, *(one.printer for one in called)]
    vectors = dict.fromkeys(vector for printer in printers for vector in printer.vectors)
    needed = {name for region in regions for name in region.library()}
    library = ["calls.h", "calls.c", *(name for name in _OPTIONAL if name in needed)]
    parts = [*map(_library, library), *(Part(vector_type(*vector)) for vector in vectors)]
    parts += [Part("#include <math.h>\n")] if any(p.has_foreign for p in printers) else []
    parts += routine_parts(dict.fromkeys(r for p in printers for r in p.scipy_routines))
    parts += [*(one.part for one in called), Part("/* ---- The program. ---- */\n"), *own]
    return CFile(parts, [region.entry() for region in regions])


def _callees_first(callers: Sequence[Printer], found: dict[Procedure, None]) -> Iterable[Procedure]:
    for procedure in (p for caller in callers for p in caller.procedures if p not in found):
        _callees_first([printed(procedure).printer], found)
        found[procedure] = None
    return found


@functools.cache
def _library(name: str) -> Part:
    text = (pkgutil.get_data(__name__, name) or b"").decode()
    return Part(text, is_fixed=True, declaration="" if name.endswith(".c") else None)


def _own_statements(block: list[Statement]) -> Iterator[Statement]:
    """The statements of one function, leaving out those of its subroutines."""
    for statement in block:
        yield statement
        if not isinstance(statement, loops.Subroutine):
            for inner in loops.blocks_of(statement):
                yield from _own_statements(inner)


def _is_straight(statement: Statement) -> bool:
    """Whether it is a part of a long block that holds no loop."""
    repeating = loops.For | loops.Repeat | loops.Spread
    inner = loops.all_statements([statement])
    return type(statement) is loops.Subroutine and not any(isinstance(s, repeating) for s in inner)


def _undeclared(part: loops.Subroutine, used: Iterable[Storage]) -> list[Storage]:
    declared: set[Any] = set()
    for statement in [part, *_own_statements(part.body)]:
        match statement:
            case loops.Assign(own, declares=True) | loops.Borrow(own) | loops.For(own):
                declared.add(own)
            case loops.Spread(counter=counter):
                declared.add(counter)
    named = (s for s in used if isinstance(s, Register) or (isinstance(s, Buffer) and s.borrowed))
    return [storage for storage in named if storage not in declared]


class _Region(Printer):
    """Prints one routine: its entry from Python, its subroutines, and the struct they share."""

    def __init__(self, name: str, routine: Routine) -> None:
        super().__init__()
        self._name, self._argument_count = name, routine.argument_count
        statements, self._plan = routine.statements, routine.workspace
        everything = list(loops.all_statements(statements))
        self._top = loops.Subroutine(statements)
        parts = [s for s in everything if isinstance(s, loops.Subroutine)]
        self._functions = {part: f"{name}_part_{k}" for k, part in enumerate([self._top, *parts])}
        self._straight = set(filter(_is_straight, statements))
        self._requirements = [s for s in everything if isinstance(s, loops.Require)]
        self._statuses = {s: k for k, s in enumerate(self._requirements, 1)}
        self._uses = {
            part: dict.fromkeys(x for s in _own_statements(part.body) for x in loops.storage_of(s))
            for part in self._functions
        }
        counts = Counter(storage for used in self._uses.values() for storage in used)
        self._chunks = [part for part in parts if isinstance(part, loops.Chunks)]
        self._own = self._named_only_in_chunks()
        slots = [storage for storage in counts if isinstance(storage, ListSlot)]
        self._slots = {s: k for k, s in enumerate(sorted(slots, key=lambda s: s not in self._own))}
        self._own_slots = len(self._own.intersection(slots))
        # What a function uses and another declares lives in a struct that they share.
        self._shared = dict.fromkeys(
            storage for part, used in self._uses.items() for storage in _undeclared(part, used)
        )
        # The C compiler can keep a small local array in registers. Each thread has its own, too.
        self._local_arrays = {
            b
            for b in self._plan.offsets
            if counts[b] == 1 and 0 < b.most_bytes <= _MOST_LOCAL_BYTES
        }
        self._in_struct: Collection[Storage] = self._shared
        report = max((len(r.details) + len(r.iterations) for r in self._requirements), default=0)
        self._first_list = max(self._plan.size + self._plan.own_size, 8 * report)

    def _named_only_in_chunks(self) -> set[Storage]:
        inside = set(loops.all_statements([*self._chunks]))
        own = {x for part, used in self._uses.items() if part in inside for x in used}
        return own.difference(*(used for part, used in self._uses.items() if part not in inside))

    def entry(self) -> Entry:
        helpers = loops.MOST_CHUNKS - 1 if self._chunks else 0
        lists = len(self._slots) + helpers * (1 + self._own_slots)
        reports = [Report(r.failure, len(r.details), len(r.iterations)) for r in self._requirements]
        return Entry(self._name, self._first_list + 8 * lists, reports, lists)

    def library(self) -> Sequence[str]:
        if self._chunks:
            return _OPTIONAL
        has_tasks = any(isinstance(part, loops.Tasks) for part in self._functions)
        return (["lists.h", "lists.c"] if self._slots else []) + (
            ["threads.c"] if has_tasks else []
        )

    def parts(self) -> list[Part]:
        fields = [f"list *lists[{len(self._slots)}];"] if self._slots else []
        fields += [f"{self.declaration(storage)};" for storage in self._shared] or ["char none;"]
        struct = Part("\n".join(braced(f"struct {self._name}", fields)) + ";\n")
        functions = [self._subroutine(part) for part in reversed(self._functions)]
        return [struct, *functions, self._entry_function(self._argument_count)]

    def _entry_function(self, count: int) -> Part:
        name, kept = self._name, f"(list **)(frame.workspace + {self._first_list})"
        call = [f"int status = {name}_part_0(&frame, &shared);"]
        if self._slots:
            call.insert(0, f"memcpy(shared.lists, {kept}, sizeof shared.lists);")
            call.append(f"keep_lists({kept}, shared.lists, {len(self._slots)});")
        lines = [
            f"void *arguments[{count + 1}];",
            "struct frame frame;",
            f"struct {name} shared = {{0}};",
            f"if (!enter(&frame, host, arrays, arguments, {count})) return UNFIT;",
            *call,
            "leave(&frame);",
            "return status;",
        ]
        return self.function(f"EXPORT int {name}(const struct host *host, void *arrays)", lines)

    def _subroutine(self, part: loops.Subroutine) -> Part:
        name, struct = self._functions[part], f"struct {self._name}"
        buffers = [b for b in self._uses[part] if isinstance(b, Buffer) and not b.borrowed]
        lines, self.inlines = list(map(self._buffer, buffers)), part not in self._straight
        if not isinstance(part, loops.Tasks):
            self._in_struct = self._shared
            head = f"PART {name}(struct frame *restrict frame, {struct} *restrict shared)"
            head = f"STRAIGHT {head}" if part in self._straight else head
            if isinstance(part, loops.Chunks):
                head = f"PART {name}(struct frame *restrict frame, void *restrict context)"
                lines.append(f"{struct} *shared = context;")
                lines.append(f"{self.first_use(part.counter)} = frame->chunk;")
            return self.function(head, [*lines, *self.block(part.body), "return 0;"])
        self._in_struct = ()  # A task only reads what is shared, so it works on copies.
        lines += [f"{struct} *shared = context;"]
        lines += self._copies(storage for storage in self._uses[part] if storage in self._shared)
        head = f"TASK {name}(struct frame *frame, void *context, {self.declaration(part.counter)})"
        return self.function(head, [*lines, *self.block(part.body)])

    def _buffer(self, buffer: Buffer) -> str:
        if buffer in self._local_arrays:
            return self.array(buffer)
        if buffer.argument is not None:
            return f"{self.declaration(buffer)} = frame->arguments[{buffer.argument}];"
        workspace = "own" if buffer in self._own else "workspace"
        home = f"(void *)(frame->{workspace} + {self._plan.offsets[buffer]})"
        return f"{self.declaration(buffer)} = {home};"

    def first_use(self, storage: Register | Buffer) -> str:
        return self.name(storage) if storage in self._in_struct else self.declaration(storage)

    def name(self, storage: Storage) -> str:
        if isinstance(storage, ListSlot):
            return f"shared->lists[{self._slots[storage]}]"
        return ("shared->" if storage in self._in_struct else "") + self.local(storage)

    def statement(self, statement: Statement) -> list[str]:
        match statement:
            case loops.For() if copied := self._only_read(statement):
                # A store might change the struct, for all that the C compiler knows.
                self._in_struct = self._shared.keys() - copied
                lines = [*self._copies(copied), *self.statement(statement)]
                self._in_struct = self._shared
                return braced("", lines)
            case loops.Allocate():  # The head of the function has found it a place.
                return []
            case loops.Require(condition, _, details, iterations):
                report = [self.text(number) for number in (*details, *iterations)]
                status = str(self._statuses[statement])
                if report:
                    status = (
                        f"fail(frame, {status}, {len(report)}, (int64_t[]){{{', '.join(report)}}})"
                    )
                return [f"if (!{self.text(condition, True)}) return {status};"]
            case loops.Tasks():
                given = ", ".join(map(self.text, loops.expressions_of(statement)))
                return [f"run_tasks(frame, shared, {self._functions[statement]}, {given});"]
            case loops.Chunks():
                return self._run_chunks(statement)
            case loops.Subroutine():
                return [f"TRY({self._functions[statement]}(frame, shared));"]
        return super().statement(statement)

    def _run_chunks(self, chunks: loops.Chunks) -> list[str]:
        has_tasks = any(isinstance(s, loops.Tasks) for s in loops.all_statements(chunks.body))
        kept = f"frame->workspace + {self._first_list + 8 * len(self._slots)}"
        needs = f"sizeof *shared, {self._plan.own_size}, {self._own_slots}, {kept}"
        work = f"{self._functions[chunks]}, {self.text(as_index(chunks.count))}"
        return [
            f"frame->own = frame->workspace + {self._plan.size};",
            f"TRY(run_chunks(frame, shared, {work}, {has_tasks:d}, (&(struct needs){{{needs}}})));",
        ]

    def _only_read(self, loop: loops.For) -> list[Storage]:
        """What the loop reads from the shared struct, and does not set."""
        may_share = self._in_struct is self._shared and self._shared
        inner = list(loops.all_statements([loop])) if may_share else []
        changed: set[Any] = {s.target for s in inner if isinstance(s, loops.Assign)}
        changed.update(s.buffer for s in inner if isinstance(s, loops.Borrow))
        changed.update(s.counter for s in inner if isinstance(s, loops.For))
        used = dict.fromkeys(storage for s in inner for storage in loops.storage_of(s))
        return [storage for storage in used if storage in self._shared and storage not in changed]

    def _copies(self, shared: Iterable[Storage]) -> list[str]:
        return [f"{self.declaration(s)} = shared->{self.local(s)};" for s in shared]
