"""What a check found, and for a wrong rule the worst element and the pattern of the error."""

from __future__ import annotations

import html
import math
import textwrap
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import Literal, NamedTuple

import numpy as np

from autodiff.base.internals import internals
from autodiff.base.specs import Array
from autodiff.checking.audit import Account, Audit
from autodiff.checking.differences import length
from autodiff.checking.layout import concatenated, describe_element, joined
from autodiff.checking.level import Level
from autodiff.checking.point import label
from autodiff.checking.rewriting import describe_iterations
from autodiff.checking.search import Fault, faults_of_elements
from autodiff.checking.switches import Obstacle
from autodiff.graph import analysis
from autodiff.graph.definitions import node_of
from autodiff.graph.tensor import Operation, Tensor

Verdict = Literal["ok", "wrong", "inconclusive"]

# These read on a white page and on a black one. All other colours are the page's own.
_COLOURS = {"ok": "#2e9e5b", "wrong": "#e5484d", "inconclusive": "#c98a10"}

_MOST_TRIED_ALONE, _MOST_TRIED_IN_LONG_RUNS = 24, 4
_LONG_RUN = 100
"""The number of calls of one rule from which runs are too dear to spend one on each element."""
_MOST_LISTED = 20
"""Each wrong element takes some dozens of evaluations to find and confirm."""
_EQUATIONS = 5
"""How many movements a hint must account for. Each call of a rule gives one for each step."""


class Element(NamedTuple):
    """The derivative of `output` by `x[index]`, by the rules and by finite differences."""

    x: Tensor
    index: tuple[int, ...]  # type: ignore[assignment]
    output: str
    symbolic: float
    numeric: float

    @property
    def part(self) -> str | None:
        """For a complex x, the part that moves: "real" or "imag"."""
        return None

    def __str__(self) -> str:
        return f"d {self.output} / d {describe_element(label(self.x), self.index, self.part)}"


class _RealPart(Element):
    part = "real"


class _ImaginaryPart(Element):
    part = "imag"


_ELEMENTS = {None: Element, "real": _RealPart, "imag": _ImaginaryPart}


@dataclass(frozen=True, repr=False)
class Report:
    """The result of `check_gradients`. It is true only if the verdict is "ok".

    >>> x = tf.constant(2.0)
    >>> report = tf.test.check_gradients(tf.log(x), [x])
    >>> report.verdict, report.culprit, bool(report)
    ('ok', None, True)
    """

    verdict: Verdict
    reason: str
    order: int
    """The order at which the check stopped."""
    evaluations: int
    """How often the graph or its gradient was run."""
    culprit: Operation | None = None
    """For "wrong", the forward op whose rule is at fault."""
    rule: str | None = None
    iterations: tuple[int, ...] = ()
    """Where the rule was furthest off, in each loop around it from the outside in."""
    worst: Element | None = None
    hint: str | None = None
    elements: tuple[Element, ...] = ()
    """For a gradient that can only be called, the first 20 of its elements that are wrong."""

    def __bool__(self) -> bool:
        return self.verdict == "ok"

    def _rows(self) -> list[tuple[str, str]]:
        rows = []
        if self.culprit is not None:
            when = describe_iterations(self.iterations)
            rows += [
                ("op", f"'{self.culprit.name}' ({self.culprit.type}){when}"),
                ("rule", str(self.rule)),
                ("line", str(self.culprit.line)),
            ]
        elif self.rule is not None:
            rows.append(("gradient", self.rule))
        if self.elements:
            names = (describe_element(label(x.x), x.index, x.part) for x in self.elements)
            more = ", and perhaps more" if len(self.elements) == _MOST_LISTED else ""
            rows.append(("wrong elements", ", ".join(names) + more))
        if self.worst is not None:
            rows += [
                ("worst element", str(self.worst)),
                ("by the rules", f"{self.worst.symbolic:.7g}"),
                ("by differences", f"{self.worst.numeric:.7g}"),
            ]
        return rows + ([("hint", self.hint)] if self.hint else [])

    def __str__(self) -> str:
        first, _, rest = self.reason.partition("\n")
        details = [*rest.splitlines(), *(f"{key:<16}{text}" for key, text in self._rows())]
        return "\n".join([f"{self.verdict}: {first}", *(textwrap.indent(d, "  ") for d in details)])

    __repr__ = __str__

    def _repr_html_(self) -> str:
        colour, cell = _COLOURS[self.verdict], 'style="text-align:left;padding:0 1em 0 0"'
        rows = "".join(
            f"<tr><th {cell}>{key}</th><td {cell}><code>{html.escape(text)}</code></td></tr>"
            for key, text in self._rows()
        )
        return (
            f'<div style="border-left:4px solid {colour};padding:0.2em 0.8em">'
            f'<div style="white-space:pre-wrap"><strong style="color:{colour}">{self.verdict}'
            f"</strong>: {html.escape(self.reason)}</div>"
            f"{rows and f'<table>{rows}</table>'}</div>"
        )


