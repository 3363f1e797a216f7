"""Each rule on its own, where it stands in the graph, with the values that it really gets.

Move the xs a little. An op's inputs and outputs move too, and if its rule is right, then

    sum of (share of an input) · (its movement) = sum of (cotangent of an output) · (its movement)

to first order, whatever the other rules do. The difference is the rule's *residual*. The residuals
of all ops and iterations add up to the error of the whole gradient, so they say who caused it.
They also show a fault that is too small to see in y, since each is measured on its op's own scale.

For complex numbers, a · b is the real part of conj(a) b.
"""

from __future__ import annotations

import functools
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from autodiff.base.dtypes import is_differentiable
from autodiff.base.errors import OpError
from autodiff.base.internals import internals
from autodiff.base.origins import Origin
from autodiff.base.specs import Array
from autodiff.checking.differences import EPSILON, NOISE_GAIN, extrapolated, length
from autodiff.checking.evaluation import Evaluator
from autodiff.checking.foreign import is_foreign
from autodiff.checking.layout import Layout
from autodiff.checking.level import TOLERANCE, Level
from autodiff.checking.point import Point, lineage
from autodiff.checking.rewriting import Visit
from autodiff.checking.sites import Call, Site
from autodiff.checking.switches import Obstacle
from autodiff.checking.witnessing import cuts_opened, witnessed
from autodiff.gradients.registry import answers_for
from autodiff.graph import analysis
from autodiff.graph.definitions import node_of
from autodiff.graph.functions import loop_of
from autodiff.graph.tensor import Operation, number_of, origin_of


class Account:
    """A site at the point itself. Its *entries* are its calls, or the elements of those."""

    def __init__(
        self, site: Site, origin: Origin, function: set[Operation], rule: list[Operation]
    ) -> None:
        """`function` has the op and those of its `custom_gradient` function. `rule` has the ops
        that its rule built, and `origin` names the op of the user's graph."""
        self.site, self.calls, self.base = site, site.calls(), site.columns()
        self.origin, self.function, self.parts = origin, function, [*function, *rule]
        types = {x.dtype for op in self.parts for x in op.outputs if x.dtype.is_inexact}
        types.update(x.dtype for x in site.tensors.inputs)
        self.epsilon = max(float(np.finfo(dtype.numpy).eps) for dtype in types)
        self.tolerance = max(5 * TOLERANCE, self.epsilon)
        """The relative error of a right rule, whose constants are rounded to their dtype."""
        pairs = (pair for call in self.calls for pair in zip(call.shares, call.inputs, strict=True))
        self.misshapen = [(share.shape, x.shape) for share, x in pairs if share.shape != x.shape]
        self.is_diagonal = not self.misshapen and site.is_diagonal(self.calls)
        sizes = [[x.size for x in (*call.inputs, *call.outputs)] for call in self.calls]
        self._owners = [np.repeat(np.arange(len(sizes)), n) for n in zip(*sizes, strict=True)]
        self.values = [*self.base.inputs, *self.base.outputs]
        self.factors = self.base.factors
        self.stair_noise: Any = 0.0
        """For each entry, how far its residual jumps, if the op is a fine staircase."""

    def take_stairs(self, heights: Array) -> float:
        """Count jumps of these heights in the outputs as noise. Return how far they move y."""
        columns = [
            *(0 * x for x in self.base.inputs),
            *Layout([], self.base.outputs).split(heights),
        ]
        self.stair_noise = self.norm(self.weighted(columns))
        return length(self.stair_noise)

    def by_call(self, column: int, terms: Array) -> Array:
        if len(self.calls) == 1:
            return np.atleast_1d(terms.sum(dtype=np.float64))
        return np.bincount(self._owners[column], terms, len(self.calls))

    def total(self, columns: Sequence[Array]) -> Any:
        """For each entry, the sum of the real parts over its inputs and outputs."""
        reals = enumerate(column.real for column in columns)
        parts = (c if self.is_diagonal else self.by_call(k, c) for k, c in reals)
        return functools.reduce(np.add, parts)

    def norm(self, columns: Sequence[Array]) -> Any:
        sizes = list(map(np.abs, columns))
        if self.is_diagonal:
            return self.total(sizes)
        unit = max(float(size.max(initial=1e-300)) for size in sizes)
        return unit * np.sqrt(self.total([np.square(size / unit) for size in sizes]))

    def weighted(self, columns: Sequence[Array]) -> list[Array]:
        """Each column times its share or cotangent. What `where` left out may be NaN."""
        pairs = zip(self.factors, columns, strict=True)
        return [_finite(factor.conj() * column) for factor, column in pairs]

    def iterations(self, entry: int) -> list[int]:
        call = self._owners[-1][entry] if self.is_diagonal else entry
        return list(map(int, self.calls[call].iterations))


class Movement(NamedTuple):
    """A site at one node of a step. Each field has a number for each entry."""

    residual: Array
    size: Array
    has_input_moved: Array
    has_output_moved: Array


