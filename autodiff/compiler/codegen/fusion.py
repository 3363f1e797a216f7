"""Gathers the elementwise ops and reductions over one shape into groups, each one pass over memory.

Every node gets the earliest stage that its inputs allow. Groups have the odd stages, and all else
the even ones. A cheap op is then repeated in each later group that uses it, rather than stored.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from autodiff.compiler.program import (
    Block,
    Instruction,
    Loop,
    Node,
    Value,
    free_values,
    is_harmless,
)
from autodiff.gradients.replay import BARRIER
from autodiff.loops.memory import most

_MOST_MEMBERS = 160
_MOST_REPEATED = 4
"""The longest chain of ops that is computed again."""

Shape = tuple[int, ...]


@dataclass(eq=False, slots=True)
class Group(Node):
    members: tuple[Instruction, ...]
    shape: Shape


def _domain(node: Node) -> Shape | None:
    """The shape that the node walks, if it can share that walk."""
    if not isinstance(node, Instruction):
        return None
    primitive = node.primitive
    is_plain = primitive.elementwise and primitive.fresh
    if not (primitive.reduces or (is_plain and primitive.fuses(node.inputs[0].spec.dtype))):
        return None
    if len(node.outputs) != 1 or not is_harmless(node):
        return None
    spec = (node.inputs if primitive.reduces else node.outputs)[0].spec
    if spec.depth or most(spec.least_size) <= 1:
        return None
    broadcast = (
        node.inputs if primitive.elementwise else node.outputs if primitive.size_inputs else ()
    )
    return spec.static_shape if all(_lines_up(x, spec.static_shape) for x in broadcast) else None


def _lines_up(value: Value, shape: Shape) -> bool:
    """Whether it is known along which axes it is repeated to fill the shape."""
    pairs = zip(reversed(value.spec.static_shape), reversed(shape), strict=False)
    return all(size in (1, wanted) for size, wanted in pairs)


def fuse(block: Block, mutable: Collection[Value], later: Iterable[Value] = ()) -> Block:
    """The block with its groups, at every depth. `later` is used after it, besides its results."""
    nodes = [_fused_inside(node, mutable) for node in block.nodes]
    domains = {node: shape for node in nodes if (shape := _domain(node))}
    if len(domains) < 2:
        return block._replace(nodes=tuple(nodes))
    stages = _stages(nodes, domains, mutable)
    ordered = sorted(nodes, key=stages.__getitem__)
    units = [
        unit
        for stage, run in itertools.groupby(ordered, stages.__getitem__)
        for unit in (_related(list(run), domains) if stage % 2 else [[node] for node in run])
    ]
    stored = {*block.results, *later, *free_values(n for n in nodes if n not in domains)}
    cheap = {n.outputs[0]: n for n in domains if _is_cheap(n, stored, mutable)}
    positions = {node: position for position, node in enumerate(ordered)}
    fused: list[Node] = []
    for unit in reversed(units):
        if shape := domains.get(unit[0]):
            members = sorted(_needed(unit, shape, stored, cheap), key=positions.__getitem__)
            own = [node.outputs[0] for node in unit if node.outputs[0] in stored]
            unit = _grouped(members, own, shape)
            stored.update(value for node in unit for value in node.inputs)
        fused += unit
    return block._replace(nodes=tuple(reversed(fused)))


def _fused_inside(node: Node, mutable: Collection[Value]) -> Node:
    if isinstance(node, Loop):
        later = [*free_values(node.body.nodes), *node.body.results]
        return replace(node, blocks=(fuse(node.test, mutable, later), fuse(node.body, mutable)))
    if node.blocks:
        return replace(node, blocks=tuple(fuse(block, mutable) for block in node.blocks))
    return node


def _stages(
    nodes: Sequence[Node], domains: dict[Node, Shape], mutable: Collection[Value]
) -> dict[Node, int]:
    stages: dict[Node, int] = {}
    ready: dict[Value, int] = {}
    flowing: dict[Value, Shape] = {}  # The elementwise results, which their own stage can use.
    last_risky = latest = 0
    for node in nodes:
        shape, used = domains.get(node), free_values([node]) if node.blocks else node.inputs
        waits = (ready[v] - 1 if flowing.get(v, ()) == shape else ready.get(v, 0) for v in used)
        stage = max(waits, default=0)
        if isinstance(node, Instruction) and node.primitive is BARRIER:
            stage = latest
        if not (shape or is_harmless(node)):  # Whatever can fail or has an effect keeps its order.
            stage = last_risky = max(stage + stage % 2, last_risky)
        stages[node] = stage = stage if bool(stage % 2) == bool(shape) else stage + 1
        latest = max(latest, stage)
        ready.update(dict.fromkeys(node.outputs, stage + stage % 2))
        if shape and isinstance(node, Instruction) and not node.primitive.reduces:
            flowing[node.outputs[0]] = shape
        # So do the users of a mutable value, since the last of them may change it.
        for value in used:
            if value in mutable and stage > ready.get(value, 0):
                ready[value] = stage
                flowing.pop(value, None)
    return stages


def _related(nodes: Sequence[Node], domains: dict[Node, Shape]) -> list[list[Node]]:
    """The nodes of one stage, apart unless a value of their whole shape joins them."""
    leaders: dict[Node | Value, Node | Value] = {}

    def leader(item: Node | Value) -> Node | Value:
        while (above := leaders.setdefault(item, item)) is not item:
            leaders[item] = item = leaders[above]
        return item

    for node in nodes:
        for value in (*node.inputs, *node.outputs):
            if value.spec.shape == domains[node]:
                leaders[leader(node)] = leader(value)
    related = defaultdict(list)
    for node in nodes:
        related[leader(node)].append(node)
    return [
        group[start : start + _MOST_MEMBERS]
        for group in related.values()
        for start in range(0, len(group), _MOST_MEMBERS)
    ]


def _is_cheap(node: Node, stored: set[Value], mutable: Collection[Value]) -> bool:
    """Whether computing it again reads no more than loading it would."""
    (output,) = node.outputs
    return (
        isinstance(node, Instruction)
        and not node.primitive.reduces
        and node.primitive.weight == 1
        and output not in stored
        and len({value for value in node.inputs if value.spec.size == output.spec.size}) <= 1
        and not any(value in mutable for value in (*node.inputs, output))
    )


def _needed(
    unit: Sequence[Node], shape: Shape, stored: set[Value], cheap: dict[Value, Node]
) -> set[Node]:
    """The unit's nodes that lead to a stored value, and the cheap ones that it repeats."""
    own = {node.outputs[0]: node for node in unit}
    pending = [(value, 0) for value in own if value in stored]
    found: set[Node] = set()
    while pending:
        value, repeated = pending.pop()
        may_repeat = value.spec.shape == shape and repeated < _MOST_REPEATED and value not in stored
        node = own.get(value) or (cheap.get(value) if may_repeat else None)
        if node is not None and node not in found:
            found.add(node)
            pending += [(x, 0 if value in own else repeated + 1) for x in node.inputs]
    return found


def _grouped(members: Sequence[Node], outputs: Sequence[Value], shape: Shape) -> list[Node]:
    if len(members) <= 1:
        return list(members)
    instructions = tuple(node for node in members if isinstance(node, Instruction))
    inputs = tuple(free_values(members))
    return [Group(inputs, tuple(outputs), members[0].origin, (), instructions, shape)]