def worst_element(level: Level, fault: Fault) -> Element:
    """The element of the derivative that is furthest off. Among many, halving finds a bad one."""
    direction = fault.direction
    is_long = any(len(account.calls) > _LONG_RUN for account in fault.audit.accounts)
    most = _MOST_TRIED_IN_LONG_RUNS if is_long else _MOST_TRIED_ALONE

    def only(positions: Array) -> Array:
        part = np.zeros_like(direction)
        part[positions] = direction[positions]
        return part

    def discrepancy(positions: Array) -> float:
        step = only(positions)
        return _error_in_y(level, step) if fault.shows_in_y else _error_in_rule(fault, step)

    position = _worst(np.flatnonzero(direction), discrepancy, np.abs(direction), most)
    k, index, part = level.inputs.locate(position)
    element = partial(_ELEMENTS[part], level.point.xs[k], index)
    column = level.column(only(np.array([position]))) if fault.shows_in_y else None
    if column is not None:
        slopes = column.slope / direction[position]
        row, claimed = _worst_row(level, position, slopes, most)
        return element(level.layout.describe(row), claimed, float(slopes[row]))
    claimed = float(level.gradient[position])
    measured = claimed - discrepancy(np.array([position])) / direction[position]
    if len(level.values) > 1:
        return element("a weighted sum of the outputs", claimed, measured)
    weight = level.output_weights.item()
    return element(level.layout.describe(0), claimed / weight, measured / weight)


def wrong_elements(level: Level, audit: Audit) -> tuple[Element, ...]:
    faults = islice(faults_of_elements(level, audit), _MOST_LISTED)
    return tuple(worst_element(level, fault) for fault in faults)


def _error_in_y(level: Level, step: Array) -> float:
    """By one central difference, which is enough to rank the elements of a known fault."""
    ahead, behind = level.rise(step), level.rise(-step)
    if isinstance(ahead, Obstacle) or isinstance(behind, Obstacle):
        return 0.0
    error = float(level.gradient @ step) - (ahead - behind) / 2
    return error if abs(error) > level.floor(step) else 0.0


def _error_in_rule(fault: Fault, step: Array) -> float:
    account = fault.finding.account
    if (tangent := fault.audit.tangent(step, account)) is None:
        return 0.0
    residual = account.total(account.weighted(tangent))
    return float(residual[np.abs(residual) > fault.finding.error].sum())


def _worst(positions: Array, discrepancy: Callable[[Array], float], steps: Array, most: int) -> int:
    if len(positions) == 1:
        return int(positions[0])
    if len(positions) <= most:
        return int(max(positions, key=lambda k: abs(discrepancy(np.array([k]))) / steps[k]))
    total = discrepancy(positions)
    while len(positions) > 1:
        first, second = np.array_split(positions, 2)
        part = discrepancy(first)
        rest = total - part
        positions, total = (first, part) if abs(part) >= abs(rest) else (second, rest)
    return int(positions[0])


def _worst_row(level: Level, position: int, slopes: Array, most: int) -> tuple[int, float]:
    """The output whose derivative by this element is off, and what the gradient gives for it."""
    weights = level.output_weights

    def claimed(rows: Array) -> float:
        chosen = np.zeros_like(weights)
        chosen[rows] = weights[rows]
        return float(level.gradient_for(level.weights | level.seeded(chosen))[position])

    def discrepancy(rows: Array) -> float:
        return claimed(rows) - float(weights[rows] @ slopes[rows])

    row = _worst(np.arange(len(slopes)), discrepancy, np.abs(weights), most)
    return row, claimed(np.array([row])) / float(weights[row])


def hint_for(level: Level, fault: Fault) -> str | None:
    """A simple change to the rule's results that would make them right, if there is one."""
    account = fault.finding.account
    if missing := account.site.missing:
        return f"The rule gives no gradient for {_input(account, missing[0])}, which y depends on."
    if _ignores_cotangent(account):
        return "The rule ignores the gradient that it is given. Multiply its result by that."
    tangents = list(_tangents(level, fault))

    def paired(factors: Array, column: int) -> Array:
        terms = (np.nan_to_num((factors.conj() * tangent[column]).real) for tangent in tangents)
        return joined(account.by_call(column, term) for term in terms)

    count = len(account.base.inputs)
    parts = [paired(factors, k) for k, factors in enumerate(account.factors)]
    claimed, measured = np.sum(parts[:count], axis=0), -np.sum(parts[count:], axis=0)
    conjugations = _conjugations(account, parts[:count], measured, paired)
    for text, mended in chain(conjugations, _mendings(account, parts[:count], measured, paired)):
        if length(mended - measured) < 2e-3 * length(claimed - measured):
            return text
    return None


