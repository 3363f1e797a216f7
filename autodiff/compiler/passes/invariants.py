"""Passes for what does not change from one iteration, or one branch, to the other."""

from __future__ import annotations

from collections.abc import Iterable

from autodiff.compiler.program import (
    Block,
    Branch,
    Instruction,
    Loop,
    Node,
    Program,
    Value,
    free_values,
    is_harmless,
    keep_positions,
    rewrite,
    set_directly_in,
    with_blocks,
)
from autodiff.ops.lists.lists import HISTORY_READ, LIST_APPEND, LIST_NEW

_MOST_ELEMENTS_IN_VAIN = 1 << 20


def forward_unchanged_values(program: Program) -> Program:
    """Drop loop state that the body hands on as it is, and branch outputs that are not a choice."""
    renames: dict[Value, Value] = {}

    def visit(node: Node) -> Iterable[Node]:
        if isinstance(node, Instruction):
            return (node,)
        same = _unchanged_state(node) if isinstance(node, Loop) else _unchosen_outputs(node)
        if not same:
            return (node,)
        renames.update((node.outputs[k], value) for k, value in same.items())
        inside = (
            {node.state[k]: value for k, value in same.items()} if isinstance(node, Loop) else {}
        )
        node = keep_positions(node, [k for k in range(len(node.outputs)) if k not in same])
        if inside:
            node.blocks = tuple(rewrite(block, lambda n: (n,), inside) for block in node.blocks)
        return (node,)

    return program.with_block(rewrite(program.block, visit, renames))


def _unchanged_state(loop: Loop) -> dict[int, Value]:
    same = {
        k: loop.inputs[k]
        for k, value in enumerate(loop.state)
        if loop.body.results[k] is value
        and value is not loop.iteration
        and loop.inputs[k].spec == value.spec
    }
    changing = {value for k, value in enumerate(loop.state) if k not in same}
    tested = {*free_values(loop.test.nodes), *loop.test.results}
    # A loop whose test cannot change may be endless, and then it has no result to hand on.
    return same if changing & tested else {}


def _unchosen_outputs(branch: Node) -> dict[int, Value]:
    inner = set_directly_in(branch)
    found = {}
    for k, pair in enumerate(zip(*(block.results for block in branch.blocks), strict=True)):
        real = {value for value in pair if not value.is_stand_in}
        if len(real) == 1 and not real & inner:
            (found[k],) = real
    return found


def hoist_loop_invariants(program: Program) -> Program:
    """Move pure instructions that use nothing of a loop out of it, unless they can fail.

    They also leave the branches in the loop, where each iteration would stack them anew.
    """

    def visit(node: Node) -> Iterable[Node]:
        if not isinstance(node, Loop):
            return (node,)
        hoisted: list[Node] = []
        loop = _without_invariants(node, set(node.state), hoisted)
        return (*hoisted, loop)

    return program.with_block(rewrite(program.block, visit, {}))


def _without_invariants(node: Node, varying: set[Value], hoisted: list[Node]) -> Node:
    blocks = []
    for block in node.blocks:
        staying = []
        for inner in block.nodes:
            is_invariant = _may_move(inner) and varying.isdisjoint(inner.inputs)
            if is_invariant and not (isinstance(node, Branch) and _swells(inner)):
                hoisted.append(inner)
                continue
            is_branch = isinstance(inner, Branch)
            staying.append(_without_invariants(inner, varying, hoisted) if is_branch else inner)
            varying.update(inner.outputs)
        blocks.append(Block(tuple(staying), block.results))
    return with_blocks(node, tuple(blocks))


def _may_move(node: Node) -> bool:
    # A list is cheaper made than copied.
    return is_harmless(node) and not any(v.spec.depth for v in (*node.inputs, *node.outputs))


def _swells(node: Node) -> bool:
    """Whether a result is large and outgrows the inputs. A branch may be there to avoid it."""
    most = max([_MOST_ELEMENTS_IN_VAIN, *(value.usual_size for value in node.inputs)])
    return any(value.usual_size > most for value in node.outputs)


def share_invariant_histories(program: Program) -> Program:
    """Where a loop stacks a value from outside it, let the readers use that value itself.

    The stack is then dead. So a variable that the loop reads and does not write is kept once.
    """
    repeated: dict[Value, Value] = {}
    appended: dict[Value, Instruction] = {}
    empty: set[Value] = set()
    renames: dict[Value, Value] = {}

    def visit(node: Node) -> Iterable[Node]:
        if isinstance(node, Loop):
            inner = set_directly_in(node)
            for following, output in zip(node.body.results, node.outputs, strict=True):
                if following in appended:
                    element = appended[following].inputs[1]
                    note(output, repeated.get(element) if element.spec.depth else element, inner)
        elif isinstance(node, Branch):
            inner = set_directly_in(node)
            for output, *pair in zip(node.outputs, *(b.results for b in node.blocks), strict=True):
                real = [value for value in pair if value not in empty]
                if len(real) == 1:
                    note(output, repeated.get(real[0]), inner)
        elif isinstance(node, Instruction):
            note_instruction(node)
        return (node,)

    def note(stack: Value, element: Value | None, inner: set[Value]) -> None:
        if element is not None and element not in inner:
            repeated[stack] = element

    def note_instruction(node: Instruction) -> None:
        if node.primitive is LIST_APPEND:
            appended[node.outputs[0]] = node
        elif node.primitive is LIST_NEW:
            empty.add(node.outputs[0])
        elif node.primitive is HISTORY_READ and node.inputs[0] in repeated:
            (output,) = node.outputs
            (repeated if output.spec.depth else renames)[output] = repeated[node.inputs[0]]

    return program.with_block(rewrite(program.block, visit, renames))