class Rerun(NamedTuple):
    """A site in another run at the point itself."""

    changes: list[Array]
    factors: list[Array]


class Finding(NamedTuple):
    """A site along one step."""

    account: Account
    tangent: list[Array]
    """How far each of its inputs and outputs moves."""
    residual: Array
    error: Array
    size: Array
    roughness: float
    """The largest error where the op is far from any polynomial over this step, or 0."""
    is_resolved: bool
    """A fault of one percent would have shown, or the op's inputs did not move."""
    is_flat: Array
    is_excused: bool
    """The point is on one of the op's kinks, where any slope will do."""

    def faults(self) -> Array:
        """The residual of each entry in which that is beyond doubt, and else 0."""
        is_sure = np.abs(self.residual) > 20 * self.error + self.account.tolerance * self.size
        return np.where(is_sure & (not self.is_excused), self.residual, 0)


class Audit:
    """The gradient with a site for each rule, anchored at the point."""

    def __init__(self, level: Level, *, of_structure: bool = False) -> None:
        self.level = level
        try:
            with cuts_opened(level.forward):
                results, self._sites = witnessed(level, of_structure=of_structure)
        except LookupError:  # Behind an op that passes no gradient there need be no rules.
            results, self._sites = witnessed(level, of_structure=of_structure)
        self._fetches = [*level.outputs, *results]
        self._weights = level.plain_weights | level.weights
        self.evaluator = Evaluator(
            level.point, self._fetches, level.placeholders, watched=level.outputs
        )
        self.evaluator.anchor(self._weights)
        self.is_complete = not any(site.is_full for site in self._sites)
        self.accounts = list(_accounts(level.point, self._sites))

    def variant(self, finish: Visit) -> Evaluator:
        """The same program with changes, for `rerun`."""
        variant = Evaluator(self.level.point, self._fetches, self.level.placeholders, finish=finish)
        variant.recorder.usual = self.evaluator.recorder.usual
        return variant

    def rerun(self, variant: Evaluator, account: Account) -> Rerun | None:
        """The site as the variant has it, unless that fails or takes another path."""
        self._listen([account])
        try:
            variant.anchor(self._weights)
        except OpError:
            return None
        now = account.site.columns()
        changes = self._change(account, now, {})
        return None if changes is None else Rerun(changes, now.factors)

    def _listen(self, accounts: Sequence[Account]) -> None:
        wanted = {account.site for account in accounts}
        for site in self._sites:
            site.rewind(recording=site in wanted)

    def changes(
        self, shift: Array, accounts: Sequence[Account], *, freely: bool = False
    ) -> list[list[Array]] | Obstacle:
        """For each account, how far each of its inputs and outputs moves."""
        self._listen(accounts)
        shifts = self.level.inputs.split(shift)
        if isinstance(values := self.evaluator.shifted(shifts, freely=freely), Obstacle):
            return values
        added = dict(zip(self.level.point.xs, shifts, strict=True))
        found = [self._change(account, account.site.columns(), added) for account in accounts]
        if any(change is None for change in found):
            return Obstacle("The shape of a tensor changes within the step.", Counter())
        return [change for change in found if change is not None]

    def tangent(self, direction: Array, account: Account) -> list[Array] | None:
        """How the op's inputs and outputs move along a step, by one central difference."""
        ahead, behind = (self.changes(side * direction, [account]) for side in (1, -1))
        if isinstance(ahead, Obstacle) or isinstance(behind, Obstacle):
            return None
        return _central(ahead[0], behind[0])

    def _change(self, account: Account, now: Call, added: dict[Any, Array]) -> list[Array] | None:
        columns = [*now.inputs, *now.outputs]
        if list(map(len, columns)) != list(map(len, account.values)):
            return None
        changes = [_finite(a - b) for a, b in zip(columns, account.values, strict=True)]
        for k, output in enumerate(account.site.tensors.outputs, len(now.inputs)):
            if output in added:  # An x that is this op's output moves by more than the op moves it.
                changes[k] -= added[output].ravel()
        return changes

    def along(
        self, direction: Array, accounts: Sequence[Account] | None = None
    ) -> list[Finding] | Obstacle:
        chosen = self.accounts if accounts is None else accounts
        outermost: list[list[list[Array]]] = []

        def measure(shift: Array) -> list[Movement] | Obstacle:
            if isinstance(changes := self.changes(shift, chosen), Obstacle):
                return changes
            if len(outermost) < 2:
                outermost.append(changes)
            return [*map(_movement, chosen, changes)]

        if isinstance(found := self.level.along(direction, self.evaluator, measure), Obstacle):
            return found
        nodes, crossed = found
        return [
            self._finding(account, _central(ahead, behind), movements, crossed)
            for account, ahead, behind, *movements in zip(chosen, *outermost, *nodes, strict=True)
        ]

    def _finding(
        self,
        account: Account,
        tangent: list[Array],
        movements: list[Movement],
        crossed: Collection[Origin],
    ) -> Finding:
        estimate = extrapolated([movement.residual for movement in movements])
        _, size, has_input_moved, has_output_moved = (
            functools.reduce(np.maximum, field) for field in zip(*movements, strict=True)
        )
        floor, hidden = self._floors(account)
        floor = floor + account.stair_noise / 2
        error = estimate.error + floor + np.where(has_output_moved, 0, hidden)
        counts = has_input_moved & (size > 0)
        is_rough = counts & (estimate.error > np.maximum(100 * (floor + hidden), 1e-2 * size))
        return Finding(
            account,
            tangent,
            estimate.slope,
            error,
            size,
            roughness=float(estimate.error[is_rough].max(initial=0)),
            is_resolved=not counts.any() or bool((error < 3e-4 * size)[counts].any()),
            is_flat=~has_output_moved,
            is_excused=bool(crossed) and self._is_on_kink(account.site, crossed),
        )

    def _floors(self, account: Account) -> tuple[Any, Any]:
        """The error from rounding the op's inputs and outputs, and that which its insides may add.

        A user's function may lose a small value to a 1, as log(1 + exp(x)) does.
        """
        rounded = NOISE_GAIN * account.norm(account.weighted(account.values))
        if not account.site.is_opaque:
            return EPSILON * rounded, 0.0
        count = len(account.base.inputs)
        ones = [
            np.full(len(value), 0.0 if k < count else 1.0) for k, value in enumerate(account.values)
        ]
        rounding = self.level.point.foreign.rounding
        return rounding / 2 * rounded, NOISE_GAIN * rounding * account.norm(account.weighted(ones))

    def may_stop_short(self, account: Account) -> bool:
        """Whether a user's function or rule may hold a solver that does not reach its limit.

        Python code may. So may a loop that converges, or whose end depends on the xs, since its
        body can keep it from running on.
        """
        moved, converged = self.evaluator.moved, self.level.point.solvers.converged

        def is_solver(op: Operation) -> bool:
            if not (loop := loop_of(op)) or op is account.site.op:
                return is_foreign(op.definition)
            return op.name in converged or loop.predicate.op in moved

        return any(map(is_solver, moved.intersection(account.parts)))

    def _is_on_kink(self, site: Site, crossed: Collection[Origin]) -> bool:
        op = site.op
        kinked = [op.graph.get_operation_by_name(origin.name) for origin in crossed]
        moved = self.evaluator.moved
        decisions = [x.op for x in op.inputs if not is_differentiable(x.dtype) and x.op in moved]
        return (
            any(k in lineage(op) or answers_for(op, k) for k in kinked)
            or any(not decision.definition.reads_only_shape for decision in decisions)
            or _has_jumping_input(site, kinked, moved)
        )


