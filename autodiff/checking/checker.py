"""`check_gradients`: the gradient against finite differences, one order after another."""

from __future__ import annotations

import inspect
import os
from contextlib import closing
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from autodiff.base.internals import internals
from autodiff.base.origins import Line
from autodiff.base.specs import Array
from autodiff.checking import precision
from autodiff.checking.audit import Audit
from autodiff.checking.evaluation import Evaluator
from autodiff.checking.judging import judged
from autodiff.checking.layout import Layout, joined
from autodiff.checking.level import Level
from autodiff.checking.point import Point, label, lineage
from autodiff.checking.report import Report, Verdict, hint_for, worst_element, wrong_elements
from autodiff.checking.search import SLIGHTLY_OFF, Fault, faults_of_elements
from autodiff.checking.sites import Site
from autodiff.checking.steps import Directions
from autodiff.checking.witnessing import gives_nothing
from autodiff.gradients.registry import RULES, answers_for, rule_name
from autodiff.graph.scratch import without_trace
from autodiff.graph.tensor import Operation, Tensor, TensorLike
from autodiff.runtime.session import Session

__all__ = ["assert_gradients", "check_gradients"]


def check_gradients(
    y: Any, xs: Any, feed_dict: Any = None, order: int = 1, session: Session | None = None
) -> Report:
    """Return a report on whether the derivatives of `y` by `xs`, up to `order`, are right.

    `y` is any float or complex tensor, and `xs` lists placeholders, variables or inner tensors.
    Variables come from `session`, else from the default session, else from their initial values.
    The graph and the session are left as they were.

    >>> @tf.custom_gradient
    ... def square(x):
    ...     return x * x, lambda grad: -2 * x * grad
    >>> x = tf.placeholder(tf.float32, [2])
    >>> report = tf.test.check_gradients(tf.exp(square(x)), [x], {x: [0.5, 1.0]})
    >>> report.verdict, report.culprit.type, report.hint
    ('wrong', 'IdentityN', "The rule's result has the wrong sign.")
    """
    __tracebackhide__ = True
    if not isinstance(y, TensorLike):
        raise TypeError(f"y must be one float tensor, not {y!r}.")
    check_order(order)
    with without_trace(y.graph), closing(Point(y, xs, feed_dict, session)) as point:
        return checked(point, order)


def assert_gradients(
    y: Any, xs: Any, feed_dict: Any = None, order: int = 1, session: Session | None = None
) -> None:
    """Raise an AssertionError with the report of `check_gradients`, unless that is "ok".

    >>> x = tf.constant(0.002)
    >>> tf.test.assert_gradients(tf.log(x), [x], order=3)
    """
    __tracebackhide__ = True
    if not (report := check_gradients(y, xs, feed_dict, order, session)):
        raise AssertionError(str(report))


def check_order(order: int) -> None:
    if isinstance(order, bool) or not isinstance(order, Integral):
        raise TypeError(f"order must be an integer, not {order!r}.")
    if order < 1:
        raise ValueError(f"order must be at least 1, not {order}.")


def checked(point: Point, order: int) -> Report:
    with np.errstate(all="ignore"):
        return _check(point, order)


def _check(point: Point, order: int) -> Report:
    y, *xs = Evaluator(point, [point.y, *point.xs], wide=False).anchor({})
    layout = Layout(list(map(label, point.xs)), xs)
    if reason := _unfit(point, y, joined(xs), layout):
        return Report("inconclusive", reason, 1, point.evaluations)
    directions, levels = Directions(layout, joined(xs)), list[Level]()
    while not levels or (len(levels) < order and levels[-1].results):
        levels.append(Level(point, xs, levels[-1] if levels else None, directions))
        if (report := _check_level(levels[-1])) is not None:
            return report
    if (report := _check_close_by(levels[: order - 1])) is not None:
        return report
    reach = f" up to order {order}" if order > 1 else ""
    reason = f"The gradient agrees with finite differences{reach}."
    return Report("ok", reason, order, point.evaluations)


def _check_close_by(levels: list[Level]) -> Report | None:
    """Each order is compared with differences of the one below, which must so be right around the
    point too. At 0, a rule that gives 4x for the slope of x² is right, and its derivative is not.
    """
    for level in levels:
        if level.order == 1:
            level.point.offsets = _offsets(level)
        if not level.start_again(with_new_weights=True):
            break
        if isinstance(fault := judged(level), Fault):
            reason = "The gradient is right at the point but wrong beside it, so its own is wrong."
            return _wrong(level, fault, reason)
    return None


def _offsets(level: Level) -> dict[Tensor, Array]:
    """An x that is made from another only follows that one, since its op's rule may use it."""
    directions, moved = level.directions, level.forward.moved
    offsets = level.inputs.split(3e-3 * directions.scale * directions.signs(len(level.x)))
    return {
        x: np.zeros_like(offset) if any(source.op in moved for source in x.op.inputs) else offset
        for x, offset in zip(level.point.xs, offsets, strict=True)
    }


def _unfit(point: Point, y: Array, x: Array, layout: Layout) -> str | None:
    if not y.size or not x.size:
        return f"{'The xs have' if y.size else 'y has'} no elements, so there is nothing to check."
    if not np.isfinite(x).all():
        position = int(np.isfinite(x).argmin())
        what = "NaN" if np.isnan(x[position]) else "infinite"
        return f"The point itself is not finite: {layout.describe(position)} is {what}."
    if not np.isfinite(y).all():
        what = "a NaN" if np.isnan(y).any() else "an infinity"
        cause = precision.first_cause(point, [point.y], {}, wide=False)
        return f"y is not finite at the point itself: it holds {what}.\n{cause}"
    return None


