"""The outcome for one order, where a function may only approximate the one that its rule is for.

The function is first taken as it is. If that does not pass, its solvers are run on to their limit.
If that does not pass either, its fine staircases count as noise, which longer steps get past.

A staircase follows a slope in many small jumps, as a bisection or a quantiser does.
Such a function has two slopes: that of one stair, which short steps measure and the chain rule
gives, and its *trend* across many stairs, which is what it stands for. Long steps, free to cross
any jump, find the trend as the line through their values, and the stairs as the scatter about it.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

import numpy as np

from autodiff.base.internals import internals
from autodiff.base.specs import Array
from autodiff.checking.audit import Account, Audit
from autodiff.checking.differences import EPSILON, FINEST, length
from autodiff.checking.foreign import is_foreign
from autodiff.checking.layout import joined
from autodiff.checking.level import Level
from autodiff.checking.search import Fault, Outcome, Search
from autodiff.checking.steps import SHORTEST
from autodiff.checking.switches import Obstacle
from autodiff.graph import analysis
from autodiff.graph.tensor import Operation

# Square roots, so that no width of stair fits them all.
_NODES = np.array([side * k**0.5 / 13**0.5 for k in (13, 10, 7, 5, 2, 0.3) for side in (1, -1)])
_HEIGHT = 12**0.5
"""That of a stair, as a multiple of the scatter that it causes."""
_DECISIONS_OF_A_SEARCH = 8

Measure = Callable[[Array], Array | Obstacle]
"""From a shift of the xs to how far some values move."""


def judged(level: Level) -> Outcome:
    """After a `Fault` the level stays as it was when that was found, for the report."""
    search = Search(level)
    local = search.run()
    if (outcome := local or _missed_trend(level)) is None:
        return None
    is_disputed = bool(search.misgiving) or not isinstance(local, str)
    search, outcome = _at_limit(level, is_disputed=is_disputed) or (search, outcome)
    if outcome is not None and level.has_users_rules:
        outcome = _across_stairs(search.audit, outcome)
    if not isinstance(outcome, Fault):
        _take_as_written(level)
    return outcome


def _at_limit(level: Level, *, is_disputed: bool) -> tuple[Search, Outcome] | None:
    """The search with the solvers run on, and its outcome, if that says more than the first one.

    A rule that nothing spoke against may be for the loop as it is, and not for its limit.
    """
    values = level.values
    if not _run_on(level):
        return None
    search, cut_short = Search(level), level.point.solvers.cut_short
    outcome = search.run() or _missed_trend(level)
    if outcome is None and cut_short:
        outcome = (
            "The rule is right for the limit of a loop, but the loop stops more than "
            f"{FINEST:.1%} short of that, at {cut_short}"
        )
        return search, outcome
    if outcome is None or is_disputed or np.allclose(level.values, values, rtol=1e-8, atol=0):
        return search, outcome
    _take_as_written(level)
    return None


def _run_on(level: Level) -> bool:
    """Go over to the limits of the solvers, if there are some and they all have one."""
    point, solvers = level.point, level.point.solvers
    if not level.backward.can_run_on:
        return False
    solvers.is_on = True
    if level.start_again() and solvers.converged and all(solvers.converged.values()):
        point.overlooked.update(map(point.graph.get_operation_by_name, solvers.converged))
        return True
    _take_as_written(level)
    return False


def _across_stairs(audit: Audit, outcome: Outcome) -> Outcome:
    level = audit.level
    found = [(a, h) for a in audit.accounts if (h := _stair_heights(audit, a)) is not None]
    if not found:
        return outcome
    for account, heights in found:
        level.point.overlooked.update(account.function)
        level.stair_noise += account.take_stairs(heights)
    across = Search(level, audit).run() or _missed_trend(level)
    if not isinstance(across, str):
        return across
    account, heights = found[0]
    jumps = f"jumps of about {heights.max():.1g}"
    return f"{across}\nA function is a staircase with {jumps}, at {account.origin}"


def _take_as_written(level: Level) -> None:
    point = level.point
    point.overlooked.clear()
    level.stair_noise = 0.0
    if point.solvers.is_on:
        point.solvers.turn_off()
        level.start_again()


class Scale(NamedTuple):
    """How fine the stairs must be. Coarser ones, like those of `floor`, are the true shape."""

    steps: list[float]
    """In multiples of a direction's length, from the longest."""
    margin: float
    """By how many times its scatter a trend must stand out."""