def _accounts(point: Point, sites: list[Site]) -> Iterator[Account]:
    by_number = {number_of(op): op for op in point.graph.get_operations()}
    built_for = defaultdict(list)
    for op in by_number.values():
        built_for[internals(op).forward_op].append(op)
    for site in (site for site in sites if site.was_called):
        op = site.op
        inside = [by_number[number] for number in internals(op).function_ops if number in by_number]
        yield Account(site, origin_of(point.users_op(op)), {op, *inside}, built_for[op])


def _has_jumping_input(
    site: Site, kinked: Sequence[Operation], moved: Collection[Operation]
) -> bool:
    """Whether an input that the rule is not asked about follows the xs by these decisions.

    So does the result of a bisection from a constant bracket. The residual then holds its jumps.
    """
    op, asked = site.op, {*site.positions, *site.missing}
    first = len(op.outputs) if internals(op).gradient_function else 0
    others = [x for k, x in enumerate(op.inputs) if k >= first and k not in asked and x.op in moved]
    behind = analysis.prune(map(node_of, others))
    return any(owner in behind for kink in kinked for owner in analysis.with_owners(kink))


def _central(ahead: list[Array], behind: list[Array]) -> list[Array]:
    return [(a - b) / 2 for a, b in zip(ahead, behind, strict=True)]


def _finite(array: Array) -> Array:
    return array if np.isfinite(array.sum()) else np.where(np.isfinite(array), array, 0)


def _movement(account: Account, changes: list[Array]) -> Movement:
    count, terms = len(account.base.inputs), account.weighted(changes)
    pairs = zip(changes[:count], account.values, strict=False)
    still = [np.zeros(len(change), bool) for change in changes]
    clearly = [np.abs(d) > 1e4 * EPSILON * np.abs(x) for d, x in pairs] + still[count:]
    at_all = still[:count] + [change != 0 for change in changes[count:]]
    moved = (account.total(flags) > 0 for flags in (clearly, at_all))
    return Movement(account.total(terms), account.norm(terms), *moved)
