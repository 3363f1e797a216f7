"""Takes out of a loop the indices that it would compute alike in every iteration.

In `table[rows[i]][j]`, the C compiler must assume that a store changes `rows[i]`. It then loads
that for each j, and does not vectorise the loop. So too for `keep[i] ? a[j] : b[j]`.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from autodiff.base import dtypes
from autodiff.loops.expressions import Apply, Literal, Register, leaves_of, select
from autodiff.loops.memory import Address, Element, ListSlot
from autodiff.loops.statements import Assign, For, If, Statement, blocks_of, storage_of


def hoist_indices(block: list[Statement]) -> None:
    """In place, at any depth."""
    for position, statement in enumerate(block):
        for inner in blocks_of(statement):
            hoist_indices(inner)
        if isinstance(statement, For) and _is_plain(statement) and (taken := _taken_out(statement)):
            # In a scope of their own, since the loop over the remainder declares the same names.
            block[position] = If(Literal(True, dtypes.bool), [*taken, statement])


def _is_plain(loop: For) -> bool:
    """Whether it surely runs, only assigns, and reads nothing that another iteration writes."""
    runs = not loop.extent.terms and loop.extent.constant > 0
    is_independent = loop.independent or loop.is_vector
    return runs and is_independent and all(isinstance(s, Assign) for s in loop.body)


def _taken_out(loop: For) -> list[Statement]:
    writes = Counter([loop.counter, *(next(storage_of(s)) for s in loop.body)])
    hoisted: list[Statement] = []
    staying: list[Statement] = []
    for statement in loop.body:
        match statement:
            case Assign(value=Apply(operands=(Element() as flag, *sides)) as choice):
                is_fixed = writes.keys().isdisjoint([flag.buffer, *flag.offset.registers])
                if choice.operator is select and is_fixed:
                    hoisted.append(Assign(kept := Register(dtypes.bool), flag, declares=True))
                    statement = replace(statement, value=select(kept, *sides))
        target, *used = storage_of(statement)
        if _sets_an_index(statement) and writes[target] == 1 and writes.keys().isdisjoint(used):
            hoisted.append(statement)
            del writes[target]
        else:
            staying.append(statement)
    loop.body = staying
    return hoisted


def _sets_an_index(statement: Statement) -> bool:
    match statement:
        case Assign(Register(dtypes.int64 | dtypes.int32), value, declares=True):
            return not any(isinstance(x, Address | ListSlot) for x in leaves_of(value))
    return False
