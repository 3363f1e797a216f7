"""How much of a rule's residual may be rounding, found by rounding otherwise.

Differences show only the noise that changes within a step. They miss the digits that are lost
alike at every node: by arithmetic, as in 1 - cos(x) at 1e-7, whether in the function or in its
rule, and by the rule's constants, which were rounded to the graph's dtype when it was built.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from autodiff.base.specs import Array
from autodiff.checking.audit import Audit, Finding
from autodiff.checking.differences import EPSILON
from autodiff.checking.rewriting import tap
from autodiff.compiler.program import Instruction, Node, Value, Values, with_inputs
from autodiff.ops.base.elementwise import CAST
from autodiff.ops.base.identities import IDENTITY

_SAMPLES = 4
_USUAL, _LOUD = 4 * EPSILON, 1000 * EPSILON


class Jitter:
    """Runs of the audit's program in which some values are a little off.

    Each method gives, for each entry of a finding, how far that alone moves the residual.
    """

    def __init__(self, audit: Audit) -> None:
        self._audit, self._random = audit, np.random.default_rng(0)
        self._amount = _USUAL
        self._arithmetic = audit.variant(self._with_arithmetic_moved)

    def of_arithmetic(self, finding: Finding, errors: Array) -> Array:
        """All of it is off by a few units in the last place of a float64.

        Most faults stand out even from far louder noise, which one run then shows.
        """
        loud = self._sample(finding, _LOUD)
        if loud is not None and errors.max() > 100 * loud[errors.argmax()]:
            return loud
        samples = (self._sample(finding, _USUAL) for _ in range(_SAMPLES))
        return np.asarray(np.max([0 * errors, *(s for s in samples if s is not None)], axis=0))

    def _sample(self, finding: Finding, amount: float) -> Array | None:
        account, self._amount = finding.account, amount
        if (moved := self._audit.rerun(self._arithmetic, account)) is None:
            return None
        in_function = abs(account.total(account.weighted(moved.changes)))
        return np.asarray(np.maximum(in_function, _in_rule(finding, moved.factors)))

    def of_constants(self, finding: Finding) -> Array:
        """Those of the op's rule and function are off by what their dtype rounds away."""
        account, noise = finding.account, np.zeros_like(finding.residual)
        names = {op.name for op in account.parts}

        def visit(node: Node, _: Values) -> list[Node]:
            is_part = isinstance(node, Instruction) and node.origin.name in names
            return self._with_constants_moved(node, account.epsilon / 2) if is_part else [node]

        evaluator = self._audit.variant(visit)
        for _ in range(_SAMPLES):
            if moved := self._audit.rerun(evaluator, account):
                noise = np.maximum(noise, _in_rule(finding, moved.factors))
        return noise

    def _with_arithmetic_moved(self, node: Node, _: Values) -> list[Node]:
        if not isinstance(node, Instruction) or not _rounds(node):
            return [node]
        exact = (Value(node.outputs[0].spec),)
        moving = tap(lambda array: self._moved(self._amount, array), exact, node.origin, results=1)
        return [replace(node, outputs=exact), replace(moving, outputs=node.outputs)]

    def _with_constants_moved(self, node: Node, amount: float) -> list[Node]:
        taps = {
            value: tap(partial(self._moved, amounts), [value], node.origin, results=1)
            for value in node.inputs
            if (amounts := np.where(_is_rounded(value), amount, 0)).any()
        }
        return [*taps.values(), with_inputs(node, {v: t.outputs[0] for v, t in taps.items()})]

    def _moved(self, amount: float | Array, array: Array) -> Array:
        noise: Any = self._random.random(array.shape or None) - 0.5
        if np.iscomplexobj(array):  # Rounding turns a complex number too.
            noise = noise + 1j * (self._random.random(array.shape or None) - 0.5)
        moved: Array = array * (1 + 2 * amount * noise)
        return moved


def _in_rule(finding: Finding, factors: list[Array]) -> Array:
    triples = zip(factors, finding.account.factors, finding.tangent, strict=True)
    terms = [np.nan_to_num((now - before).conj() * tangent) for now, before, tangent in triples]
    return np.asarray(abs(finding.account.total(terms)))


def _is_rounded(value: Value) -> Array:
    """For each element of a constant. One of a few bits, such as 3 or 0.5, is taken to be exact."""
    if value.constant is None or not value.spec.dtype.is_inexact:
        return np.array(False)
    parts = value.constant.real, value.constant.imag
    return np.asarray((np.frexp(parts)[0] * 32 % 1 > 0).any(axis=0))


def _rounds(node: Instruction) -> bool:
    """Ops that copy or choose elements stay exact, since rules compare their results."""
    primitive = node.primitive
    has_only_floats = all(v.spec.dtype.is_inexact for v in (*node.inputs, *node.outputs))
    is_exact = primitive.piece is not None or primitive in (CAST, IDENTITY)
    return primitive.elementwise and has_only_floats and not is_exact
