"""Lets a grid go on reading a tensor that is changed in place, until that is about to change.

So `u[2:] - u[:-2]` reads `u` where it lies. A grid is stored only if it is needed after a write.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

from autodiff.compiler.intrinsics import CALL_OUT
from autodiff.compiler.program import Block, Instruction, Node, Value, reads_elements, used_by, walk
from autodiff.loops.grids import Grid

_MOST_OPEN = 64
"""Each is looked at before every node."""


class Views:
    def __init__(self, top: Block, grids: Mapping[Value, Grid]) -> None:
        self.open: dict[Value, None] = {}
        """The values whose grids read memory that will change."""
        self._grids = grids
        readers = filter(reads_elements, walk(top.nodes))
        self._uses = Counter([*top.results, *(x for node in readers for x in used_by(node))])

    def close_before(self, node: Node | None) -> list[Value]:
        """Those that must be stored before the node, or with None before the end of the block."""
        self.open = {x: None for x in self.open if self._uses[x]}
        due = [x for x in self.open if node is None or self._is_due(x, node)]
        for x in due:
            del self.open[x]
        self._uses.subtract(node.inputs if node and reads_elements(node) else ())
        return due

    def _is_due(self, x: Value, node: Node) -> bool:
        primitive = node.primitive if isinstance(node, Instruction) else None
        if node.blocks or primitive is CALL_OUT or len(self.open) > _MOST_OPEN:
            return True
        if primitive and primitive.updates:
            # A list may take over the memory of what it is given.
            is_listed = bool(node.inputs[0].spec.depth) and x in node.inputs
            return is_listed or bool(self._grids[node.inputs[0]].reads & self._grids[x].reads)
        # Better to store a row now than its outer product later.
        return x in node.inputs and any(y.usual_size > 2 * x.usual_size for y in node.outputs)
