"""The backward pass as steps.

A `Tracer` watches the real builder differentiate, and notes what each op's turn took and gave. A
`Walk` unrolls that, with the values, trip counts and branches of a run.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from autodiff.base import dtypes
from autodiff.base.internals import internals
from autodiff.display.captions import incoming_name
from autodiff.display.formulas import formula
from autodiff.display.pruning import Probe, nesting
from autodiff.display.reading import Reading, is_map, is_replayed, rule_title
from autodiff.display.text import counted, printable, sized_text
from autodiff.gradients.cotangents import Cotangent, dense_sum
from autodiff.gradients.replay import REPLAYED
from autodiff.gradients.sweep import Observer, Sweep
from autodiff.graph.building import open_function
from autodiff.graph.definitions import Node
from autodiff.graph.functions import PARAMETER, functions_of, innermost, kept_by
from autodiff.graph.tensor import Function, Operation, Tensor, number_of

Kind = Literal["push", "enter", "rule", "leave"]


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


class Tracer(Observer):
    """`top` is the backward pass that it has watched. Use it inside `without_trace`."""

    allows_narrowing = False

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


class Stack(NamedTuple):
    name: str
    of: Tensor
    loop: Function
    entries: list[Any]
    height: int


class Moment(NamedTuple):
    """What the picture of a step shows besides the step itself."""

    iterations: Mapping[Function, int]
    totals: Mapping[Tensor, Any]
    stacks: tuple[Stack, ...]
    receivers: frozenset[Tensor]


@dataclass(frozen=True, eq=False, repr=False)
class Step:
    """One step of backpropagation.

    `kind` is "rule" for an op's rule, "enter" and "leave" around a loop or a branch, and "push" for
    an iteration of the forward pass that fills the stacks. Cotangents are arrays, by the name of
    the tensor that they belong to. `iteration` has a number for each loop around the op.
    """

    kind: Kind
    op: Operation
    name: str
    rule: str
    formula: str
    cotangents_in: dict[str, Any]
    cotangents_out: dict[str, Any]
    iteration: tuple[int, ...]
    _moment: Moment = field(compare=False)

    @property
    def stacks(self) -> dict[str, list[Any]]:
        """What each stack holds now, from the bottom up."""
        return {stack.name: stack.entries[: stack.height] for stack in self._moment.stacks}

    def __repr__(self) -> str:
        row = cells(self)
        lines = [f"{self.rule} at {row['place']}: {self.formula}"]
        lines += [f"  {key}: {row[key]}" for key in ("in", "out", "stacks") if row[key]]
        return printable("\n".join(lines))


def moment(step: Step) -> Moment:
    return step._moment


def cells(step: Step) -> dict[str, str]:
    """The step as short texts."""

    def listed(values: Mapping[str, Any], sign: str) -> str:
        return "; ".join(f"{name}{sign}{sized_text(value)}" for name, value in values.items())

    iteration = ", ".join(map(str, step.iteration))
    line = f" (line {step.op.line.number})" if internals(step.op.graph).shows_lines else ""
    return {
        "place": step.name + line + (f", iteration {iteration}" if iteration else ""),
        "in": listed(step.cotangents_in, ".grad = "),
        "out": listed(step.cotangents_out, ".grad += " if step.kind == "rule" else ".grad = "),
        "stacks": listed(step.stacks, ": "),
    }


def replayed_histories(live: set[Node]) -> set[Node]:
    """The histories that no run fills, since a replay fills a copy of each."""
    found: set[Node] = set()
    for op in live:
        if isinstance(op, Operation) and op.definition is REPLAYED:
            x = op.body.originals.get(op.outputs[0])
            while x is not None and (kept := kept_by(x)) is not None:
                found.add(x)
                x = kept
    return found


def stacked_tensors(loop: Function, live: set[Node], reading: Reading) -> list[Tensor]:
    """The tensors of which a run keeps a stack, shapes, trip counts and a map's results aside."""
    histories = list(loop.keepers.items()) if loop.is_loop and not is_map(loop) else []
    histories.sort(key=lambda pair: number_of(innermost(pair[0]).op))
    return [x for x, stack in histories if stack in live and reading.is_telling(innermost(x))]


