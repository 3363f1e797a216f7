"""How the rule of a `custom_gradient` function sees that function's result.

The rule holds the tensor that the function computed, which may have no slope of its own, as from
a solver. The derivative of the rule needs the slope that the rule itself gives. So each op of the
rule gets a stand-in for that tensor: a copy, which later sweeps take to be the op's output. What
the function computed from its result has a stand-in too, for the same computed from that output.

A gradient that the rule itself takes sees plain copies, and so the function's own ops.
"""

from __future__ import annotations

import bisect
from collections.abc import Iterator
from contextlib import contextmanager

from autodiff.base.dtypes import is_differentiable
from autodiff.base.internals import internals
from autodiff.base.locks import cached_property
from autodiff.gradients.registry import answers_for
from autodiff.gradients.replay import Replay
from autodiff.gradients.sweep import RUNNING_RULES
from autodiff.graph.building import CAPTURE, building_in
from autodiff.graph.tensor import Operation, StandIn, Tensor, number_of
from autodiff.ops.base.conversion import CONST
from autodiff.ops.base.identities import ENSURE_SHAPE, IDENTITY, STOP_GRADIENT
from autodiff.ops.base.shaping import EXPAND_DIMS, RESHAPE, SQUEEZE, reshape, shape
from autodiff.ops.state.state import READ, VARIABLE

_GIVEN = (CAPTURE, CONST, READ, VARIABLE)
_COPYING = (IDENTITY, STOP_GRADIENT, ENSURE_SHAPE, RESHAPE, EXPAND_DIMS, SQUEEZE)


@contextmanager
def within_rule_of(op: Operation) -> Iterator[None]:
    around, own = internals(op.graph).building.substitute, _StandIns(op)

    def substitute(tensor: Tensor) -> Tensor:
        return own(tensor if around is None else around(tensor))

    token = RUNNING_RULES.set((*RUNNING_RULES.get(), op))
    try:
        with internals(op.graph).building.changed(substitute=substitute):
            yield
    finally:
        RUNNING_RULES.reset(token)


class _StandIns:
    def __init__(self, op: Operation) -> None:
        self._op = op
        self._made: dict[Tensor, Tensor] = {}

    def __call__(self, tensor: Tensor) -> Tensor:
        op, graph = self._op, self._op.graph
        if not answers_for(op, tensor.op) or not is_differentiable(tensor.dtype):
            return tensor
        if tensor not in self._made:
            with building_in(op.body, substitute=None, overrides={}):
                twin = self._twins.get(tensor)
                self._made[tensor] = tensor if twin is None else IDENTITY(tensor)
            if twin is not None:
                internals(graph).stand_ins[self._made[tensor]] = StandIn(twin, op)
        return self._made[tensor]

    @cached_property
    def _twins(self) -> dict[Tensor, Tensor]:
        """The results, and all that the function made of them, as made from the op's outputs."""
        op, twins = self._op, dict[Tensor, Tensor]()
        for result, output in zip(op.inputs, op.outputs, strict=False):
            for tensor in self._with_same_elements(result):
                is_alike = tensor.spec.is_static and tensor.spec.shape == output.spec.shape
                twins.setdefault(tensor, output if is_alike else reshape(output, shape(tensor)))
        ops, first = op.body.ops, internals(op).function_ops.start
        start, stop = (bisect.bisect_left(ops, k, key=number_of) for k in (first, number_of(op)))
        replay = Replay(op.body, op.body, twins, lambda tensor: tensor)
        for inner in ops[start:stop]:
            is_result = all(y in twins for y in inner.outputs)
            if not is_result and not twins.keys().isdisjoint(inner.inputs):
                for y, twin in zip(inner.outputs, replay.outputs(inner), strict=False):
                    twins.setdefault(y, twin)
        return twins

    def _with_same_elements(self, tensor: Tensor) -> Iterator[Tensor]:
        """A result, and what it is a copy of, as far as the function computed them."""
        while answers_for(self._op, tensor.op) and tensor.op.definition not in _GIVEN:
            if is_differentiable(tensor.dtype) and not tensor.spec.depth:
                yield tensor
            if tensor.op.definition not in _COPYING:
                return
            tensor = tensor.op.inputs[0]