def _ignores_cotangent(account: Account) -> bool:
    tensors = account.site.tensors
    used = analysis.upstream(
        tensors.shares, lambda node: not analysis.op_of(node).definition.reads_only_shape
    )
    is_used = any(node_of(cotangent) in used for cotangent in tensors.cotangents)
    return not is_used and any(share.any() for share in account.base.shares)


def _tangents(level: Level, fault: Fault) -> Iterator[list[Array]]:
    """How the op's inputs and outputs move, along a few steps of the same lengths."""
    account = fault.finding.account
    yield fault.finding.tangent
    for _ in range(math.ceil(_EQUATIONS / len(account.calls)) - 1):
        direction = fault.direction * level.directions.signs(len(fault.direction)) / 2
        if (tangent := fault.audit.tangent(direction, account)) is not None:
            yield tangent


def _conjugations(
    account: Account, parts: list[Array], measured: Array, paired: Callable[[Array, int], Array]
) -> Iterator[tuple[str, Array]]:
    """As `_mendings`, for complex numbers.

    The formula for real numbers is right for the conjugate of a cotangent, and gives the conjugate
    of the share. A rule that conjugates its slope twice is that formula again.
    """
    if not any(map(np.iscomplexobj, account.factors)):
        return
    count, claimed = len(parts), np.sum(parts, axis=0)
    mirrored = [paired(factors.conj(), k) for k, factors in enumerate(account.factors)]
    of_shares = np.sum(mirrored[:count], axis=0)
    of_cotangents = np.sum(mirrored[count:], axis=0) + measured
    advice = "It must be the given gradient times the conjugate of the slope."
    lacking = f"lacks a conjugate, or has one twice. {advice}"
    if any(map(np.iscomplexobj, account.base.outputs)):
        yield f"The rule's result {lacking}", of_shares + of_cotangents
    yield "The rule's result is the conjugate of the true one, d/dx + i d/dy.", of_shares
    yield f"The rule conjugates the gradient that it is given. {advice}", claimed + of_cotangents
    if account.is_diagonal and count > 1:
        turn = np.exp(2j * np.angle(account.base.cotangents[0]))
        for k, position in enumerate(account.site.positions):
            mended = claimed - parts[k] + paired(account.base.shares[k].conj() * turn, k)
            yield f"The gradient for {_input(account, position)} {lacking}", mended


def _mendings(
    account: Account, parts: list[Array], measured: Array, paired: Callable[[Array, int], Array]
) -> Iterator[tuple[str, Array]]:
    """Each hint, with what the rule would claim if it were followed. The plainest come first."""
    shares, claimed = account.base.shares, np.sum(parts, axis=0)
    subjects = [("The rule's result", claimed)]
    if len(parts) > 1:
        names = (_input(account, position) for position in account.site.positions)
        subjects += [(f"The gradient for {n}", part) for n, part in zip(names, parts, strict=True)]
    for subject, part in subjects:
        yield f"{subject} has the wrong sign.", claimed - 2 * part
        if not part.any():
            yield f"{subject} is zero, where it should not be.", measured
    if len(shares) == 2 and len(shares[0]) == len(shares[1]):
        swapped = paired(shares[1], 0) + paired(shares[0], 1)
        yield "The gradients for the two inputs are swapped.", swapped
    for k, (subject, part) in enumerate(subjects[1:] or subjects):
        if all(call.shares[k].ndim > 1 for call in account.calls):
            transposed = concatenated(call.shares[k].mT for call in account.calls)
            yield f"{subject} is transposed.", claimed - part + paired(transposed, k)
    kind = "constant factor" if len(shares[0]) > 1 else "factor"
    for subject, part in subjects:
        if unit := length(part):
            right = float((measured - claimed + part) @ (part / unit)) / unit
            if abs(right) < 1e-9:
                yield f"{subject} should be zero.", claimed - part
            else:
                text = f"{subject} is off by a {kind}: it is {1 / right:.5g} times the true one."
                yield text, claimed + (right - 1) * part


def _input(account: Account, position: int) -> str:
    op = account.site.op
    if internals(op).gradient_function is None:
        return f"input {position}"
    position -= len(op.outputs)
    if position < op.attributes["covered"]:
        return f"argument {position}"
    return f"'{op.inputs[position + len(op.outputs)].name}', a tensor from outside the function"
