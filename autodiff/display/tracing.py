"""Watches the real builder differentiate, and notes what each op's turn took and gave."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from autodiff.base import dtypes
from autodiff.base.internals import internals
from autodiff.display.captions import incoming_name
from autodiff.display.formulas import formula
from autodiff.display.reading import Reading
from autodiff.gradients.builder import gradients
from autodiff.gradients.cotangents import Cotangent, dense_sum
from autodiff.gradients.sweep import OBSERVER, Observer, Sweep
from autodiff.graph.building import open_function
from autodiff.graph.functions import PARAMETER, functions_of
from autodiff.graph.tensor import Function, Operation, Tensor, number_of


class Share(NamedTuple):
    receiver: Tensor
    value: Tensor
    total: Tensor
    """The receiver's cotangent so far, with this share."""


@dataclass
class Pass:
    """One sweep: over the top level, an iteration of a loop, or a branch."""

    seeds: list[Share] = field(default_factory=list)
    turns: list[Turn] = field(default_factory=list)
    built_in: Function | None = None

    def walk(self) -> Iterator[Pass]:
        yield self
        for turn in self.turns:
            for inner in turn.inner.values():
                yield from inner.walk()

    def bodies(self) -> list[Function]:
        ops = (turn.op for inner in self.walk() for turn in inner.turns)
        return [body for op in ops for body in functions_of(op)]

    def tensors(self) -> Iterator[Tensor]:
        for inner in self.walk():
            yield from (share.total for share in inner.seeds)
            for turn in inner.turns:
                yield from turn.arriving.values()
                yield from (x for share in turn.shares for x in (share.value, share.total))


@dataclass
class Turn:
    op: Operation
    sweep: Sweep
    arriving: dict[Tensor, Tensor]
    """From each output to its cotangent."""
    shares: list[Share] = field(default_factory=list)
    inner: dict[Function, Pass] = field(default_factory=lambda: defaultdict(Pass))
    formula: str = ""


class _Tracer(Observer):
    def __init__(self, reading: Reading) -> None:
        self.top = Pass()
        self._reading = reading
        self._last_own = internals(reading.graph).last_number
        self._open: list[Turn] = []
        self._totals: dict[tuple[Sweep, Tensor], tuple[int, Tensor]] = {}

    @contextmanager
    def step(self, sweep: Sweep, op: Operation) -> Iterator[None]:
        if self._open and not self._open[-1].op.definition.owns_functions:
            # The sweeps within a rule, or through an expansion, are part of that one turn.
            yield
            return
        arriving = {y: dense_sum(y, [total]) for y in op.outputs if (total := sweep.arriving(y))}
        turn, last_before = Turn(op, sweep, arriving), internals(op.graph).last_number
        self._pass(op.body).turns.append(turn)
        self._open.append(turn)
        yield
        self._open.pop()
        if not op.definition.owns_functions:
            turn.formula = self._formula(turn, last_before)

    def share(self, sweep: Sweep, holder: Tensor, share: Cotangent) -> None:
        turn = self._open[-1] if self._open else None
        if number_of(holder.op) > self._last_own:
            return
        if turn and turn.sweep is sweep:
            turn.shares.append(self._dense(sweep, holder, share))
        elif turn is None or turn.op.definition.owns_functions:
            seeded = self._pass(holder.op.body)
            seeded.seeds.append(self._dense(sweep, holder, share))
            seeded.built_in = open_function(holder.graph)

    def _pass(self, body: Function) -> Pass:
        return self._open[-1].inner[body] if self._open else self.top

    def _dense(self, sweep: Sweep, holder: Tensor, share: Cotangent) -> Share:
        value, shares = dense_sum(holder, [share]), sweep.shares(holder)
        count, before = self._totals.get((sweep, holder), (-1, value))
        if len(shares) == count + 1:
            shares = [Cotangent(before), Cotangent(value)]
        total = dense_sum(holder, shares) if len(shares) > 1 else value
        self._totals[sweep, holder] = len(sweep.shares(holder)), total
        return Share(holder, value, total)

    def _formula(self, turn: Turn, last_before: int) -> str:
        reading = self._reading
        incoming = {reading.source(x): incoming_name(turn.op, y) for y, x in turn.arriving.items()}

        def symbol(x: Tensor) -> str | None:
            if x in incoming:
                return incoming[x]
            if reading.original(x) is not x or reading.is_literal(x):
                return None
            if number_of(x.op) <= self._last_own:
                return reading.name(x)
            if x.dtype is dtypes.bool and number_of(x.op) <= last_before:
                return "mask"
            return reading.name(x) if x.op.definition is PARAMETER else None

        parts: dict[str, str] = {}
        lines = [
            f"{reading.name(receiver)}.grad += {formula(reading, value, symbol, parts)}"
            for receiver, value, _ in turn.shares
        ]
        return "; ".join([*(f"{name} = {text}" for text, name in parts.items()), *lines])


def trace(y: Tensor, xs: Sequence[Any], reading: Reading) -> tuple[Pass, list[Any]]:
    """The backward pass, and the gradients that it ends with. Call it inside `without_trace`."""
    tracer = _Tracer(reading)
    token = OBSERVER.set(tracer)
    try:
        return tracer.top, gradients(y, list(xs))
    finally:
        OBSERVER.reset(token)
