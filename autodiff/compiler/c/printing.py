"""From loops and buffers to the text of a C file. Nothing that a user wrote appears in it."""

from __future__ import annotations

import functools
import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from importlib import resources
from typing import Any, NamedTuple

from autodiff.base import dtypes
from autodiff.base.dtypes import DType
from autodiff.compiler.codegen.arranging import plan_workspace, split_long_blocks
from autodiff.compiler.codegen.lowering import Routine
from autodiff.loops import statements as loops
from autodiff.loops.statements import (
    Address,
    Buffer,
    Element,
    Formula,
    Index,
    ListSlot,
    Literal,
    Operand,
    Register,
    Statement,
    Storage,
)

_MOST_LOCAL_BYTES = 512


class Entry(NamedTuple):
    """What the caller of one C function needs to know."""

    name: str
    workspace_bytes: int
    failures: list[loops.Require]
    """Status k means that the k-th failed, counted from 1. The workspace then starts with its
    details and iterations, as int64."""
    lists: int
    """The workspace ends with the addresses of this many lists, which are kept between calls."""


class CFile(NamedTuple):
    text: str
    entries: list[Entry]


def print_file(routines: Sequence[Routine], argument_counts: Sequence[int]) -> CFile:
    support = dict.fromkeys(source for routine in routines for source in routine.support)
    printers = [_Printer(f"region_{k}", routine.statements) for k, routine in enumerate(routines)]
    texts = [printer.text(count) for printer, count in zip(printers, argument_counts, strict=True)]
    headers = ["calls.h", *sorted({name for printer in printers for name in printer.headers()})]
    parts = [*map(_header, headers), *support, "/* ---- The program. ---- */\n", *texts]
    return CFile("\n".join(parts), [printer.entry() for printer in printers])


