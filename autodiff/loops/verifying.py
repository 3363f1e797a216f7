"""Checks that statements are well typed, and use only what is in scope."""

from __future__ import annotations

import functools
from typing import NamedTuple

from autodiff.base import dtypes
from autodiff.base.dtypes import DType
from autodiff.loops import statements
from autodiff.loops.expressions import (
    ADDRESS,
    CONVERSIONS,
    NOTHING,
    REINTERPRET,
    Apply,
    Literal,
    Operand,
    Register,
)
from autodiff.loops.memory import Address, Buffer, Element, Index, Size, Storage, as_index
from autodiff.loops.procedures import Procedure
from autodiff.loops.statements import Statement


class _Context(NamedTuple):
    known: set[Storage]
    owner: Statement | None = None
    """The statement whose block this is."""
    shared: frozenset[Storage] | None = None
    """In a task or a chunk, what was known outside it."""
    procedure: Procedure | None = None
    spread: statements.Spread | None = None
    """The innermost one around."""


def verify(block: list[Statement]) -> None:
    """Raise AssertionError, with the cause, unless the block and what it calls are sound."""
    _block(block, _Context(set()))


@functools.cache
def _verify_procedure(procedure: Procedure) -> None:
    parameters, block = procedure.code
    _block(block, _Context(set(parameters), procedure=procedure))
    returns = bool(block) and isinstance(block[-1], statements.Return)
    _need(returns or procedure.gives is NOTHING, f"{procedure.name} does not end with its result")


def _need(condition: bool, cause: str) -> None:
    if not condition:
        raise AssertionError(cause)


def _block(block: list[Statement], context: _Context) -> None:
    """Adds what the block declares to `context.known`."""
    for statement in block:
        if type(statement) is statements.Subroutine:  # It has no scope of its own.
            _block(statement.body, context)
            continue
        if isinstance(statement, statements.Repeat):  # Its condition and body see into its test.
            inner = context._replace(known=set(context.known), owner=statement)
            _block(statement.test, inner)
            _statement(statement, inner)
            _block(statement.body, inner)
            continue
        counters = _statement(statement, context)
        inner = context._replace(owner=statement)
        if isinstance(statement, statements.Spread):
            inner = inner._replace(shared=frozenset(context.known), spread=statement)
        for nested in statements.blocks_of(statement):
            _block(nested, inner._replace(known={*context.known, *counters}))


def _statement(statement: Statement, context: _Context) -> list[Register]:
    """Check all but its blocks, and give the counters that those can use."""
    declared, counters = _declared(statement), _counters(statement)
    _need(context.known.isdisjoint([*declared, *counters]), "a name is declared twice")
    for storage in list(statements.storage_of(statement))[1 if declared else 0 :]:
        is_given = isinstance(storage, Buffer) and storage.argument is not None
        if isinstance(storage, Register | Buffer) and not is_given:
            _need(storage in context.known or storage in counters, f"{storage} is not in scope")
    context.known.update(declared)
    for value in statements.expressions_of(statement):
        _expression(value)
    _check_types(statement, context)
    _check_place(statement, context)
    return counters


def _declared(statement: Statement) -> list[Storage]:
    match statement:
        case statements.Assign(Register() as register, declares=True):
            return [register]
        case statements.Allocate(buffer) | statements.Borrow(buffer):
            return [buffer]
    return []


def _counters(statement: Statement) -> list[Register]:
    if isinstance(statement, statements.For | statements.Spread):
        return [statement.counter]
    return list(statement.extents) if isinstance(statement, statements.Nest) else []


def _check_types(statement: Statement, context: _Context) -> None:
    match statement:
        case statements.Assign(target, value):
            _has_type(value, target.dtype, target.lanes)
        case statements.Reduce(target, value, fold):
            _has_type(fold.step(value, value), value.dtype)
        case statements.Allocate(buffer):
            _check_bound(buffer.size)
        case statements.Nest(extents):
            for extent in extents.values():
                _check_bound(extent)
        case statements.Borrow(buffer, address):
            _has_type(address, ADDRESS)
            same = not isinstance(address, Address) or address.buffer.dtype is buffer.dtype
            _need(buffer.borrowed and same, "a buffer borrows what it may not")
        case statements.Call(call):
            _has_type(call, NOTHING)
        case statements.If(condition) | statements.Repeat(condition=condition):
            _has_type(condition, dtypes.bool)
        case statements.Require(condition, _, details, iterations):
            _has_type(condition, dtypes.bool)
            _need(
                all(x.dtype.is_integer for x in (*details, *iterations)), "a detail is no integer"
            )
        case statements.Return(value):
            _has_type(value, (context.procedure and context.procedure.gives) or NOTHING)


def _check_place(statement: Statement, context: _Context) -> None:
    if isinstance(statement, statements.Reduce):
        _need(isinstance(context.owner, statements.Nest), "a reduction is not directly in a nest")
    polls = isinstance(statement, statements.Repeat) and statement.work > 0
    if polls or isinstance(statement, statements.Require | statements.Spread):
        is_apart = isinstance(context.spread, statements.Tasks) or context.procedure is not None
        _need(not is_apart, "a task or a procedure may not fail, poll or start tasks")
    if isinstance(statement, statements.Allocate) and statement.buffer.contents is not None:
        _need(context.procedure is not None, "a table is not in a procedure")
    if isinstance(statement, statements.Chunks):
        _need(context.spread is None, "a chunk may not start chunks")
    if context.shared is not None and isinstance(statement, statements.Assign):
        _need(statement.target not in context.shared, "a task sets a register that it shares")


def _check_bound(size: Size) -> None:
    _need(all(r.most is not None for r in as_index(size).registers), "a size has no bound")


def _has_type(value: Operand, dtype: DType, lanes: int = 1) -> None:
    found = f"{value.dtype.name} x{value.lanes} stands for {dtype.name} x{lanes}"
    _need(value.dtype is dtype and value.lanes == lanes, found)


def _expression(x: Operand) -> None:
    if isinstance(x, Literal) and x.dtype.is_integer:
        fits = x.value == int(x.value) and x.dtype.min <= x.value <= x.dtype.max
        _need(fits, f"{x.value} is no {x.dtype.name}")
    elif isinstance(x, Index | Element | Address):
        for register in (x if isinstance(x, Index) else x.offset).registers:
            _has_type(register, dtypes.int64)
    elif isinstance(x, Apply):
        _apply(x)


def _apply(x: Apply) -> None:
    operator, given = x.operator, ", ".join(y.dtype.name for y in x.operands)
    cause = f"{operator.name}({given}) does not give {x.dtype.name}"
    _need(len(x.operands) == operator.arity, cause)
    shared = set()
    for operand, kind in zip(x.operands, operator.takes, strict=True):
        _expression(operand)
        allowed = (kind,) if isinstance(kind, DType) else kind
        _need(any(operand.dtype is dtype for dtype in allowed), cause)
        _need(operand.lanes in (1, x.lanes), f"{operator.name} mixes vectors of two lengths")
        shared |= set() if isinstance(kind, DType) else {operand.dtype}
    if operator is REINTERPRET:
        _need(x.operands[0].dtype.size == x.dtype.size, cause)
    elif operator not in CONVERSIONS:
        _need(len(shared) <= 1 and x.dtype is (operator.gives or shared.pop()), cause)
    if isinstance(operator, Procedure):
        _verify_procedure(operator)
