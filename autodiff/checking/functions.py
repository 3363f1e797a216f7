"""The check of a plain NumPy function: of its traced graph, or of a gradient that comes with it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from autodiff.base import dtypes
from autodiff.base.errors import OpError
from autodiff.base.origins import user_line
from autodiff.base.specs import Array
from autodiff.checking.black_boxes import check_black_box
from autodiff.checking.checker import check_gradients, check_order, name_of_rule, place_of
from autodiff.checking.point import held_stops
from autodiff.checking.report import Report
from autodiff.gradients.builder import gradients
from autodiff.gradients.registry import has_users_rule
from autodiff.graph import analysis
from autodiff.graph.scopes import control_dependencies
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.base.complex_numbers import real
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.elementwise import cast
from autodiff.ops.base.identities import IDENTITY
from autodiff.ops.base.joining import concat
from autodiff.ops.base.shaping import reshape
from autodiff.ops.math.reductions import reduce_sum
from autodiff.runtime.runner import Runner
from autodiff.runtime.state import State
from autodiff.tracing import nests
from autodiff.tracing.inspecting import (
    Leaf,
    TracedCall,
    float_leaves,
    inspected,
    leaves_of,
    positions_of,
    result_name,
    with_leaves,
)

Choice = Callable[[TracedCall], Tensor]
"""Gives the tensor to check, in any trace of a function."""


def check_function(f: Any, args: Sequence[Any], order: int, gradient: Any, argnums: Any) -> Report:
    check_order(order)
    if gradient is None:
        return _Traced(Arguments(f, args, argnums)).check(order)
    if not callable(gradient):
        raise TypeError(f"gradient must be a function, not {gradient!r}.\n  at {user_line()}")
    if order > 1:
        raise ValueError(
            "A given gradient is of order 1. To check a Hessian h too, call "
            f"check_gradients(gradient, args, gradient=h).\n  at {user_line()}"
        )
    return _check_given(f, args, gradient, argnums)


class Arguments:
    """Those of a function, and the floats among them that move."""

    def __init__(self, f: Any, args: Sequence[Any], argnums: Any) -> None:
        self.f, self.args = f, args
        self.moving, self._leaves = float_leaves(f, args, argnums), leaves_of(f, args)
        self.paths = [leaf.path for leaf in self.moving]
        self.point = {leaf.name: np.array(leaf.value) for leaf in self.moving}

    def at(self, arrays: Sequence[Array]) -> tuple[Any, ...]:
        """Copies of all the arguments, with these in place of the floats that move."""
        moved = dict(zip(self.paths, arrays, strict=True))
        return _copied(self.args, self._leaves, moved)


def _copied(args: Sequence[Any], leaves: list[Leaf], moved: Mapping[Any, Array]) -> tuple[Any, ...]:
    def copy(leaf: Leaf) -> Any:
        value = moved.get(leaf.path, leaf.value)
        if isinstance(leaf.value, np.ndarray):
            own = np.empty_like(leaf.value, value.dtype)  # The layout decides view or copy.
            own[...] = value
            return own
        is_python = leaf.path in moved and type(leaf.value) in (float, complex)
        return value.item() if is_python else value[()] if leaf.path in moved else value

    return tuple(with_leaves(tuple(args), list(map(copy, leaves))))


def _check_given(f: Any, args: Sequence[Any], gradient: Any, argnums: Any) -> Report:
    leaves = leaves_of(f, args)
    y, first = _value(f(*_copied(args, leaves, {}))), gradient(*_copied(args, leaves, {}))
    argnums = _argnums_of(first, args) if argnums is None else argnums
    arguments, rule = Arguments(f, args, argnums), place_of(gradient)
    outer = () if y.size == 1 else y.shape

    def slopes(returned: Any) -> list[Array]:
        is_several = isinstance(argnums, tuple | list)
        positions, parts = positions_of(argnums, args), returned if is_several else [returned]
        by_position = dict(zip(positions, parts, strict=False))
        return [_slope(by_position, leaf, outer) for leaf in arguments.moving]

    def pullback(cotangent: Array, arrays: Sequence[Array]) -> list[Array]:
        found, weights = slopes(gradient(*arguments.at(arrays))), np.reshape(cotangent, outer)
        return [np.tensordot(weights, slope, len(outer)) for slope in found]

    try:
        slopes(first)
    except _Misshapen as error:
        reason = "The gradient does not have the shape of its x."
        return Report("wrong", reason, 1, 2, rule=rule, hint=str(error))
    report = check_black_box(
        result_name(f), arguments.point, lambda arrays: _value(f(*arguments.at(arrays))), pullback
    )
    return replace(report, rule=rule) if report.verdict == "wrong" else report


class _Misshapen(ValueError):
    """A gradient does not fit its arguments."""


def _array(value: Any) -> Array:
    """PyTorch gives NumPy no tensor that has a gradient, or that is on another device."""
    for method in ("detach", "cpu", "resolve_conj", "resolve_neg"):
        value = getattr(value, method)() if hasattr(value, method) else value
    return np.asarray([*map(_array, value)] if type(value) in (list, tuple) else value)


def _value(result: Any) -> Array:
    if isinstance(result, tuple) or (array := _array(result)).dtype.kind not in "fiu":
        raise TypeError(
            f"With gradient=, the function must return a real number or one array of them, not "
            f"{result!r:.80}.\n  at {user_line()}"
        )
    return array


def _argnums_of(returned: Any, args: Sequence[Any]) -> int | tuple[int, ...]:
    """The gradient is by the first argument, unless it is a tuple that fits the first few."""
    if type(returned) not in (tuple, list) or not 0 < len(returned) <= len(args):
        return 0
    fits_each = all(map(_fits, returned, args))
    return tuple(range(len(returned))) if fits_each and not _fits(returned, args[0]) else 0


def _fits(slope: Any, argument: Any) -> bool:
    if slope is None:
        return True
    if not nests.is_record(argument):
        parts = nests.leaves(slope, nests.is_record)
        is_array = not nests.is_record(slope) or all(np.isscalar(x) for x in parts)
        return is_array and _array(slope).shape == np.shape(argument)
    own, given = nests.members(argument), _members(slope)
    return own.keys() == given.keys() and all(_fits(given[key], x) for key, x in own.items())


def _members(slope: Any) -> dict[Any, Any]:
    """An array may stand for a list of numbers."""
    if nests.is_record(slope):
        return nests.members(slope)
    if isinstance(slope, Mapping):
        return dict(slope)
    return dict(enumerate(array)) if (array := _array(slope)).ndim else {}


def _slope(returned: Any, leaf: Leaf, outer: tuple[int, ...]) -> Array:
    """The derivative by this leaf, of a result of the shape `outer`. None stands for zeros."""
    wanted = (*outer, *np.shape(leaf.value))
    for key in leaf.path:
        if key not in (members := _members(returned)):
            raise _Misshapen(f"The gradient has no part for {leaf.name}.")
        if (returned := members[key]) is None:
            return np.zeros(wanted)
    try:
        slope = _array(returned)
    except ValueError:
        raise _Misshapen(f"The gradient for {leaf.name} is not one array.") from None
    if slope.shape != wanted:
        raise _Misshapen(f"The gradient for {leaf.name} has the shape {slope.shape}, not {wanted}.")
    if slope.dtype.kind not in ("fiuc" if np.iscomplexobj(leaf.value) else "fiu"):
        raise _Misshapen(f"The gradient for {leaf.name} is {slope.dtype}, and not real numbers.")
    return slope


class _Traced:
    """The check of the gradient that tracing gives.

    The graph is used if it holds around the point. Otherwise each evaluation is a new trace.
    """

    def __init__(self, arguments: Arguments) -> None:
        self._arguments, self._name = arguments, result_name(arguments.f)
        self._suspects: dict[int, Operation] = {}
        self._has_stops = False

    def check(self, order: int) -> Report:
        arguments = self._arguments
        point = list(arguments.point.values())
        report = self._traced(point, lambda traced: self._of_graph(traced, order))
        return self._of_calls(order) if report is None else report

    def _traced(self, arrays: Sequence[Array], use: Callable[[TracedCall], Any]) -> Any:
        arguments = self._arguments
        return inspected(arguments.f, arguments.at(arrays), use, by=arguments.paths)

    def _xs(self, traced: TracedCall) -> list[Tensor]:
        return [traced.arguments[path] for path in self._arguments.paths]

    def _of_graph(self, traced: TracedCall, order: int) -> Report | None:
        """None if the graph may not be the function, once the arguments move."""
        ops, xs = traced.graph.get_operations(), self._xs(traced)
        self._has_stops = bool(held_stops(traced.graph, ops))
        self._suspects = _first_of_each_line(_users_ops(traced))
        # This traces the users' rules, which may need plain values too.
        wholes = [_whole(y, name, xs, traced) for name, y in _floats(traced).items()]
        if traced.unseen():
            return None
        has_guards, evaluations = bool(traced.guards()), 0
        try:
            for y in wholes:
                report = check_gradients(y, xs, traced.feeds, order)
                evaluations += report.evaluations
                if not report:
                    break
        except OpError:
            if has_guards:
                return None
            raise
        is_in_doubt = has_guards and report.verdict == "inconclusive"
        return None if is_in_doubt else replace(report, evaluations=evaluations)

    def _of_calls(self, order: int) -> Report:
        choice: Choice = _all_outputs
        reports = [self._black_box(self._name, choice)]
        while reports[-1] and len(reports) < order:
            choice = self._derivative(choice)
            reports.append(self._black_box("gradient", choice))
        report, reached = reports[-1], len(reports)
        if report.verdict == "wrong":
            report = self._explained(report, reached)
        reason = report.reason
        if reached > 1 and report:
            reason = f"{reason.removesuffix('.')} up to order {reached}."
        elif reached > 1:
            reason = f"At order {reached}: {reason}"
        evaluations = sum(one.evaluations for one in reports)
        return replace(report, reason=reason, order=reached, evaluations=evaluations)

    def _black_box(self, name: str, choice: Choice) -> Report:
        def value(arrays: Sequence[Array]) -> Any:
            return self._traced(arrays, lambda traced: _run(traced, [choice(traced)])[0])

        def pullback(cotangent: Array, arrays: Sequence[Array]) -> Any:
            return self._traced(
                arrays, lambda traced: _run(traced, self._shares(traced, choice(traced), cotangent))
            )

        return check_black_box(name, self._arguments.point, value, pullback)

    def _shares(self, traced: TracedCall, y: Tensor, cotangent: Any) -> list[Tensor]:
        seed = cast(as_tensor(np.asarray(cotangent)), y.dtype)
        found = gradients(y, self._xs(traced), seed, unconnected_gradients="zero")
        return list(map(as_tensor, found))

    def _derivative(self, choice: Choice) -> Choice:
        """The gradient of a fixed weighted sum, whose own gradient is of the next order."""

        def derivative(traced: TracedCall) -> Tensor:
            y = choice(traced)
            weights = np.random.default_rng(0).uniform(0.5, 1, np.shape(_run(traced, [y])[0]))
            return _joined(self._shares(traced, y, weights))

        return derivative

    def _explained(self, report: Report, order: int) -> Report:
        """The culprit is the first op with a rule of the user's whose own result is wrong."""
        if self._has_stops:
            reason = (
                "The gradient disagrees with finite differences, but those do not hold "
                "stop_gradient fixed, since the function had to be traced anew at each point."
            )
            return Report("inconclusive", reason, order, report.evaluations)
        for position, op in self._suspects.items():
            choice = _result_of_rule(position)
            for _ in range(1, order):
                choice = self._derivative(choice)
            if (own := self._black_box(self._name, choice)).verdict == "wrong":
                return replace(report, culprit=op, rule=name_of_rule(op), hint=own.hint)
        return replace(report, hint=None)