def _check_level(level: Level) -> Report | None:
    """The report, unless this order is right."""
    own = precision.own_gradient(level)
    if list(map(np.shape, own)) != level.inputs.shapes:
        return _misshapen(level)
    overflow = precision.not_finite(level, joined(own), wide=False)
    if not np.isfinite(level.values).all():
        return _report(level, "inconclusive", "In float64, y is not finite at the point itself.")
    if not level.is_repeatable():
        reason = "There is too much noise: a Python function gives other values at each call."
        return _report(level, "inconclusive", reason)
    level.balance()
    if not np.isfinite(level.gradient).all():
        reason = overflow or precision.not_finite(level, level.gradient, wide=True) or ""
        return _report(level, "inconclusive", reason)
    outcome = judged(level)
    if level.point.lists_elements and isinstance(outcome, str) and outcome.startswith(SLIGHTLY_OFF):
        # What is slight beside all the elements together may be gross in one of them.
        outcome = next(faults_of_elements(level), outcome)
    if isinstance(outcome, Fault):
        return _wrong(level, outcome, "The gradient disagrees with finite differences.")
    doubt = overflow or _unconnected(level) or outcome or precision.inaccuracy(level, joined(own))
    return _report(level, "inconclusive", doubt) if doubt else _check_turned(level)


def _check_turned(level: Level) -> Report | None:
    """A gradient that is right by luck of its cotangents is wrong for a multiple of y."""
    with level.turned() as is_new:
        if not is_new:
            return None
        reason = "The gradient is right for y, but not for a negative multiple of y."
        if not np.isfinite(level.gradient).all():
            return _report(level, "inconclusive", f"{reason}\nThere it is not finite.")
        if isinstance(outcome := judged(level), Fault):
            hint = "The rule is not linear in the gradient that it is given."
            return replace(_wrong(level, outcome, reason), hint=hint)
        return _report(level, "inconclusive", outcome) if outcome else None


def _unconnected(level: Level) -> str | None:
    pairs = zip(level.point.xs, level.gradients, strict=True)
    names = [f"'{x.name}'" for x, gradient in pairs if gradient is None]
    if level.order > 1 or not names:
        return None
    return (
        f"y is not connected to {', '.join(names)}, so the gradient is None and there is nothing "
        "to check.\nEither y does not depend on it, or only through ops that pass no gradient."
    )


def _report(level: Level, verdict: Verdict, reason: str, **details: Any) -> Report:
    reason = f"At order {level.order}: {reason}" if level.order > 1 else reason
    return Report(verdict, reason, level.order, level.point.evaluations, **details)


def _wrong(level: Level, fault: Fault, reason: str) -> Report:
    account = fault.finding.account
    if level.point.solvers.is_on:
        reason += "\nThese are taken with the loops that converge run on to their limit."
    return _blaming(
        level,
        account.site,
        reason,
        iterations=tuple(account.iterations(fault.entry)),
        worst=worst_element(level, fault),
        hint=hint_for(level, fault),
        elements=wrong_elements(level, fault.audit) if level.point.lists_elements else (),
    )


def _misshapen(level: Level) -> Report:
    reason = "The gradient does not have the shape of its x."
    for account in Audit(level).accounts:
        for given, wanted in account.misshapen:
            hint = f"The rule gives the shape {given} for an input of {wanted}."
            return _blaming(level, account.site, reason, hint=hint)
    return _report(level, "inconclusive", reason)


def _blaming(level: Level, site: Site, reason: str, **details: Any) -> Report:
    op, culprit = site.op, level.point.users_op(site.op)
    if site.rule.function is gives_nothing:
        culprit = _answering_for(op)
        details["hint"] = (
            "The op is declared not differentiable, but y changes through it."
            if culprit is op
            else f"Its derivative passes through a {op.type} op, which cuts it."
        )
        rule = name_of_rule(culprit)
    elif op.type == culprit.type:
        rule = name_of_rule(op)
    else:
        rule = f"{name_of_rule(op)}, for a {op.type} op that its gradient is made with"
    return _report(level, "wrong", reason, culprit=culprit, rule=rule, **details)


def _answering_for(cut: Operation) -> Operation:
    """The op whose rule built this one, or whose `custom_gradient` function did, or else itself."""
    *_, root = lineage(cut)
    functions = (op for op in cut.graph.get_operations() if answers_for(op, root))
    return next(functions, root) if root is cut else root


def name_of_rule(op: Operation) -> str:
    rule = RULES.get(rule_name(op))
    if rule is None:
        return f"none under '{rule_name(op)}'"
    name = place_of(internals(op).gradient_function or rule.function)
    return f"{name}, registered as '{rule_name(op)}'" if internals(op).gradient_name else name


def place_of(function: Any) -> str:
    """Its name, and where it is written."""
    function = inspect.unwrap(function)
    name: str = getattr(function, "__qualname__", repr(function)).replace("<locals>.", "")
    if code := getattr(function, "__code__", None):
        line = Line(code.co_filename, code.co_firstlineno)
        name += f" ({os.path.basename(line.source)}:{line.number})"
    return name
