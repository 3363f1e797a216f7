"""How much of a rule's residual may be rounding, found by rounding each op otherwise.

Differences show only the noise that changes within a step. They miss the digits that are lost
alike at every node, as in 1 - cos(x) at 1e-7, whether in the function or in its rule.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from autodiff.checking.audit import Account, Audit
from autodiff.checking.foreign import EPSILON
from autodiff.checking.switches import Obstacle
from autodiff.checking.taps import TAP, instrumented, like_first
from autodiff.compiler.program import Instruction, Node, Program, Value, Values
from autodiff.graph.specs import Array
from autodiff.ops.elementwise import CAST
from autodiff.ops.identities import IDENTITY

_SAMPLES = 3


class Jitter:
    """The audit's program, with all arithmetic off by a few units in the last place."""

    def __init__(self, audit: Audit) -> None:
        self._audit, self._random = audit, np.random.default_rng(0)
        self._amount = 0.0
        self._evaluator = audit.anchored(self._instrument)
        self._amount = 4 * EPSILON

    def noise(self, account: Account, direction: Array) -> Array:
        """For each entry, how far rounding alone moves the residual along this step."""
        audit, samples = self._audit, [account.total([0 * value for value in account.values])]
        tangents = audit.changes(direction, [account])
        for _ in range(_SAMPLES):
            changes = audit.changes(0 * direction, [account], self._evaluator)
            if isinstance(changes, Obstacle) or isinstance(tangents, Obstacle):
                continue
            pairs = zip(account.site.columns().factors, account.factors, tangents[0], strict=True)
            in_rule = [np.nan_to_num((now - before) * tangent) for now, before, tangent in pairs]
            samples += map(account.total, (account.weighted(changes[0]), in_rule))
        return np.asarray(np.abs(samples).max(axis=0))

    def _instrument(self, program: Program) -> Program:
        return program.with_block(instrumented(program.block, self._tapped))

    def _tapped(self, node: Node, _: Values) -> list[Node]:
        if not isinstance(node, Instruction) or not _rounds(node):
            return [node]
        exact = (Value(node.outputs[0].spec),)
        attributes = {"call": self._moved, "results": like_first(1)}
        moving = Instruction(exact, node.outputs, node.origin, (), TAP, attributes)
        return [replace(node, outputs=exact), moving]

    def _moved(self, array: Array) -> Array:
        return array * (1 + self._amount * self._random.uniform(-1, 1, np.shape(array)))


def _rounds(node: Instruction) -> bool:
    """Ops that copy or choose elements stay exact, since rules compare their results."""
    primitive = node.primitive
    has_only_floats = all(v.spec.dtype.is_floating for v in (*node.inputs, *node.outputs))
    is_exact = primitive.piece is not None or primitive in (CAST, IDENTITY)
    return primitive.elementwise and has_only_floats and not is_exact
