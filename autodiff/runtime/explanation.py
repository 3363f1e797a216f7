"""Which parts of a program run as C, and why the others do not."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from autodiff.base.origins import Origin
from autodiff.compiler.codegen.regions import obstacle
from autodiff.compiler.executable import Version
from autodiff.compiler.intrinsics import CONTIGUOUS, COPY, GUARD, MATMUL_PLUS, SETTLE
from autodiff.compiler.program import Block, Instruction, Loop, Node, Region, Value, is_open, walk
from autodiff.ops.linalg.products import MATMUL


class NativeRegion(NamedTuple):
    instructions: int
    loops: int
    stacks: int
    """The lists that its loops carry: histories and `TensorArray`s."""


_COUNTED = "instruction", "loop", "stack"


class Fallback(NamedTuple):
    origin: Origin
    reason: str


class Explanation(str):
    """A report to print. Its attributes hold the same facts."""

    backend: str
    """What the next call runs on: "native" or "numpy"."""
    regions: list[NativeRegion]
    """What runs as C on the native back end."""
    fallbacks: list[Fallback]
    """The ops, loops and branches that stay on NumPy even there."""

    def __repr__(self) -> str:
        return str(self)


def explain(version: Version) -> Explanation:
    nodes = list(_outside_regions(version.partitioned.block))
    regions = [_summary(node) for node in nodes if isinstance(node, Region)]
    others = [node for node in nodes if not isinstance(node, Region) and not _is_bookkeeping(node)]
    found = [Fallback(node.origin, _reason(node)) for node in others]
    fallbacks = list(dict.fromkeys([*found, *_called_from_c(nodes, version.partitioned.mutable)]))
    backend = "native" if version.would_be_native() and regions else "numpy"
    lines = [
        _headline(version, backend),
        f"{_count(len(regions), 'native region')}, {_count(len(fallbacks), 'op')} outside.",
    ]
    for k, region in enumerate(regions):
        lines.append(f"  region {k}: " + ", ".join(map(_count, region, _COUNTED)))
    lines += [f"  on NumPy, since {reason}: {origin}" for origin, reason in fallbacks]
    explanation = Explanation("\n".join(lines))
    explanation.backend, explanation.regions, explanation.fallbacks = backend, regions, fallbacks
    return explanation


def _headline(version: Version, backend: str) -> str:
    from autodiff.compiler.native import find_compiler

    if backend == "native":
        return "The next call runs on the native back end."
    if version.backend == "numpy":
        cause = "it was asked for"
    elif find_compiler() is None:
        cause = "there is no working C compiler"
    else:
        cause = "the work so far does not pay for compiling"
    return f"The next call runs on the numpy back end: {cause}. As C it would have:"


def _count(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number} {noun}s"


def _outside_regions(block: Block) -> Iterator[Node]:
    for node in block.nodes:
        yield node
        for inner in () if isinstance(node, Region) else node.blocks:
            yield from _outside_regions(inner)


def _called_from_c(nodes: list[Node], mutable: frozenset[Value]) -> Iterator[Fallback]:
    from autodiff.compiler.codegen.lowering import lower_region

    for region in (node for node in nodes if isinstance(node, Region)):
        for callout in lower_region(region, mutable).callouts:
            inner = callout.blocks[0].nodes
            for node in [node for node in inner if not _is_bookkeeping(node)] or inner[:1]:
                yield Fallback(node.origin, f"{_reason_to_call(callout, node)}, so C calls it")


def _reason_to_call(callout: Node, node: Node) -> str:
    if reason := obstacle(node):
        return reason
    if len(callout.blocks[0].nodes) > 1 or not isinstance(node, Instruction):
        return "it stands between ops that have no C form"
    if is_open(node):
        return "its shape rule needs numbers"
    library = "BLAS" if node.primitive in (MATMUL, MATMUL_PLUS) else "LAPACK"
    return f"matrices of this size are left to {library}"


def _is_bookkeeping(node: Node) -> bool:
    return isinstance(node, Instruction) and node.primitive in (CONTIGUOUS, COPY, GUARD, SETTLE)


def _summary(region: Region) -> NativeRegion:
    nodes = list(walk(region.blocks[0].nodes))
    loops = [node for node in nodes if isinstance(node, Loop)]
    stacks = sum(value.spec.depth > 0 for loop in loops for value in loop.state)
    return NativeRegion(sum(isinstance(node, Instruction) for node in nodes), len(loops), stacks)


def _reason(node: Node) -> str:
    if reason := obstacle(node):
        return reason
    if any(obstacle(inner) for inner in walk([node]) if not isinstance(inner, Region)):
        return "something inside it is"
    return "the loop around it is"
