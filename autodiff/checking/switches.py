"""What a run decided: its branches, its trip counts, and the side that it took of each kink.

Two runs that decided alike are on one smooth piece of the function. What counts as a decision
follows from the ops' declarations: a float that becomes an integer or a truth value, a `piece`
or a `cut`.
"""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Callable, Container
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from autodiff.base.dtypes import is_differentiable
from autodiff.base.origins import Origin
from autodiff.base.specs import Array
from autodiff.checking.rewriting import tap
from autodiff.compiler.program import Branch, Instruction, Loop, Node


class Obstacle(NamedTuple):
    """Why a step was too large."""

    reason: str
    flips: Counter[Origin]
    """How many elements of each op changed sides, if the run could go on after that."""

    @staticmethod
    def of_flips(flips: Counter[Origin]) -> Obstacle:
        return Obstacle(f"There is a kink or a jump within the step, at {next(iter(flips))}", flips)


class Tape:
    """What one place in a program gave in the run at the point itself, in order."""

    def __init__(self) -> None:
        self.entries: list[Array] = []
        self.position = 0


class Recorder:
    """Writes its tapes in one run, and holds the runs after that one to them.

    An op that `overlooks` is true of may decide as it likes.
    """

    def __init__(self, overlooks: Callable[[Origin], bool]) -> None:
        self._tapes: list[Tape] = []
        self._overlooks = overlooks
        self.deciding: set[str] = set()
        """The names of the ops whose decisions move with the xs."""
        self.usual: int | None = None
        """The length of the longest tape. A run that goes far beyond it may never end."""
        self.rewind(recording=True)

    def close_tapes(self) -> None:
        self.usual = max([0, *(len(tape.entries) for tape in self._tapes)])

    def rewind(self, *, recording: bool, freely: bool = False) -> None:
        """With `freely`, the next run may take another path."""
        self._is_recording, self._is_free = recording, freely
        self._is_overlooked = functools.cache(self._overlooks)
        self.flips: Counter[Origin] = Counter()
        self.has_other_trips = False
        self.diversion: str | None = None
        """Why the last run was stopped, if it took another path."""
        for tape in self._tapes:
            tape.position = 0
            if recording:
                tape.entries.clear()

    def holder(self) -> Callable[[Array], Array]:
        """A function that gives, at each call, what it got at that call in the recorded run."""
        self._tapes.append(tape := Tape())

        def hold(array: Array) -> Array:
            if (held := self._recorded(tape, array)) is None:
                raise ValueError(
                    "a value that is held fixed is needed more often than at the point"
                )
            return held

        return hold

    def _recorded(self, tape: Tape, array: Array) -> Array | None:
        """None past the tape's end, which only a run on another path gets to."""
        if self._is_recording:
            tape.entries.append(np.array(array))
        tape.position += 1
        return tape.entries[tape.position - 1] if tape.position <= len(tape.entries) else None

    def watched(self, node: Node, reaching: Container[str], sloping: Container[str]) -> list[Node]:
        """The node, with taps on its decisions.

        Of the ops that move with the xs, `reaching` names those that the results depend on, and
        `sloping` those that they depend on through floats alone.
        """
        origin = node.origin
        if isinstance(node, Loop):
            check = tap(self._path(origin, is_loop=True), node.test.results, origin)
            test = node.test._replace(nodes=(*node.test.nodes, check))
            return [replace(node, blocks=(test, node.body))]
        if isinstance(node, Branch):
            return [tap(self._path(origin, is_loop=False), node.inputs, origin), node]
        assert isinstance(node, Instruction)
        has_floats = any(is_differentiable(value.spec.dtype) for value in node.inputs)
        if origin.name not in reaching or not has_floats or node.primitive.reads_only_shape:
            return [node]
        discrete = [
            v for v in node.outputs if not (is_differentiable(v.spec.dtype) or v.spec.depth)
        ]
        taps = [tap(self._side(np.asarray, origin), [value], origin) for value in discrete]
        piece = node.primitive.piece_for([value.spec for value in node.inputs])
        if piece and origin.name in sloping:
            taps.append(tap(self._side(piece, origin), (*node.outputs, *node.inputs), origin))
        if taps:
            self.deciding.add(origin.name)
        return [node, *taps]

    def _path(self, origin: Origin, *, is_loop: bool) -> Callable[[Array], None]:
        self._tapes.append(tape := Tape())

        def check(predicate: Array) -> None:
            before = self._recorded(tape, predicate)
            is_endless = self.usual is not None and tape.position > 30 * self.usual + 10_000
            if not is_endless and before is not None and bool(before) == bool(predicate):
                return
            self.has_other_trips |= is_loop
            if self._is_free:
                self.flips[origin] += 1
            if is_endless or not (self._is_free or self._is_overlooked(origin)):
                # Stop here, since the other path may fail or never end.
                what = "trip count" if is_loop else "branch"
                self.diversion = f"The {what} changes within the step, at {origin}"
                raise ValueError(self.diversion)

        return check

    def _side(self, piece: Callable[..., Any], origin: Origin) -> Callable[..., None]:
        self._tapes.append(tape := Tape())

        def check(*arrays: Array) -> None:
            if not self._is_recording and self._is_overlooked(origin):
                return
            now = piece(*arrays)
            before = self._recorded(tape, now)
            if before is None or before.shape != np.shape(now):
                self.flips[origin] += 1
            elif (differs := before != now).any() and (
                count := np.count_nonzero(differs & ((before == before) | (now == now)))
            ):
                self.flips[origin] += int(count)

        return check
