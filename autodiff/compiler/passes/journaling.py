"""Let a run scatter into a large variable's own memory, so that the write costs only its rows.

That can be undone if every value that may hold the variable's memory descends from it by scatters
alone. The first time any of them changes a row, that row is then still as the run found it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from autodiff.base import dtypes
from autodiff.compiler.journals import SAVE_ROWS, journal_specs
from autodiff.compiler.passes.ownership import sources_of_merges
from autodiff.compiler.program import (
    Instruction,
    Journaled,
    Node,
    Program,
    Value,
    instruction,
    rewrite,
    walk,
)
from autodiff.ops.arrays.scattering import SCATTERS

_LEAST_ELEMENTS = 4096
"""A smaller variable is quicker to copy."""


def journal_sparse_writes(program: Program) -> Program:
    nodes = walk(program.block.nodes) if program.written else ()
    updates = [node for node in nodes if isinstance(node, Instruction) and node.primitive.updates]
    if not any(map(_is_by_rows, updates)):
        return program
    sources = sources_of_merges(program.block) | {n.outputs[0]: n.inputs[:1] for n in updates}
    successors = defaultdict(list)
    for value, group in sources.items():
        for source in group:
            successors[source].append(value)
    unsafe = {node.outputs[0] for node in updates if not _is_by_rows(node)}
    finals = program.final_values
    journals: dict[Value, Journaled] = {}
    for name, table, _ in program.variables:
        if name not in finals or table not in successors or not _is_large(table):
            continue
        family = _descendants(table, successors)
        is_closed = all(family.issuperset(sources.get(value, ())) for value in family)
        if is_closed and finals[name] in family and family.isdisjoint(unsafe):
            own = Journaled(name, table, tuple(map(Value, journal_specs(table.spec))))
            journals.update(dict.fromkeys(family, own))

    def visit(node: Node) -> Iterable[Node]:
        if not (_is_by_rows(node) and node.inputs[0] in journals):
            return (node,)
        inputs = (*journals[node.inputs[0]].journal, *node.inputs[:2])
        return instruction(SAVE_ROWS, inputs, node.origin), node

    journaled = tuple(dict.fromkeys(journals.values()))
    return replace(program, block=rewrite(program.block, visit, {}), journaled=journaled)


def _is_large(table: Value) -> bool:
    spec = table.spec
    return spec.dtype is not dtypes.string and spec.least_size >= _LEAST_ELEMENTS


def _is_by_rows(node: Node) -> bool:
    """Whether it is a scatter in which each tuple of indices begins with a row."""
    if not isinstance(node, Instruction) or node.primitive not in SCATTERS:
        return False
    sizes = node.inputs[1].spec.shape
    return bool(sizes and sizes[-1]) and not node.attributes["batch_dims"]


def _descendants(value: Value, successors: dict[Value, list[Value]]) -> set[Value]:
    found, pending = {value}, [value]
    while pending:
        new = set(successors.get(pending.pop(), ())) - found
        found |= new
        pending += new
    return found