_QUANTISER = Scale([10.0**-k for k in range(8)], 12)
_SEARCH = Scale([4, *_QUANTISER.steps], 6)


class Trend(NamedTuple):
    """Along one step. The arrays have an element for each measured value."""

    step: float
    rise: Array
    scatter: Array
    is_apart: Array
    """It is clearly not the slope at the point."""
    is_sloped: Array
    """It is clearly not 0."""


def _trends(
    measure: Measure, direction: Array, local: Array, blur: Array, scale: Scale, degree: int
) -> Iterator[Trend]:
    """Those over ever shorter steps, until the slope is the `local` one to within `blur`."""
    for step in scale.steps:
        if (ends := _rises(measure, step * direction, _NODES[:2])) is None:
            continue
        excess, bend = np.abs((ends[0] - ends[1]) / 2 - step * local), np.abs(ends.sum(axis=0))
        differs = excess > step * blur
        may_be_line = (differs & (bend < 2 * degree**2 * excess)).any()
        if may_be_line and (inner := _rises(measure, step * direction, _NODES[2:])) is not None:
            rise, scatter = _fit(np.concatenate([ends, inner]), degree)
            least = scale.margin * scatter
            is_apart = np.abs(rise - step * local) > np.maximum(least, step * blur)
            yield Trend(step, rise, scatter, is_apart, np.abs(rise) > least)
        if differs.sum() <= 0.1 * ends.any(axis=0).sum():
            return


def _rises(measure: Measure, step: Array, nodes: Array) -> Array | None:
    found = []
    for node in nodes:
        if isinstance(rise := measure(node * step), Obstacle):
            return None
        found.append(rise)
    return np.array(found)


def _fit(rises: Array, degree: int) -> tuple[Array, Array]:
    """The slope of the best polynomial through the nodes and the point, and the scatter about it.

    A parabola finds coarser stairs than a line does, but it also fits a kink.
    """
    powers = np.vander(np.append(_NODES, 0), degree + 1, increasing=True)
    rises = np.concatenate([rises, 0 * rises[:1]])
    coefficients = np.linalg.pinv(powers) @ rises
    return coefficients[1], np.std(rises - powers @ coefficients, axis=0, ddof=degree + 1)


def _directions(level: Level, chosen: Array) -> Iterator[Array]:
    """One as long as steps may be, and for tiny xs one in proportion to them."""
    directions = level.directions
    signs = np.where(chosen, directions.signs(len(chosen)), 0)
    yield directions.reach * signs
    if np.median(directions.scale[chosen]) < 1e-3:
        yield 0.05 * directions.scale * signs


def _scale_of(level: Level, ops: Collection[Operation]) -> Scale | None:
    """That of the stairs which these ops might make, or None if they decide nothing."""
    deciding = [op for op in ops if op.name in level.forward.recorder.deciding]
    owners = (owner for op in deciding for owner in analysis.with_owners(op))
    is_in_loop = any(owner.body.is_loop and owner.body.owner in ops for owner in owners)
    is_python = any(is_foreign(op.definition) for op in ops)
    if is_in_loop or is_python or len(deciding) >= _DECISIONS_OF_A_SEARCH:
        return _SEARCH
    return _QUANTISER if deciding else None


def _missed_trend(level: Level) -> str | None:
    """Why a gradient that is right over short steps is not the slope of what y stands for.

    The gradients of our own rules jump at each kink, which makes no second derivative wrong.
    """
    scale = _scale_of(level, level.forward.moved)
    if scale is None or (level.order > 1 and not level.has_users_rules):
        return None
    leverage = np.abs(level.gradient) * level.directions.scale
    weak = leverage < 1e-2 * leverage.max()
    # The errors of several elements may cancel along one direction.
    everything = [np.ones_like(weak)] * (2 if scale is _SEARCH and len(weak) > 1 else 1)
    for chosen in [*everything, *([weak] if weak.any() else [])]:
        for direction in _directions(level, chosen):
            if reason := _missed_along(level, direction, scale):
                return reason
    return None


