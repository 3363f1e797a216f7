"""What a check found."""

from __future__ import annotations

import html
import textwrap
from dataclasses import dataclass
from typing import Literal, NamedTuple

from autodiff.checking.point import label
from autodiff.checking.rewriting import describe_iterations
from autodiff.graph.tensor import Operation, Tensor

Verdict = Literal["ok", "wrong", "inconclusive"]

# These read on a white page and on a black one. All other colours are the page's own.
_COLOURS = {"ok": "#2e9e5b", "wrong": "#e5484d", "inconclusive": "#c98a10"}


class Element(NamedTuple):
    """The derivative of `output` by `x[index]`, by the rules and by finite differences."""

    x: Tensor
    index: tuple[int, ...]  # type: ignore[assignment]
    output: str
    symbolic: float
    numeric: float

    def __str__(self) -> str:
        return f"d {self.output} / d {label(self.x)}{list(self.index) or ''}"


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