def _users_ops(traced: TracedCall) -> list[Operation]:
    return list(filter(has_users_rule, traced.graph.get_operations()))


def _first_of_each_line(ops: list[Operation]) -> dict[int, Operation]:
    firsts = {op.line: position for position, op in reversed(list(enumerate(ops)))}
    return {position: ops[position] for position in sorted(firsts.values())}


def _result_of_rule(position: int) -> Choice:
    """Or that of the loop or branch around it."""

    def choice(traced: TracedCall) -> Tensor:
        *_, op = analysis.with_owners(_users_ops(traced)[position])
        floats = [y for y in op.outputs if y.dtype.is_inexact and not y.spec.depth]
        return _joined(floats or list(_floats(traced).values()))

    return choice


def _floats(traced: TracedCall) -> dict[str, Tensor]:
    if found := {name: y for name, y in traced.outputs.items() if y.dtype.is_inexact}:
        return found
    raise TypeError(f"The function returns no floats, so it has no gradient.\n  at {user_line()}")


def _all_outputs(traced: TracedCall) -> Tensor:
    return _joined(list(_floats(traced).values()))


def _joined(ys: list[Tensor]) -> Tensor:
    dtype = dtypes.as_dtype(np.result_type(*(y.dtype.numpy for y in ys)))
    return ys[0] if len(ys) == 1 else concat([reshape(cast(y, dtype), [-1]) for y in ys], 0)


def _run(traced: TracedCall, fetches: list[Tensor]) -> list[Any]:
    runner = Runner(traced.graph, fetches, list(traced.feeds), "numpy")
    return list(runner.run(list(traced.feeds.values()), State()))


def _whole(y: Tensor, name: str, xs: list[Tensor], traced: TracedCall) -> Tensor:
    """`y`, in runs that pass the checks. Where it has no gradient, `grad` gives zeros."""
    unconnected = [x for x, g in zip(xs, gradients(y, xs), strict=True) if g is None]
    for x in unconnected:
        y = y + cast(reduce_sum(0 * real(x)), y.dtype)
    with control_dependencies(traced.checks):
        whole = IDENTITY(y)
    traced.name_result(whole, name)
    return whole
