"""What the rule of a `custom_gradient` function does not give itself.

One is the gradient of the tensors that the function captures, which goes through its own ops.

The other is the slope of the function's result. The rule holds the tensor that the function
computed, which may have no slope of its own, as from a solver. The derivative of the rule needs the
slope that the rule itself gives. So each op of the rule gets a stand-in for that tensor: a copy,
which later sweeps take to be the op's output. What the function computed from its result has a
stand-in too, for the same computed from that output. A gradient that the rule itself takes sees
plain copies, and so the function's own ops.
"""

from __future__ import annotations

import bisect
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

from autodiff.base.dtypes import is_differentiable
from autodiff.base.internals import internals
from autodiff.base.locks import cached_property
from autodiff.gradients.cotangents import (
    Cotangent,
    Shares,
    Update,
    dense_sum,
    plain_sum,
    sparse_sum,
)
from autodiff.gradients.registry import answers_for
from autodiff.gradients.replay import Replay
from autodiff.gradients.sweep import RUNNING_RULES, Observer, Paths, Sweep
from autodiff.graph import analysis
from autodiff.graph.analysis import Passes
from autodiff.graph.building import CAPTURE, building_in
from autodiff.graph.definitions import Node, node_of
from autodiff.graph.tensor import Operation, StandIn, Tensor, number_of, origin_of
from autodiff.ops.base.conversion import CONST
from autodiff.ops.base.identities import ENSURE_SHAPE, IDENTITY, STOP_GRADIENT
from autodiff.ops.base.shaping import EXPAND_DIMS, RESHAPE, SQUEEZE, reshape, shape
from autodiff.ops.state.state import READ, VARIABLE

_GIVEN = (CAPTURE, CONST, READ, VARIABLE)
_COPYING = (IDENTITY, STOP_GRADIENT, ENSURE_SHAPE, RESHAPE, EXPAND_DIMS, SQUEEZE)


def _passing(results: Sequence[Tensor], arguments: Collection[Tensor], first_op: int) -> Passes:
    """Which of a function's ops hand a value on. One that only holds captures constant does not."""

    def is_inside(node: Node) -> bool:
        op = analysis.op_of(node)
        return number_of(op) >= first_op and not op.definition.reads_only_shape

    from_arguments = analysis.between(arguments, results, is_inside)

    def passes(node: Node) -> bool:
        is_held = analysis.op_of(node).definition is STOP_GRADIENT and node not in from_arguments
        return is_inside(node) and not is_held

    return passes


def captured_by(
    results: Sequence[Tensor], arguments: Sequence[Tensor], first_op: int
) -> list[Tensor]:
    """The floats from outside on which the results of the ops from `first_op` on depend."""
    reached = analysis.upstream(results, _passing(results, arguments, first_op))
    tensors = {analysis.tensors_of(node)[0] for node in reached}
    # A function may use the tensor that it was given, in place of its parameter.
    given = {*arguments, *(x.op.inputs[0] for x in arguments if x not in tensors)}
    outside = [
        x for x in tensors - given if number_of(x.op) < first_op and is_differentiable(x.dtype)
    ]
    return sorted(outside, key=lambda x: (number_of(x.op), x.value_index))


def shares_of_captures(op: Operation, weights: Shares, outer: Sweep) -> Shares:
    """Go back through the function's own ops, with its arguments held."""
    count = len(op.outputs)
    results, inputs = op.inputs[:count], [_as_used(x, op) for x in op.inputs[count:]]
    covered = op.attributes["covered"]
    wanted = [x for x, given in zip(inputs, op.inputs[count:], strict=True) if given in outer.paths]
    wanted = [x for x in wanted if x not in inputs[:covered]]
    if not wanted:
        return [None] * len(inputs[covered:])
    _refuse_solver(op, wanted, inputs[:covered])
    paths = Paths(wanted, results, inputs)

    def swept() -> Sweep:
        sweep = Sweep(paths, outer.scope)
        for y, weight in zip(results, weights, strict=True):
            paths.exposure.note_seed(y, weight and weight.mask)
            sweep.add(y, weight)
        sweep.run(paths.open_ops())
        return sweep

    # To the checker and to pictures, this sweep is a part of the function's one step.
    sweep = Observer().watch(swept)
    return [_as_one(sweep.shares(x), x) if x in wanted else None for x in inputs[covered:]]


def _as_used(x: Tensor, op: Operation) -> Tensor:
    """The function has reads of its own of a variable."""
    is_own_read = x.op.definition is READ and answers_for(op, x.op)
    return x.op.inputs[0] if is_own_read else x


def _as_one(shares: list[Cotangent], x: Tensor) -> Cotangent | None:
    """The sum of the shares. Rows stay rows, so that in a loop they do not cost the whole of x."""
    if len(shares) < 2:
        return shares[0] if shares else None
    values = [share.value for share in shares]
    first = next((value for value in values if isinstance(value, Update)), None)
    if first is None or any(isinstance(value, Tensor) for value in values):
        rows = sparse_sum(shares)
        return Cotangent(dense_sum(x, shares) if rows is None else rows)
    return Cotangent(first._replace(add=lambda total, _: plain_sum(x, [total, *values])))


def _refuse_solver(op: Operation, captures: list[Tensor], arguments: list[Tensor]) -> None:
    """The ops of a solver have no slope, or a wrong one: that is why it was given a rule."""
    results = op.inputs[: len(op.outputs)]
    passes = _passing(results, arguments, internals(op).function_ops.start)
    for x in captures:
        nodes = analysis.between([x], results, passes) - {node_of(x)}
        if cut := next((one for one in analysis.ops_as_built(nodes) if _is_cut(one, op)), None):
            raise ValueError(
                f"A custom_gradient function uses {x!r}, which is not among its arguments. Its "
                f"slope cannot be found through the {origin_of(cut)}\nPass it as an argument, and "
                "return its gradient from the rule. To hold it constant, use tf.stop_gradient."
            )


def _is_cut(inner: Operation, function: Operation) -> bool:
    loops = (body for body in inner.body.outward() if body.is_loop)
    is_iterated = any(not function.body.is_within(loop) for loop in loops)
    gives_bool = any(y.dtype.is_bool for y in inner.outputs)
    is_decision = gives_bool and not inner.definition.owns_functions
    return inner.definition is STOP_GRADIENT or (is_iterated and is_decision)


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
        op = self._op
        if not answers_for(op, tensor.op) or not is_differentiable(tensor.dtype):
            return tensor
        if tensor not in self._made:
            with building_in(op.body, substitute=None, overrides={}):
                twin = self._twins.get(tensor)
                self._made[tensor] = tensor if twin is None else IDENTITY(tensor)
            if twin is not None:
                internals(op.graph).stand_ins[self._made[tensor]] = StandIn(twin, op)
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
