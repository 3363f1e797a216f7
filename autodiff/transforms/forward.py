"""Forward mode: the chain rule, one op at a time, from the inputs on to the results.

The tangent of a tensor is its derivative along the given direction. An ordinary op's forward rule
comes from its reverse rule (`transposing.py`). Done to a loop, that would stack every iteration, so
an op that owns functions gets a second op of its type:

- The tangent of a loop is a second loop, which carries each variable with its tangent. It computes
  the body's values again, so it keeps nothing. What must not happen twice, such as a call to
  Python, it reads from the first loop.
- The tangent of a branch is a branch on the same predicate, which reads the first one's values.

Neither changes the first op, so the direction may itself depend on that op's results.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TypeVar

from autodiff.base.dtypes import is_differentiable
from autodiff.base.internals import internals
from autodiff.controlflow.gradients.crossings import Crossing, after_writes, flat
from autodiff.controlflow.gradients.recall import recall_kept
from autodiff.controlflow.while_loop import carried_spec
from autodiff.gradients.cotangents import Cotangent, zero_cotangent
from autodiff.gradients.masks import in_shape_of, simplified
from autodiff.gradients.registry import Slope, follows_functions, is_transparent, passes_gradient
from autodiff.gradients.replay import Replay, has_recorded_values
from autodiff.gradients.sweep import Paths, summed
from autodiff.graph import analysis
from autodiff.graph.building import CAPTURE, building_in, capture, differentiating
from autodiff.graph.copying import twin_parameters
from autodiff.graph.definitions import Node, node_of
from autodiff.graph.functions import (
    PARAMETER,
    arguments_of,
    complete_like,
    exits,
    functions_of,
    give,
    keep,
    kept_by,
    loop_of,
    open_like,
    type_of,
)
from autodiff.graph.graph_basics import in_plain_letters
from autodiff.graph.tensor import Function, Operation, Tensor, number_of
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.identities import with_shape
from autodiff.ops.lists.lists import HISTORY_READ
from autodiff.transforms.transposing import ForwardExposure, transposed_rule

_Packed = tuple[Crossing, list[Tensor]]

Found = TypeVar("Found")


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
        has_flag, has_counts = self._exposure.wants_mask(tensor), self._exposure.is_counted(tensor)
        return Crossing(tensor.dtype, has_flag, has_counts, self._exposure.slopes.may_be_soft)

    def run(self, ops: Iterable[Operation]) -> None:
        for op in in_turn(ops, self._paths):
            with differentiating(op, f"{self._scope}{in_plain_letters(op.name)}_tangent"):
                self._step(op)

    def _step(self, op: Operation) -> None:
        if follows_functions(op):
            (self._branches if loop_of(op) is None else self._loop)(op)
        elif is_alias(op):
            self.add(op.outputs[0], self.get(op.inputs[0]))
        elif given := {x: t for x in op.inputs if (t := self.get(x)) is not None}:
            outputs = [y for y in op.outputs if y in self._paths and is_differentiable(y.dtype)]
            found = transposed_rule(op, given, outputs, self._scope, self._exposure)
            for y, tangent in found.items():
                self.add(y, tangent)

    def _loop(self, op: Operation) -> None:
        (first,) = functions_of(op)
        if not any(x in self._paths for x in (*first.parameters, *first.captures.values())):
            return  # An output of the loop is itself an x.
        moving = {v: self._crossing(v.current) for v in first.variables if v.current in self._paths}
        packed = {v: form.packed(self.get(v.initial), v.initial) for v, form in moving.items()}
        specs = [carried_spec(x, like=v.current) for v, tensors in packed.items() for x in tensors]

        second = open_like(first, op.graph, [*(x.spec for x in first.parameters), *specs])
        _mirror(first, second)
        with building_in(second):
            state = iter(second.parameters[len(first.parameters) :])
            for v, form in moving.items():
                self.add(v.current, form.unpacked(state, v.current))
            self.run(self._paths.ops[first])
            following = [capture(second, x) for x in first.results]
            following += flat(
                form.packed(self.get(v.following), v.current) for v, form in moving.items()
            )
            kept = self._kept(first, second)
            is_counted = has_recorded_values(first)
            predicate = second.counter < first.trip_count if is_counted else first.predicate
            give(second, following, predicate)
        outputs = self._complete(op, [second], flat(packed.values()), kept)
        results = iter(outputs[len(first.variables) :])
        for v, form in moving.items():
            self.add(v.final, form.unpacked(results, v.final))

    def _branches(self, op: Operation) -> None:
        own = [y for y in op.outputs if y in self._paths and kept_by(y) is None]
        forms, kept = {y: self._crossing(y) for y in own}, dict[Tensor, _Packed]()
        seconds = [type_of(op).open(op.graph) for _ in functions_of(op)]
        for first, second in zip(functions_of(op), seconds, strict=True):
            recall_kept(first, second)
            with building_in(second):
                self.run(self._paths.ops[first])
                given = exits(first)
                give(second, flat(forms[y].packed(self.get(given[y]), given[y]) for y in own))
                kept |= self._kept(first, second)
        results = iter(self._complete(op, seconds, [], kept))
        for y, form in forms.items():
            self.add(y, form.unpacked(results, y))

    def _kept(self, first: Function, second: Function) -> dict[Tensor, _Packed]:
        """For each output that keeps a tensor of the first function, its tangent in the second."""
        found = {}
        for y, x in list(first.kept.items()):
            if y in self._paths and self.get(x):
                form = self._crossing(y)
                has_counts = form.has_counts if y.spec.depth else form.has_flag
                form = form._replace(has_flag=False, has_counts=has_counts)
                found[y] = form, [capture(second, part) for part in form.packed(self.get(x), x)]
        return found

    def _complete(
        self,
        op: Operation,
        seconds: list[Function],
        more: list[Tensor],
        kept: dict[Tensor, _Packed],
    ) -> list[Tensor]:
        """The outputs of the second op, which has `more` arguments than the first."""
        with after_writes(op, self._paths):
            outputs = list(complete_like(op, seconds, [*arguments_of(op), *more]).outputs)
        for y, (form, tensors) in kept.items():
            self.add(y, form.unpacked(map(keep, tensors), y))
        return outputs


def _mirror(first: Function, second: Function) -> None:
    """Let the second body use the first one's tensors, by computing them again from its state."""
    twins = twin_parameters(first, second)
    replay = Replay(first, second, twins, lambda x: HISTORY_READ(keep(x), second.counter))

    def recall(tensor: Tensor) -> Tensor:
        twin = replay(tensor)
        if twin.op.definition is not CAPTURE:
            second.originals.setdefault(twin, tensor)
        return twin

    second.mirror, second.recall = first, recall