class Walk:
    def __init__(
        self,
        reading: Reading,
        probe: Probe,
        stacked: Mapping[Function, list[Tensor]],
        noted: set[Tensor],
    ) -> None:
        """The picture notes the cotangents of the `noted` tensors."""
        self._reading, self._probe, self._stacked, self._noted = reading, probe, stacked, noted
        self._stacking = {body for loop in stacked for body in nesting(loop)}
        self._iterations: dict[Function, int] = {}
        self._totals: dict[Tensor, Any] = {}
        self._stacks: dict[Tensor, Stack] = {}

    def forward(self, outer: Function) -> Iterator[Step]:
        bodies = [body for body in self._stacking if body.parent is outer]
        for body in sorted(bodies, key=lambda body: number_of(_owner(body))):
            runs = self._probe.runs(body, self._iterations)
            self._fill(body, runs)
            for k in range(runs):
                self._iterations[body] = k
                self._set_height(body, k)
                if not is_replayed(body):
                    yield from self.forward(body)
                if body in self._stacked:
                    self._set_height(body, k + 1)
                    self._drop_stacks_within(body)
                    names = ", ".join(self._stacks[x].name for x in self._stacked[body])
                    yield self._step("push", _owner(body), "forward", f"push {names}", body)
            self._iterations.pop(body, None)

    def backward(self, sweep: Pass) -> Iterator[Step]:
        self._note(sweep.seeds)
        for turn in sweep.turns:
            if turn.op.definition.owns_functions:
                yield from self._through(turn)
            else:
                self._note(turn.shares)
                yield self._turn_step("rule", turn, turn.formula or "no gradient goes on")

    def _through(self, turn: Turn) -> Iterator[Step]:
        counts = {body: self._probe.runs(body, self._iterations) for body in functions_of(turn.op)}
        body, runs = max(counts.items(), key=lambda pair: pair[1])
        inner = turn.inner.get(body, Pass())
        self._fill(body, runs)
        yield self._turn_step("enter", turn, _plan(body, runs))
        for turns, k in enumerate(range(runs) if is_map(body) else reversed(range(runs))):
            self._iterations[body] = k
            if inner.built_in is not None:
                self._iterations[inner.built_in] = turns
            self._set_height(body, k + 1)
            self._forget(body)
            if is_replayed(body):
                yield from self.forward(body)
            yield from self.backward(inner)
            if body.is_loop or is_replayed(body):
                self._drop_stacks_within(body)
        self._iterations.pop(body, None)
        self._set_height(body, 0)
        self._forget(body)
        self._note(turn.shares)
        yield self._turn_step("leave", turn, "hand the cotangents on")

    def _fill(self, loop: Function, runs: int) -> None:
        for x in self._stacked.get(loop, ()):
            entries = [self._kept(x, {**self._iterations, loop: k}) for k in range(runs)]
            base = innermost(x)
            depth = sum(body.is_loop for body in nesting(base.op.body)[len(nesting(loop)) :])
            name = "stacks of " * depth + self._reading.name(base)
            self._stacks[x] = Stack(name, base, loop, entries, runs)

    def _kept(self, tensor: Tensor, iterations: dict[Function, int]) -> Any:
        """A stack's entry: an array, an inner loop's stack, or None from a branch not taken."""
        inner = kept_by(tensor)
        if inner is None:
            return self._probe.at(tensor, iterations)
        body = inner.op.body
        runs = range(self._probe.runs(body, iterations))
        values = [self._kept(inner, {**iterations, body: k}) for k in runs]
        return values if body.is_loop else next(iter(values), None)

    def _set_height(self, loop: Function, height: int) -> None:
        for x in self._stacked.get(loop, ()):
            self._stacks[x] = self._stacks[x]._replace(height=height)

    def _drop_stacks_within(self, body: Function) -> None:
        self._stacks = {
            x: stack
            for x, stack in self._stacks.items()
            if stack.loop is body or not stack.loop.is_within(body)
        }

    def _forget(self, body: Function) -> None:
        self._totals = {x: v for x, v in self._totals.items() if not x.op.body.is_within(body)}

    def _note(self, shares: list[Share]) -> None:
        sources = ((self._reading.source(share.receiver), share.total) for share in shares)
        self._totals = self._totals | {
            x: self._at(total) for x, total in sources if x in self._noted
        }

    def _at(self, tensor: Tensor) -> Any:
        return self._probe.at(tensor, self._iterations)

    def _turn_step(self, kind: Kind, turn: Turn, formula: str) -> Step:
        shares = [] if kind == "enter" else turn.shares
        receivers = frozenset(self._reading.source(share.receiver) for share in shares)
        step = self._step(kind, turn.op, rule_title(turn.op), formula, turn.op.body, receivers)
        for y, cotangent in () if kind == "leave" else turn.arriving.items():
            depth = 0 if kept_by(y) is None else y.spec.depth
            name = "stack of " * depth + self._reading.name(y)
            step.cotangents_in[name] = self._at(cotangent)
        for share in shares:
            name, given = self._reading.name(share.receiver), step.cotangents_out
            value = self._at(share.value if kind == "rule" else share.total)
            is_second = kind == "rule" and name in given and not share.value.spec.depth
            given[name] = given[name] + value if is_second else value
        return step

    def _step(
        self,
        kind: Kind,
        op: Operation,
        rule: str,
        formula: str,
        body: Function,
        receivers: frozenset[Tensor] = frozenset(),
    ) -> Step:
        iteration = tuple(self._iterations[loop] for loop in nesting(body) if loop.is_loop)
        now = Moment(dict(self._iterations), self._totals, tuple(self._stacks.values()), receivers)
        return Step(kind, op, self._reading.op_name(op), rule, formula, {}, {}, iteration, now)


def _owner(body: Function) -> Operation:
    assert body.owner is not None
    return body.owner


def _plan(body: Function, runs: int) -> str:
    if body.guard:
        return f"undo the {'true' if body.guard.holds else 'false'} branch, which was taken"
    if not body.is_loop:
        return f"{'recompute and ' if is_replayed(body) else ''}undo the function"
    if is_map(body):
        return f"recompute and undo {counted(runs, 'element')}, each by itself"
    replay = f", replayed from at most {counted(body.checkpoints, 'checkpoint')}"
    return f"undo {counted(runs, 'iteration')}, last first{replay if body.checkpoints else ''}"
