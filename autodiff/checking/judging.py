"""The outcome for one order, where a function may only approximate the one that its rule is for.

The function is first taken as it is. If that does not pass, its solvers are run on to their limit.
If that does not pass either, its fine staircases count as noise, which longer steps get past.
"""

from __future__ import annotations

import numpy as np

from autodiff.checking.audit import Audit
from autodiff.checking.differences import FINEST
from autodiff.checking.level import Level
from autodiff.checking.search import Fault, Outcome, Search
from autodiff.checking.staircases import missed_trend, stair_heights
from autodiff.graph.tensor import origin_of


def judged(level: Level) -> Outcome:
    """After a `Fault` the level stays as it was when that was found, for the report."""
    search = Search(level)
    local = search.run()
    if (outcome := local or missed_trend(level)) is None:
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
    outcome = search.run() or missed_trend(level)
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
    if level.anchor() and solvers.converged and all(solvers.converged.values()):
        point.overlooked.update(map(point.graph.get_operation_by_name, solvers.converged))
        return True
    _take_as_written(level)
    return False


def _across_stairs(audit: Audit, outcome: Outcome) -> Outcome:
    level = audit.level
    found = [(a, h) for a in audit.accounts if (h := stair_heights(audit, a)) is not None]
    if not found:
        return outcome
    for account, heights in found:
        level.point.overlooked.update(account.function)
        level.stair_noise += account.take_stairs(heights)
    across = Search(level, audit).run() or missed_trend(level)
    if not isinstance(across, str):
        return across
    account, heights = found[0]
    origin = origin_of(level.point.users_op(account.site.op))
    return (
        f"{across}\nA function is a staircase with jumps of about {heights.max():.1g}, at {origin}"
    )


def _take_as_written(level: Level) -> None:
    point = level.point
    point.overlooked.clear()
    level.stair_noise = 0.0
    if point.solvers.is_on:
        point.solvers.turn_off()
        level.anchor()