def forward_paths(xs: Collection[Tensor], ys: Collection[Tensor]) -> Paths:
    """The paths, without the insides of `custom_gradient` functions, which may have no rules."""
    paths = Paths(xs, ys, ())
    if any(internals(op).gradient_function for ops in paths.ops.values() for op in ops):
        behind_rules = [*ys, *(x for x in paths.originals.values() if x in paths)]
        paths.lay(analysis.reaching(behind_rules, paths.nodes, _passed_on))
    return paths


def _passed_on(node: Node) -> set[Node]:
    if not isinstance(node, Operation) or internals(node).gradient_function is None:
        return set()
    count = node.attributes["results"]
    return set(map(node_of, node.inputs[:count])) - set(map(node_of, node.inputs[count:]))


def in_turn(ops: Iterable[Operation], paths: Paths) -> list[Operation]:
    """Those of the ops that have work to do, first to last."""
    ops = (op for op in ops if op.definition is not PARAMETER and passes_gradient(op))
    own = (op for op in ops if not any(y in paths.originals for y in op.outputs))
    return sorted(own, key=number_of)


def is_alias(op: Operation) -> bool:
    return op.definition is CAPTURE or is_transparent(op)


def looked_up(tensor: Tensor, found: Mapping[Tensor, Found], paths: Paths) -> Found | None:
    """What has been found for a tensor, or else for the one whose value it has."""
    while tensor not in found and tensor in paths.originals:
        tensor = paths.originals[tensor]
    return found.get(tensor)
