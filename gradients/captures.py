"""The gradient of what a `custom_gradient` function captures. Its rule does not give that."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from autodiff.base.dtypes import is_differentiable
from autodiff.base.internals import internals
from autodiff.gradients.cotangents import (
    Cotangent,
    Shares,
    Update,
    dense_sum,
    plain_sum,
    sparse_sum,
)
from autodiff.gradients.registry import answers_for
from autodiff.gradients.sweep import Observer, Paths, Sweep
from autodiff.graph import analysis
from autodiff.graph.analysis import Passes
from autodiff.graph.definitions import Node, node_of
from autodiff.graph.tensor import Operation, Tensor, number_of, origin_of
from autodiff.ops.base.identities import STOP_GRADIENT
from autodiff.ops.state import state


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
    is_own_read = x.op.definition is state.READ and answers_for(op, x.op)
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
        if cut := next(
            filter(lambda inner: _is_cut(inner, op), analysis.ops_as_built(nodes)), None
        ):
            raise ValueError(
                f"A custom_gradient function uses {x!r}, which is not among its arguments. Its "
                f"slope cannot be found through the {origin_of(cut)}\nPass it as an argument, and "
                "return its gradient from the rule. To hold it constant, use tf.stop_gradient."
            )


def _is_cut(inner: Operation, function: Operation) -> bool:
    loops = (body for body in inner.body.outward() if body.is_loop)
    is_iterated = any(not function.body.is_within(loop) for loop in loops)
    is_decision = not inner.definition.owns_functions and any(
        y.dtype.is_bool for y in inner.outputs
    )
    return inner.definition is STOP_GRADIENT or (is_iterated and is_decision)
