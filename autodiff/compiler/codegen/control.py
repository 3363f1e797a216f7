"""A region's loops and branches, as statements around those of their blocks."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Protocol

from autodiff.base import dtypes
from autodiff.compiler.codegen.chunks import count_of_chunks
from autodiff.compiler.codegen.fusion import Group
from autodiff.compiler.codegen.moving import Carried, Resizable, is_same, move, place_for, with_spec
from autodiff.compiler.codegen.sizes import Registers
from autodiff.compiler.program import (
    Block,
    Instruction,
    Loop,
    Node,
    Order,
    Value,
    free_values,
    reads_elements,
    walk,
)
from autodiff.loops import statements
from autodiff.loops.expressions import Register
from autodiff.loops.functions import count_work
from autodiff.loops.grids import Grid, Stored
from autodiff.loops.memory import Size, most
from autodiff.loops.writer import Writer

_MOST_WORK_ASSUMED = 1024
"""For an open size. Work on one that may be larger is counted in the run."""


class Context(Protocol):
    """What writes the blocks."""

    writer: Writer
    registers: Registers
    mutable: Collection[Value]
    in_chunk: bool

    def block(self, block: Block) -> list[Grid]: ...
    def grid(self, value: Value) -> Grid: ...
    def bind(self, value: Value, grid: Grid) -> None: ...


def write_loop(context: Context, node: Loop, initial: Sequence[Grid]) -> list[Grid]:
    writer, carried, around = context.writer, Carried(context.writer), context.writer.iterations
    test, body = list[statements.Statement](), list[statements.Statement]()
    resizable = Resizable(writer, context.registers, node.state, context.mutable, initial)
    if not (resizable or context.in_chunk) and (count := count_of_chunks(node)):
        return _write_chunks(context, node, initial, count)
    resizable.set(initial)
    fixed = {
        k: with_spec(grid, value.spec)
        if value in context.mutable
        else carried.add(value.spec, grid)
        for k, (value, grid) in enumerate(zip(node.state, initial, strict=True))
        if k not in resizable
    }
    if node.order is not Order.AT_ONCE:
        writer.iterations = (*around, fixed[node.state.index(node.iteration)][()])
    with context.registers.scope():
        with writer.into(test):
            for value, grid in zip(node.state, resizable.among(fixed), strict=True):
                context.bind(value, grid)
            condition = context.block(node.test)[0][()]
        with writer.into(body):
            results = context.block(node.body)
            with resizable.setting(results):
                carried.advance(list(fixed.values()), [results[k] for k in fixed])
    writer.iterations = around
    sizes = (size for inner in walk([node]) for size in _walked_sizes(inner))
    work = sum(n if isinstance(n, int) else min(most(n), _MOST_WORK_ASSUMED) for n in sizes)
    writer.block.append(statements.Repeat(test, condition, body, work + 1))
    return resizable.among(fixed)


def _write_chunks(
    context: Context, node: Loop, initial: Sequence[Grid], count: Value
) -> list[Grid]:
    writer, position = context.writer, node.state.index(node.iteration)
    stop = writer.index(context.grid(count)[()])
    chunks = statements.Chunks([], Register(dtypes.int64), stop)
    state = [with_spec(grid, x.spec) for x, grid in zip(node.state, initial, strict=True)]
    state[position] = Stored(node.iteration.spec, chunks.counter)
    context.in_chunk = True
    with context.registers.scope(), writer.into(chunks.body):
        for value, grid in zip(node.state, state, strict=True):
            context.bind(value, grid)
        results = context.block(node.body)
    context.in_chunk = False
    writer.block.append(chunks)
    state[position] = results[position] = Stored(node.iteration.spec, writer.compute(stop))
    assert all(map(is_same, state, results)), "a chunk has moved an array that all of them set"
    return state


def write_branch(context: Context, node: Node, predicate: Grid) -> list[Grid]:
    writer, statement = context.writer, statements.If(predicate[()])
    sides, results = (statement.then, statement.otherwise), []
    for value in node.outputs:  # Sizes that both sides share are set once, before them.
        context.registers.spec(value)
    for side, block in zip(sides, node.blocks, strict=True):
        with writer.into(side), context.registers.scope():
            results.append(context.block(block))
    resizable = Resizable(writer, context.registers, node.outputs, context.mutable, *results)
    fixed = _places(context, node, results, resizable)
    for side, block, grids in zip(sides, node.blocks, results, strict=True):
        # A stand-in's elements are looked at only where they are sizes.
        real = [
            k for k in fixed if not block.results[k].is_stand_in or node.outputs[k].sized.entries
        ]
        with writer.into(side), resizable.setting(grids):
            move(writer, [fixed[k] for k in real], [grids[k] for k in real])
    writer.block.append(statement)
    return resizable.among(fixed)


def _places(
    context: Context, branch: Node, results: list[list[Grid]], resizable: Resizable
) -> dict[int, Grid]:
    """A mutable value that one side hands on stays where it is. The other side writes there."""
    spare = [context.grid(value) for value in free_values([branch]) if value in context.mutable]
    places = {}
    for k, (value, *pair) in enumerate(zip(branch.outputs, *results, strict=True)):
        if k in resizable:
            continue
        own = spare if value in context.mutable else ()
        found = next((grid for grid in own if any(is_same(grid, side) for side in pair)), None)
        spare = [grid for grid in spare if not (found and is_same(grid, found))]
        places[k] = with_spec(found, value.spec) if found else place_for(context.writer, value.spec)
    return places


def count_open_work(writer: Writer, node: Node) -> None:
    """In a loop, bring the next look for Ctrl-C nearer by the work that only the run can count."""
    sizes = _walked_sizes(node) if writer.iterations else ()
    if large := [n for n in sizes if not isinstance(n, int) and most(n) > _MOST_WORK_ASSUMED]:
        writer.call(count_work(sum(large)))


def _walked_sizes(node: Node) -> list[Size]:
    if isinstance(node, Group):
        return [size for member in node.members for size in _walked_sizes(member)]
    if not isinstance(node, Instruction):
        return []
    operands = node.inputs[1:] if node.primitive.updates else node.outputs
    operands += node.inputs if node.primitive.fresh and reads_elements(node) else ()
    return [1, *(value.spec.least_size for value in operands)]