@functools.cache
def _header(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text("utf-8")


def c_type(dtype: DType) -> str:
    return {"float32": "float", "float64": "double", "bool": "uint8_t"}.get(
        dtype.name, f"{dtype.name}_t"
    )


def _literal(value: Any, dtype: DType) -> str:
    if dtype is dtypes.int64:
        return "INT64_MIN" if value == dtype.min else f"((int64_t){int(value)})"
    if not dtype.is_floating:
        text = str(int(value))
    elif math.isfinite(value):
        text = repr(float(value)) + ("f" if dtype is dtypes.float32 else "")
    else:
        name = "NAN" if math.isnan(value) else "-" * (value < 0) + "INFINITY"
        return f"(({c_type(dtype)}){name})"
    return f"({text})" if text.startswith("-") else text


def _braced(head: str, lines: Sequence[str]) -> str:
    return "\n".join([head + " {", *(f"    {line}" for line in lines), "}", ""])


def _own_statements(block: list[Statement]) -> Iterator[Statement]:
    """The statements of one function, leaving out those of its subroutines."""
    for statement in block:
        yield statement
        if not isinstance(statement, loops.Subroutine):
            for inner in loops.blocks_of(statement):
                yield from _own_statements(inner)


def _undeclared(part: loops.Subroutine, used: Iterable[Storage]) -> list[Storage]:
    declared: set[Any] = set()
    for statement in [part, *_own_statements(part.body)]:
        match statement:
            case loops.Assign(own, declares=True) | loops.Borrow(own) | loops.For(own):
                declared.add(own)
            case loops.Tasks(counter=counter):
                declared.add(counter)
    named = (s for s in used if isinstance(s, Register) or (isinstance(s, Buffer) and s.borrowed))
    return [storage for storage in named if storage not in declared]


class _Printer:
    def __init__(self, name: str, statements: list[Statement]) -> None:
        self._name = name
        self._plan = plan_workspace(statements)
        split_long_blocks(statements)
        everything = list(loops.all_statements(statements))
        self._top = loops.Subroutine(statements)
        parts = [s for s in everything if isinstance(s, loops.Subroutine)]
        self._functions = {part: f"{name}_part_{k}" for k, part in enumerate([self._top, *parts])}
        self._requirements = [s for s in everything if isinstance(s, loops.Require)]
        self._statuses = {id(s): k for k, s in enumerate(self._requirements, 1)}
        self._uses = {
            part: dict.fromkeys(x for s in _own_statements(part.body) for x in loops.storage_of(s))
            for part in self._functions
        }
        counts = Counter(storage for used in self._uses.values() for storage in used)
        self._numbers = {storage: k for k, storage in enumerate(counts)}
        self._slots = {s: k for k, s in enumerate(s for s in counts if isinstance(s, ListSlot))}
        # What a function uses and another declares lives in a struct that they share.
        self._shared = dict.fromkeys(
            storage for part, used in self._uses.items() for storage in _undeclared(part, used)
        )
        # The C compiler can keep a small local array in registers. Each thread has its own, too.
        self._local_arrays = {
            b
            for b in self._plan.offsets
            if counts[b] == 1 and 0 < b.size * b.dtype.size <= _MOST_LOCAL_BYTES
        }
        self._in_struct: Collection[Storage] = self._shared
        report = max((len(r.details) + len(r.iterations) for r in self._requirements), default=0)
        self._first_list = max(self._plan.size, 8 * report)

    def entry(self) -> Entry:
        lists = len(self._slots)
        return Entry(self._name, self._first_list + 8 * lists, self._requirements, lists)

    def headers(self) -> list[str]:
        has_tasks = any(isinstance(part, loops.Tasks) for part in self._functions)
        return ["lists.h"] * bool(self._slots) + ["threads.h"] * has_tasks

    def text(self, argument_count: int) -> str:
        fields = [f"list *lists[{len(self._slots)}];"] * bool(self._slots)
        fields += [f"{self._declaration(storage)};" for storage in self._shared] or ["char none;"]
        shared = [f"struct {self._name} {{", *(f"    {field}" for field in fields), "};", ""]
        functions = [self._function(part) for part in reversed(self._functions)]
        return "\n".join([*shared, *functions, self._entry_function(argument_count)])

    def _entry_function(self, count: int) -> str:
        name, kept = self._name, f"(list **)(frame.workspace + {self._first_list})"
        lines = [
            f"void *arguments[{count + 1}];",
            "struct frame frame;",
            f"struct {name} shared = {{0}};",
            f"if (!enter(&frame, host, arrays, arguments, {count})) return UNFIT;",
            *[f"memcpy(shared.lists, {kept}, sizeof shared.lists);"] * bool(self._slots),
            f"int status = {name}_part_0(&frame, &shared);",
            *[f"keep_lists({kept}, shared.lists, {len(self._slots)});"] * bool(self._slots),
            "leave(&frame);",
            "return status;",
        ]
        return _braced(f"EXPORT int {name}(const struct host *host, void *arrays)", lines)

    def _function(self, part: loops.Subroutine) -> str:
        name, struct = self._functions[part], f"struct {self._name}"
        buffers = [b for b in self._uses[part] if isinstance(b, Buffer) and not b.borrowed]
        lines = list(map(self._buffer, buffers))
        if not isinstance(part, loops.Tasks):
            self._in_struct = self._shared
            head = f"PART {name}(struct frame *restrict frame, {struct} *restrict shared)"
            return _braced(head, [*lines, *self._block(part.body, 0), "return 0;"])
        self._in_struct = ()  # A task only reads what is shared, so it works on copies.
        lines += [f"{struct} *shared = context;"]
        lines += self._copies(storage for storage in self._uses[part] if storage in self._shared)
        counter = self._local(part.counter) if part.counter in self._numbers else "task"
        head = f"TASK {name}(struct frame *frame, void *context, int64_t {counter})"
        return _braced(head, [*lines, *self._block(part.body, 0)])

    def _buffer(self, buffer: Buffer) -> str:
        if buffer in self._local_arrays:
            return f"{c_type(buffer.dtype)} {self._local(buffer)}[{buffer.size}];"
        if buffer.argument is not None:
            return f"{self._declaration(buffer)} = frame->arguments[{buffer.argument}];"
        home = f"(void *)(frame->workspace + {self._plan.offsets[buffer]})"
        return f"{self._declaration(buffer)} = {home};"

    def _declaration(self, storage: Storage) -> str:
        assert not isinstance(storage, ListSlot)
        if isinstance(storage, Register) and storage.dtype.is_bool:
            return f"_Bool {self._local(storage)}"  # A vector of these is a mask, of any width.
        star = "*" if isinstance(storage, Buffer) else ""
        return f"{c_type(storage.dtype)} {star}{self._local(storage)}"

    def _local(self, storage: Storage) -> str:
        return f"{'b' if isinstance(storage, Buffer) else 'v'}{self._numbers[storage]}"

    def _set(self, storage: Storage) -> str:
        """The left side of the statement that first sets it."""
        return self._storage(storage) if storage in self._in_struct else self._declaration(storage)

    def _storage(self, storage: Storage) -> str:
        if isinstance(storage, ListSlot):
            return f"shared->lists[{self._slots[storage]}]"
        return ("shared->" if storage in self._in_struct else "") + self._local(storage)

    def _index(self, index: Index) -> str:
        terms = [
            self._storage(r) if factor == 1 else f"{factor} * {self._storage(r)}"
            for r, factor in index.terms
        ]
        if index.constant or not terms:
            terms.append("INT64_MIN" if index.constant == -(2**63) else str(index.constant))
        return " + ".join(terms).replace("+ -", "- ")

    def _operand(self, operand: Operand) -> str:
        match operand:
            case Literal(value, dtype):
                return _literal(value, dtype)
            case Index():
                text = self._index(operand)
                return text if text.isalnum() else f"({text})"
            case Element(buffer, offset):
                return f"{self._storage(buffer)}[{self._index(offset)}]"
            case Address(buffer, offset):
                name = self._storage(buffer)
                return name if offset == Index() else f"({name} + {self._operand(offset)})"
        return self._storage(operand)

    def _formula(self, formula: Formula) -> str:
        numbers = (x for x in formula.operands if not isinstance(x, Address | ListSlot))
        dtype = next((number.dtype for number in numbers), dtypes.int64)
        suffix = "f" if dtype is dtypes.float32 else ""
        return formula.template.format(
            *map(self._operand, formula.operands), T=c_type(dtype), f=suffix
        )

    def _block(self, block: list[Statement], depth: int) -> list[str]:
        return [line for statement in block for line in self._statement(statement, depth)]

    def _statement(self, statement: Statement, depth: int) -> list[str]:
        pad = "    " * depth
        match statement:
            case loops.For() if copied := self._only_read(statement):
                # A store might change the struct, for all that the C compiler knows.
                self._in_struct = self._shared.keys() - copied
                lines = [*self._copies(copied), *self._statement(statement, 0)]
                self._in_struct = self._shared
                return [pad + text for text in _braced("", lines).strip().split("\n")]
            case loops.For(counter, extent, body):
                name, end = self._storage(counter), self._operand(extent)
                head = f"for ({self._set(counter)} = 0; {name} < {end}; {name}++) {{"
                lines = [pad + text for text in (*self._hints(statement), head)]
                return [*lines, *self._block(body, depth + 1), pad + "}"]
            case loops.If(condition, then, otherwise):
                lines = [f"{pad}if ({self._formula(condition)}) {{", *self._block(then, depth + 1)]
                if otherwise:
                    lines += [pad + "} else {", *self._block(otherwise, depth + 1)]
                return [*lines, pad + "}"]
            case loops.Repeat(test, condition, body, work):
                return [
                    pad + "for (;;) {",
                    *self._block(test, depth + 1),
                    f"{pad}    if (!({self._formula(condition)})) break;",
                    *self._block(body, depth + 1),
                    f"{pad}    if (interrupted(frame, {work})) return INTERRUPTED;",
                    pad + "}",
                ]
        return [pad + text for text in self._simple(statement)]

    def _only_read(self, loop: loops.For) -> list[Storage]:
        """What the loop reads from the shared struct, and does not set."""
        inner = list(loops.all_statements([loop])) if self._in_struct is self._shared else []
        changed: set[Any] = {s.target for s in inner if isinstance(s, loops.Assign)}
        changed.update(s.buffer for s in inner if isinstance(s, loops.Borrow))
        changed.update(s.counter for s in inner if isinstance(s, loops.For))
        used = dict.fromkeys(storage for s in inner for storage in loops.storage_of(s))
        return [storage for storage in used if storage in self._shared and storage not in changed]

    def _copies(self, shared: Iterable[Storage]) -> list[str]:
        return [f"{self._declaration(s)} = shared->{self._local(s)};" for s in shared]

    def _hints(self, loop: loops.For) -> list[str]:
        if any(not isinstance(s, loops.Assign) for s in loop.body):
            return []
        return ["VECTOR"] if loop.is_vector else ["INDEPENDENT"] * loop.independent

    def _simple(self, statement: Statement) -> list[str]:
        match statement:
            case loops.Assign(target, value, declares):
                left = (
                    self._set(target)
                    if declares and isinstance(target, Register)
                    else self._operand(target)
                )
                return [f"{left} = {self._formula(value)};"]
            case loops.Borrow(buffer, address):
                return [f"{self._set(buffer)} = {self._formula(address)};"]
            case loops.Call(call):
                return [f"{self._formula(call)};"]
            case loops.Require(condition, _, details, iterations):
                report = ", ".join(map(self._operand, (*details, *iterations)))
                count = len(details) + len(iterations)
                status = self._statuses[id(statement)]
                failing = (
                    f"fail(frame, {status}, {count}, (int64_t[]){{{report}}})" if count else status
                )
                return [f"if (!({self._formula(condition)})) return {failing};"]
            case loops.Tasks(count=count):
                return [f"run_tasks(frame, shared, {self._functions[statement]}, {count});"]
            case loops.Subroutine():
                return [f"TRY({self._functions[statement]}(frame, shared));"]
        return []
