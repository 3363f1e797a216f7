"""Forward mode: the chain rule, one op at a time, from the inputs on to the results.

The tangent of a tensor is its derivative along the given direction. An ordinary op's forward rule
comes from its reverse rule (`transposing.py`). Done to a loop, that would stack every iteration, so
`While` and `Cond` have rules of their own:

- The tangent of a loop is a second loop, which carries each variable with its tangent. It computes
  the body's values again, so it keeps nothing. What must not happen twice, such as a call to
  Python, it reads from the first loop.
- The tangent of a `Cond` is a `Cond` on the same predicate, which reads the taken branch's values.

Neither changes the first op, so the direction may itself depend on that op's results.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence

from autodiff.base.dtypes import is_differentiable
from autodiff.controlflow.gradients.crossings import Crossing, after_writes, flat
from autodiff.controlflow.gradients.recall import Recall
from autodiff.controlflow.replay import Replay, has_recorded_values
from autodiff.controlflow.subgraphs import (
    COND,
    WHILE,
    BranchBody,
    LoopBody,
    carried_spec,
    complete_cond,
)
from autodiff.gradients.cotangents import Cotangent, zero_cotangent
from autodiff.gradients.masks import in_shape_of, simplified
from autodiff.gradients.registry import Slope
from autodiff.gradients.sweep import Paths, summed
from autodiff.graph.building import CAPTURE, building_in, capture, differentiating
from autodiff.graph.tensor import Function, Operation, Tensor
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.identities import with_shape
from autodiff.ops.lists.lists import HISTORY_READ
from autodiff.transforms.exposure import ForwardExposure
from autodiff.transforms.transposing import transposed_rule
from autodiff.transforms.walking import in_turn, is_alias, looked_up


def pushed_forward(paths: Paths, seeds: Sequence[tuple[Tensor, Cotangent]], scope: str) -> Tangents:
    """The tangents of all that is on the paths, from those of the xs."""
    is_masked = any(seed.mask is not None for _, seed in seeds)
    tangents = Tangents(paths, scope, Slope.SMOOTH if is_masked else Slope.SINGULAR)
    for x, seed in seeds:
        paths.exposure.note_seed(x, seed.mask)
    for x, seed in seeds:
        tangents.add(x, seed)
    tangents.run(paths.open_ops())
    return tangents


class Tangents:
    """One forward pass, and the tangents that it has built so far. A missing one is zero."""

    def __init__(self, paths: Paths, scope: str, least: Slope) -> None:
        """Tangents keep their masks on the way to a slope of at least `least`."""
        self._paths = paths
        self._scope = scope
        self._exposure = ForwardExposure(paths.exposure, least)
        self._found: dict[Tensor, Cotangent] = {}

    def add(self, tensor: Tensor, tangent: Cotangent | None) -> None:
        if tangent is None or tensor not in self._paths:
            return
        mask = simplified(tangent.mask, tensor) if self._exposure.wants_mask(tensor) else None
        tangent = Cotangent(tangent.value, mask)
        if tensor in self._found:
            tangent = summed(tensor, [self._found[tensor], tangent])
        self._found[tensor] = in_shape_of(tangent, tensor)

    def get(self, tensor: Tensor) -> Cotangent | None:
        return looked_up(tensor, self._found, self._paths)

    def or_zeros(self, tensor: Tensor) -> Tensor:
        tangent = self.get(tensor) or Cotangent(zero_cotangent(tensor))
        return with_shape(as_tensor(tangent.value), tensor.spec.shape)

    def _crossing(self, tensor: Tensor) -> Crossing:
        exposure = self._exposure
        is_soft = exposure.slopes.may_be_soft
        return Crossing(
            tensor.dtype, exposure.wants_mask(tensor), exposure.is_counted(tensor), is_soft
        )

    def run(self, ops: Iterable[Operation]) -> None:
        for op in in_turn(ops, self._paths):
            with differentiating(op, f"{self._scope}{op.name}_tangent"):
                self._step(op)

    def _step(self, op: Operation) -> None:
        if op.definition is WHILE:
            self._loop(op, op.attributes["body"])
        elif op.definition is COND:
            self._branches(op, op.attributes["branches"])
        elif is_alias(op):
            self.add(op.outputs[0], self.get(op.inputs[0]))
        elif given := {x: t for x in op.inputs if (t := self.get(x)) is not None}:
            outputs = [y for y in op.outputs if y in self._paths and is_differentiable(y.dtype)]
            for y, tangent in transposed_rule(
                op, given, outputs, self._scope, self._exposure
            ).items():
                self.add(y, tangent)

    def _loop(self, op: Operation, first: LoopBody) -> None:
        if not any(x in self._paths for x in (*first.state, *first.captures.values())):
            return  # An output of the loop is itself an x.
        variables = first.variables[1:]
        moving = {v: self._crossing(v.current) for v in variables if v.current in self._paths}
        stacked = {x: stack for x, stack in first.histories.items() if stack in self._paths}
        packed = {v: form.packed(self.get(v.initial), v.initial) for v, form in moving.items()}
        specs = [carried_spec(x, like=v.current) for v, tensors in packed.items() for x in tensors]

        second = LoopBody(op.graph, [*(x.spec for x in first.state), *specs])
        _mirror(first, second)
        with building_in(second):
            state = iter(second.state[len(variables) :])
            for v, form in moving.items():
                self.add(v.current, form.unpacked(state, v.current))
            self.run(self._paths.ops[first])
            following = [capture(second, v.following) for v in variables]
            following += flat(
                form.packed(self.get(v.following), v.current) for v, form in moving.items()
            )
            kept = {x: self._kept(x, stack, second) for x, stack in stacked.items() if self.get(x)}
            # The last test leaves nothing on a stack, so count where effects may decide it.
            is_counted = has_recorded_values(first)
            predicate = second.counter < first.trip_count if is_counted else first.predicate
        with after_writes(op, self._paths):
            initial = [*(v.initial for v in variables), *flat(packed.values())]
            loop = second.complete(initial, predicate, following, "While")

        results = iter(loop.outputs[1 + len(variables) :])
        for v, form in moving.items():
            self.add(v.final, form.unpacked(results, v.final))
        for x, (form, tensors) in kept.items():
            self.add(stacked[x], form.unpacked(map(second.history, tensors), stacked[x]))

    def _kept(self, x: Tensor, output: Tensor, second: Function) -> tuple[Crossing, list[Tensor]]:
        """The tangent of an inner tensor that the first op keeps as an output, for the second."""
        has_counts = (
            self._exposure.is_counted(output)
            if output.spec.depth
            else self._exposure.wants_mask(output)
        )
        form = self._crossing(output)._replace(has_flag=False, has_counts=has_counts)
        return form, list(map(functools.partial(capture, second), form.packed(self.get(x), x)))

    def _branches(self, op: Operation, firsts: tuple[BranchBody, BranchBody]) -> None:
        wanted = {y.value_index: y for y in op.outputs if y in self._paths}
        shared = {
            k: self._crossing(y)
            for k, y in wanted.items()
            if all(k in first.results for first in firsts)
        }
        seconds = [BranchBody(op.graph) for _ in firsts]
        exported: dict[Tensor, tuple[BranchBody, Crossing, list[Tensor]]] = {}
        for first, second in zip(firsts, seconds, strict=True):
            Recall(first, second, functools.partial(_exported, first, second), {})
            with building_in(second):
                self.run(self._paths.ops[first])
                results = first.results
                second.give(
                    flat(
                        form.packed(self.get(results[k]), results[k]) for k, form in shared.items()
                    )
                )
                for k, y in wanted.items():
                    if k in results and k not in shared and self.get(results[k]):
                        exported[y] = second, *self._kept(results[k], y, second)
        with after_writes(op, self._paths):
            outputs = iter(list(complete_cond(op.inputs[0], seconds, "Cond").outputs))
        for k, form in shared.items():
            self.add(wanted[k], form.unpacked(outputs, wanted[k]))
        for y, (second, form, tensors) in exported.items():
            self.add(y, form.unpacked(map(second.export, tensors), y))


def _mirror(first: LoopBody, second: LoopBody) -> None:
    """Let the second body use the first one's tensors, by computing them again from its state."""
    twins = dict(zip([first.counter, *first.state], [second.counter, *second.state], strict=False))
    replay = Replay(first, second, twins, lambda x: HISTORY_READ(first.history(x), second.counter))

    def recall(tensor: Tensor) -> Tensor:
        twin = replay(tensor)
        if twin.op.definition is not CAPTURE:
            second.originals.setdefault(twin, tensor)
        return twin

    second.mirror, second.recall = first, recall
    second.checkpoints, second.iteration = first.checkpoints, twins[first.iteration]
    second.countdown = None if first.countdown is None else twins[first.countdown]


def _exported(first: BranchBody, second: BranchBody, tensor: Tensor) -> Tensor:
    return capture(second, first.export(tensor))
