"""Going over the paths from the xs on to the ys, as tangents and sparsity patterns both do."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from typing import TypeVar

from autodiff.base.internals import internals
from autodiff.gradients.registry import is_transparent, passes_gradient
from autodiff.gradients.sweep import Paths
from autodiff.graph import analysis
from autodiff.graph.building import CAPTURE
from autodiff.graph.definitions import Node, node_of
from autodiff.graph.functions import PARAMETER
from autodiff.graph.tensor import Operation, Tensor, number_of

Found = TypeVar("Found")


def forward_paths(xs: Collection[Tensor], ys: Collection[Tensor]) -> Paths:
    """The paths, without the insides of `custom_gradient` functions, which may have no rules."""
    paths = Paths(xs, ys, ())
    if any(internals(op).gradient_function for ops in paths.ops.values() for op in ops):
        behind_rules = [*ys, *(x for x in paths.originals.values() if x in paths)]
        paths.lay(analysis.reaching(behind_rules, paths.nodes, _passed_on))
    return paths


def _passed_on(node: Node) -> set[Node]:
    if not isinstance(node, Operation) or internals(node).gradient_function is None:
        return set()
    count = node.attributes["results"]
    return set(map(node_of, node.inputs[:count])) - set(map(node_of, node.inputs[count:]))


def in_turn(ops: Iterable[Operation], paths: Paths) -> list[Operation]:
    """Those of the ops that have work to do, first to last."""
    ops = (op for op in ops if op.definition is not PARAMETER and passes_gradient(op))
    own = (op for op in ops if not any(y in paths.originals for y in op.outputs))
    return sorted(own, key=number_of)


def is_alias(op: Operation) -> bool:
    return op.definition is CAPTURE or is_transparent(op)


def looked_up(tensor: Tensor, found: Mapping[Tensor, Found], paths: Paths) -> Found | None:
    """What has been found for a tensor, or else for the one whose value it has."""
    while tensor not in found and tensor in paths.originals:
        tensor = paths.originals[tensor]
    return found.get(tensor)