def _missed_along(level: Level, direction: Array, scale: Scale) -> str | None:
    def measure(shift: Array) -> Array | Obstacle:
        rise = level.rise(shift, freely=True)
        return rise if isinstance(rise, Obstacle) else np.array([rise])

    parts = level.gradient * direction
    claimed, blur = parts.sum(keepdims=True), FINEST * length(parts) + 1e3 * level.floor(direction)
    for trend in _trends(measure, direction, claimed, np.array([blur]), scale, degree=2):
        step, is_search = trend.step * direction, scale is _SEARCH
        is_fine = trend.is_apart and (trend.is_sloped or is_search)
        is_coarse = is_search and trend.step >= 1 and bool(trend.is_sloped)
        if is_fine and _is_made_of_jumps(level, step, trend.rise.item(), is_coarse=is_coarse):
            measure(step)
            places = level.forward.recorder.flips.most_common(1)
            return (
                "y is a fine staircase, and the gradient is the slope of one stair: along one "
                f"direction it gives {claimed.item():.4g}, and y follows "
                f"{trend.rise.item() / trend.step:.4g} across many stairs.\n"
                + "".join(f"The jumps come from {origin}\n" for origin, _ in places)
                + "Give the solver or the quantiser the rule of the function that it stands for, "
                "with tf.custom_gradient."
            )
    return None


def _is_made_of_jumps(level: Level, step: Array, rise: float, *, is_coarse: bool) -> bool:
    """A ripple also has two slopes, but its gradient swings about the trend and so adds up to it.

    A solver that starts at its solution has one stair only, on which it runs no iteration.
    """
    claimed, slopes, has_other_trips = level.gradient_for(level.weights) @ step, [], False
    for node in _NODES[[0, 1, 4, 5, 8, 9]]:
        if isinstance(gradient := level.gradient_at(node * step, freely=True), Obstacle):
            return False
        slopes.append(gradient @ step)
        has_other_trips |= level.backward.recorder.has_other_trips
    sides, close = np.reshape(slopes, (-1, 2)), abs(rise - claimed) / 2
    # Over the long steps that a coarse search needs, only the mean of two sides is steady.
    is_steady = np.abs((sides.mean(axis=1) if is_coarse else sides) - claimed).max() < close
    return bool(is_steady or (has_other_trips and np.abs(sides - rise).max() < close / 2))


def _stair_heights(audit: Audit, account: Account) -> Array | None:
    """For each element of the op's outputs, if the op has a rule of the user's and fine stairs."""
    level, op, count = audit.level, account.site.op, len(account.base.inputs)
    is_users = account.site.is_opaque or internals(op).gradient_name
    if not is_users or (scale := _scale_of(level, account.function)) is None:
        return None

    def measure(shift: Array) -> Array | Obstacle:
        changes = audit.changes(shift, [account], freely=True)
        return changes if isinstance(changes, Obstacle) else joined(changes[0][count:])

    rounding = 10 * EPSILON * np.abs(joined(account.base.outputs))
    for direction in _directions(level, np.ones(len(level.x), bool)):
        shortest = SHORTEST / np.abs(direction / level.directions.scale).min()
        if (ends := _rises(measure, shortest * direction, _NODES[:2])) is None:
            continue
        names = {origin.name for origin in audit.evaluator.recorder.flips}
        if scale is _SEARCH and any(part.name in names for part in account.function):
            # The stairs are as narrow as the shortest step, so none has a slope to measure.
            rises = _rises(measure, 100 * shortest * direction, _NODES)
            return None if rises is None else _HEIGHT * _fit(rises, 1)[1] + rounding
        local = (ends[0] - ends[1]) / (2 * shortest)
        blur = 1e-2 * np.abs(local) + rounding / shortest
        trends = _trends(measure, direction, local, blur, scale, degree=1)
        if (heights := _heights(trends)) is not None:
            return heights
    return None


def _heights(trends: Iterator[Trend]) -> Array | None:
    """The scatter falls with the step while it comes from curvature. What stays is the stairs."""
    least = np.array(np.inf)
    for trend in trends:
        scatter = np.where(trend.is_apart & trend.is_sloped, trend.scatter, np.inf)
        has_fallen, least = scatter < least / 3, np.minimum(least, scatter)
        if np.isfinite(least).any() and not has_fallen.any():
            break
    is_found = np.isfinite(least)
    return _HEIGHT * np.where(is_found, least, least[is_found].max()) if is_found.any() else None
