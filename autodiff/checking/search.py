"""From probes to a verdict on one order of the gradient, in float64.

An element of the gradient is *verified* once a probe agreed so closely that an error of `FINEST`
in that element alone would have shown. Each round probes the elements that are left, with a step
that suits them. Those that y cannot show, such as zeros, are left to an audit of the rules. A
disagreement is "wrong" only when a second step repeats it and the audit finds the rule behind it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from autodiff.base.locks import cached_property
from autodiff.base.specs import Array
from autodiff.checking.audit import Audit, Finding
from autodiff.checking.differences import EPSILON, FINEST, length
from autodiff.checking.jitter import Jitter
from autodiff.checking.level import TOLERANCE, Level, Probe
from autodiff.checking.point import is_ours
from autodiff.checking.steps import SHORTEST, Ladder
from autodiff.checking.switches import Obstacle
from autodiff.checking.witnessing import gives_nothing, is_structure
from autodiff.graph.tensor import Operation

_MARGIN = 6
"""By how much the true error of an estimate may exceed the measured one."""
_CANCELLATION = 1e3
"""By how much terms that cancel in a rule may magnify the rounding of its constants."""
_SLACK = 1e-3
"""The relative error that a solver's tolerance is taken to leave in a slope."""
_USUAL_EVALUATIONS, _MOST_EVALUATIONS = 48, 150
"""The budget of a search. It is larger while no element at all has been verified."""
_TINY = 1e-300
"""The least divisor, so that a ratio stays defined where a size is 0."""

# Steps, as parts of an element's size.
_EXACT_STEP = 1e-4
"""The first step in float64, short enough for curvature and long enough for rounding."""
_ROUGH_STEP = 1e-2
"""The first step where float32 or a staircase adds noise, and an audit's second try."""
_LONGEST_STEP = 1e30
"""Longer than any element's reach, so that each moves as far as it may."""
_STEP_ON_A_KINK = 1e-9
"""A kink that a shorter step still crosses is taken to be at the point itself."""

# Shortening a step.
_FLIPS_FOR_A_KINK = 25
"""A probe that a tolerated kink spoiled counts as this many flips: a step 100 times shorter."""
_SHRINK_PER_FLIP = 4
"""If kinks are evenly spread, a step that is shorter by this for each likely crosses none."""
_CALMING_SHRINKS = 10, 1000
"""The least and the most for one obstacle: few tries are needed, and none goes down to noise."""
_ROUGHNESS_SHRINK, _SMOOTHEST_SCALE = 100, 1e-3
"""A rough op gets two shorter steps. Roughness that outlasts them is no curvature."""
_REPEAT_SHRINKS = 1.7, 1e5
"""The least and the most for a repeated probe: its noise must differ, and x must still move."""
_CONFIRMING_SHRINKS = 1.27, 1.73
"""No round ratios, so that the points of the three steps, and their roundings, all differ."""

# Telling a signal from noise.
_CLEAR_OF_ROUNDING = 100
"""So many times the rounding floor is surely more than rounding."""
_NEAR_ROUNDING = 10
"""An error within so many times the rounding floor says nothing about curvature."""
_DROWNING = 1e3
"""A rounding floor so many times y's own movement leaves no slope to measure."""
_CLEAR_OF_BOUND = 10
"""A disagreement that no rule explains is reported only at so many times its error bound."""
_DISCREPANCY_MARGIN = 2
"""A probe vouches for no less than so many times its discrepancy, which could cancel an error."""
_CONSTANTS_MARGIN, _ARITHMETIC_MARGIN = 2, 3
"""Jitter only samples what rounding can do, so an error must exceed it by these factors."""
_KINKED_ERROR = 1e-6
"""Past this part of a probe's size, its error shows that the slopes differ across a kink."""
_STEADY_ERROR = 1e-2
"""Up to this part of y's movement, the differences are converging, so their error holds."""
_REPEAT_TOLERANCE = 0.1
"""A wrong rule's residual scales with the step to within this, and noise does not."""
_FLAT_FALL = 1e-5
"""A kink's roughness falls about as the step does. One that falls to this part is no kink."""

# Finding the rule.
_MOST_SUSPECTS = 3
"""Confirming a suspect costs evaluations, so only those with the largest residuals are tried."""
_STRUCTURE_SHARE = 10
"""A loop, branch or list is a suspect if it explains one part in so many of y's error."""
_CUT_SHARE = 100
"""A cut gradient is a fault if it explains one part in so many of y's error."""
_BAND_WIDTH = 1e-5
"""Elements with less than this part of the largest leverage would be hidden beside it."""
_SMALLEST_GROUP = 16
"""Up to so many elements are tried one by one, which is cheaper than confirming each half."""
_MOST_GROUPS = 2000
"""A gradient that is slightly off everywhere would otherwise have each element tried."""

_NOISE = "There is too much noise to measure the slope"
SLIGHTLY_OFF = f"The rule is off by less than {_SLACK:g} of its result"


class Fault(NamedTuple):
    audit: Audit
    finding: Finding
    entry: int
    direction: Array
    shows_in_y: bool


Outcome = Fault | str | None
"""A wrong rule, or why there is no telling, or None if all is well."""


class Search:
    def __init__(self, level: Level, audit: Audit | None = None) -> None:
        self.level, self._audit = level, audit
        is_exact = level.point.foreign.rounding == EPSILON and not level.stair_noise
        self.first_step = _EXACT_STEP if is_exact else _ROUGH_STEP
        self.remaining = np.ones(len(level.x), bool)
        self._start = level.point.evaluations
        self._noise = 0.0
        self._obstacle: Obstacle | None = None
        self.misgiving: str | None = None
        """Why a rule that disagreed was not called wrong."""
        self._step = self._audit_step = self.first_step

    @cached_property
    def audit(self) -> Audit:
        return self._audit or Audit(self.level)

    @cached_property
    def _jitter(self) -> Jitter:
        return Jitter(self.audit)

    def run(self) -> Outcome:
        everything = self.remaining.copy()
        outcome, verified = self._round(everything)
        self.remaining &= ~verified
        self._audit_step = min(self._step, self.first_step)
        if outcome is None and verified.any() and len(verified) > 1:
            # A second direction over all elements, in case faults cancelled in the first.
            outcome, again = self._round(everything)
            self.remaining &= ~again
        while outcome is None and verified.any() and self._may_go_on():
            outcome, verified = self._round(self.remaining)
            self.remaining &= ~verified
        if outcome is None and self.remaining.any():
            outcome = self._audited()
        if isinstance(outcome, Fault):
            return outcome
        return self.misgiving or outcome or self._drowned()

    def fault_among(self, chosen: Array) -> Fault | None:
        """One that shows when only these elements move."""
        self.remaining = chosen.copy()
        while self.remaining.any():
            outcome, verified = self._round(self.remaining)
            if isinstance(outcome, Fault):
                return outcome
            if self.misgiving or not verified.any():
                break
            self.remaining &= ~verified
        return None

    def _drowned(self) -> Fault | None:
        """A user's rule that is wrong in a term too small to show beside the others."""
        level = self.level
        if not level.has_users_rules:
            return None
        everything = np.ones_like(self.remaining)
        direction = level.directions.draw(level.gradient, everything, self._audit_step)
        accounts = [account for account in self.audit.accounts if account.site.rule.is_users]
        if isinstance(findings := self.audit.along(direction, accounts), Obstacle):
            return None
        # A larger residual would have shown, so another one cancels it and the gradient is right.
        unseen = FINEST * length(level.gradient * direction)
        return self._fault([f for f in findings if length(f.residual) < unseen], direction)

    def _may_go_on(self) -> bool:
        spent = self.level.point.evaluations - self._start
        most = _MOST_EVALUATIONS if self.remaining.all() else _USUAL_EVALUATIONS
        return spent < most and bool(self.level.gradient[self.remaining].any())

    def _round(self, chosen: Array) -> tuple[Outcome, Array]:
        """Probe with one step after another, until some of the chosen elements are verified."""
        level, ladder, nothing = self.level, Ladder(self._step), np.zeros_like(chosen)
        while ladder.step:
            direction = level.directions.draw(level.gradient, chosen, ladder.step)
            probe = level.probe(direction)
            if isinstance(probe, Obstacle) or _is_kinked(probe):
                if reason := self._avoid(probe, ladder):
                    return reason, nothing
                continue
            disagrees = abs(probe.discrepancy) > self._bound(probe) and _is_steady(probe)
            if disagrees and (outcome := self._dispute(direction, probe)):
                return outcome, nothing
            parts = np.abs(level.gradient * direction)
            bound = max(self._bound(probe), _DISCREPANCY_MARGIN * abs(probe.discrepancy))
            if (verified := FINEST * parts > bound).any():
                self._step = ladder.step
                return None, verified
            furthest = np.abs(level.gradient * level.directions.reach)[chosen].max()
            noise = max(probe.floor, self._noise)
            if not self._may_go_on() or FINEST * furthest <= noise:
                break
            ladder.missed(probe.estimate.error, noise, bound / max(FINEST * parts.max(), _TINY))
        return None, nothing

    def _bound(self, probe: Probe) -> float:
        error = _MARGIN * probe.estimate.error + probe.floor + self._noise
        return float(error + TOLERANCE * probe.size)

    def _avoid(self, probe: Probe | Obstacle, ladder: Ladder) -> str | None:
        """Shorten the step. Where that cannot help, say why.

        An op may be on a kink that the whole function lacks, as the maximum in a softmax is at a
        tie. Such kinks are crossed from then on, and count only if the two sides' slopes differ.
        """
        if isinstance(probe, Probe):
            ladder.blocked(_FLIPS_FOR_A_KINK)
            is_on_kink = ladder.step < _STEP_ON_A_KINK
            return Obstacle.of_flips(probe.crossed).reason if is_on_kink else None
        self._obstacle, step = probe, ladder.step
        ladder.blocked(probe.flips.total())
        if step > SHORTEST:
            return None
        if not probe.flips:
            return probe.reason
        self.level.tolerated |= set(probe.flips)
        self._obstacle = None
        ladder.restart(self.first_step)
        return None

    def _dispute(self, direction: Array, probe: Probe) -> Outcome:
        """Repeat a disagreement at the shortest step that would show it, and then explain it."""
        clearance = abs(probe.discrepancy) / max(_CLEAR_OF_ROUNDING * probe.floor, _TINY)
        shrink = float(np.clip(clearance, *_REPEAT_SHRINKS))
        second = self.level.probe(direction / shrink)
        if isinstance(second, Obstacle):
            return None
        gap = abs(probe.discrepancy - shrink * second.discrepancy)
        is_repeated = gap <= self._bound(probe) + shrink * self._bound(second)
        if not is_repeated and second.estimate.movement:
            return None
        findings = self._calm(direction)
        if isinstance(findings, Obstacle):
            return findings.reason
        scale, found = findings
        if fault := self._fault(found, direction * scale, abs(probe.discrepancy) * scale):
            return fault
        if probe.floor > _DROWNING * probe.estimate.movement > 0:
            return f"{_NOISE}: by the gradient, rounding the xs alone moves y across its range."
        explained = sum(float(finding.residual.sum()) for finding in found) / scale
        if abs(probe.discrepancy - explained) <= max(abs(explained), self._bound(probe)):
            self._noise = max(self._noise, abs(probe.discrepancy))
            return Obstacle.of_flips(probe.crossed).reason if probe.crossed else None
        if abs(probe.discrepancy) < _CLEAR_OF_BOUND * self._bound(probe):
            return None
        structural = Search(self.level, Audit(self.level, of_structure=True))
        return structural._fault_of_structure(direction, abs(probe.discrepancy - explained)) or (
            f"Along one direction the gradient gives {probe.claimed:.6g} and finite differences "
            f"give {probe.estimate.slope:.6g}, but no single rule accounts for that."
        )

    def _fault_of_structure(self, direction: Array, unexplained: float) -> Fault | None:
        """The rule of a loop, a branch or a list that accounts for what the others do not.

        The residual of a loop or a branch holds those of its ops, so only the rest is its own.
        """
        if not self.audit.is_complete or isinstance(findings := self._calm(direction), Obstacle):
            return None
        scale, found = findings
        own = defaultdict[Operation | None, float](float)
        for finding in found:
            op, total = finding.account.site.op, float(finding.residual.sum())
            own[op] += total
            own[op.body.owner] -= total
        seen = unexplained * scale
        large = {op for op, total in own.items() if abs(total) > seen / _STRUCTURE_SHARE}
        suspects = [f for f in found if (op := f.account.site.op) in large and is_structure(op)]
        return self._fault(suspects, direction * scale, seen)

    def _calm(self, direction: Array) -> tuple[float, list[Finding]] | Obstacle:
        """The findings at the first part of the step that is clear of kinks and rough ops."""
        scale, best, obstacle = 1.0, None, None
        shortest = SHORTEST / np.abs(direction / self.level.directions.scale).max()
        while scale >= min(shortest, 1):
            findings = self.audit.along(direction * scale)
            if isinstance(findings, Obstacle):
                obstacle = findings
                scale /= np.clip(_SHRINK_PER_FLIP * findings.flips.total(), *_CALMING_SHRINKS)
                continue
            best = scale, list(map(_forgiven, findings, best[1])) if best else findings
            if scale < _SMOOTHEST_SCALE or not any(finding.roughness for finding in best[1]):
                break
            scale /= _ROUGHNESS_SHRINK
        found = best or obstacle
        assert found is not None
        return found

    def _fault(self, findings: list[Finding], direction: Array, seen: float = 0) -> Fault | None:
        """The rule with the largest residual beyond doubt. `seen` is the error that y showed."""
        suspects = [(finding, finding.faults()) for finding in findings]
        suspects.sort(key=lambda suspect: -np.abs(suspect[1]).sum())
        for finding, faults in suspects[:_MOST_SUSPECTS]:
            # Cutting off a value that the result does not depend on, such as a scale, is no fault.
            is_cut = finding.account.site.rule.function is gives_nothing
            if not faults.any() or (is_cut and not 0 < seen < _CUT_SHARE * np.abs(faults).sum()):
                continue
            fault = Fault(self.audit, finding, int(np.abs(faults).argmax()), direction, seen > 0)
            if not self._is_confirmed(fault):
                if seen:
                    origin = finding.account.origin
                    self.misgiving = f"{_NOISE}: the function is flat over short steps, at {origin}"
                continue
            faults = self._beyond_excuse(fault, np.abs(faults))
            clearest = fault._replace(entry=int(faults.argmax()))
            if faults.any() and (clearest.entry == fault.entry or self._is_confirmed(clearest)):
                return clearest
        return None

    def _beyond_excuse(self, fault: Fault, errors: Array) -> Array:
        """The errors that neither rounding nor a solver's own tolerance could have made."""
        account = fault.finding.account
        if errors[fault.entry] < _CANCELLATION * account.epsilon * fault.finding.size[fault.entry]:
            excused = _CONSTANTS_MARGIN * self._jitter.of_constants(fault.finding)
            errors = np.where(errors > excused, errors, 0)
            if not errors.any():
                return errors
            fault = fault._replace(entry=int(errors.argmax()))
        allowed = _ARITHMETIC_MARGIN * self._jitter.of_arithmetic(fault.finding, errors)
        if errors[fault.entry] <= allowed[fault.entry]:
            self.misgiving = (
                "There is too much noise: the rule disagrees, but by no more than it or its "
                f"function loses to rounding, at {account.origin}"
            )
        elif self.audit.may_stop_short(account):
            allowed = np.maximum(allowed, _SLACK * fault.finding.size)
            self.misgiving = (
                f"{SLIGHTLY_OFF}, as an exact one would be "
                f"if a solver in the function stopped short of its limit, at {account.origin}"
            )
        return np.where(errors > allowed, errors, 0)

    def _is_confirmed(self, fault: Fault) -> bool:
        audit, finding, entry, direction, shows_in_y = fault
        if finding.account.site.is_opaque and finding.is_flat[entry]:
            # The user's function may be a fine staircase, through rounding or by design.
            room = self.level.directions.reach / np.maximum(np.abs(direction), _TINY)
            longer = audit.along(direction * room.min(), [finding.account])
            if isinstance(longer, Obstacle):
                return self._obstacle is None
            return bool(longer[0].is_flat[entry])

        def repeats(shrink: float) -> bool:
            shorter = audit.along(direction / shrink, [finding.account])
            if isinstance(shorter, Obstacle):
                return False
            ratio = shrink * shorter[0].residual[entry] / finding.residual[entry]
            return bool(abs(ratio - 1) < _REPEAT_TOLERANCE)

        # Among many entries, noise makes one look wrong now and then, but not at three steps.
        return shows_in_y or all(map(repeats, _CONFIRMING_SHRINKS))

    def _audited(self) -> Outcome:
        """The verdict on the elements that y did not show."""
        level = self.level
        unseen = level.inputs.spread(np.all, self.remaining) > 0
        for band in _bands(np.abs(level.gradient) * level.directions.scale, self.remaining):
            must_show = bool((band & unseen).any())
            unseen &= level.inputs.spread(np.any, band) == 0
            if outcome := self._audit_band(band, must_show=must_show):
                return outcome
        return None

    def _audit_band(self, band: Array, *, must_show: bool) -> Outcome:
        """With `must_show`, nothing else has tried these rules, so each must be resolved here."""
        level, unresolved = self.level, None
        for step in (self._audit_step, _ROUGH_STEP, _LONGEST_STEP):
            direction = level.directions.draw(level.gradient, band, step)
            findings = self._calm(direction)
            if isinstance(findings, Obstacle):
                return findings.reason
            scale, found = findings
            if fault := self._fault(found, direction * scale):
                return fault
            if unresolved is None and (doubt := self._doubt(found)):
                return doubt
            failing = [f.account for f in found if not (f.is_resolved or self._is_trusted(f))]
            unresolved = [a for a in failing if unresolved is None or a in unresolved]
            if not (unresolved and must_show):
                return None
        assert unresolved
        return self._obstacle.reason if self._obstacle else f"{_NOISE} at {unresolved[0].origin}"

    def _is_trusted(self, finding: Finding) -> bool:
        """No step shows what a sum does with a term below its rounding. Our own rule may pass
        unseen there, unless y shows nothing at all."""
        return is_ours(finding.account.site.rule) and not self.remaining.all()

    def _doubt(self, findings: list[Finding]) -> str | None:
        for finding in findings:
            origin = finding.account.origin
            # A user's function that was excused, and that y did not show, was not checked at all.
            is_unseen = finding.account.site.is_opaque and self.remaining.all()
            if finding.is_excused and (finding.roughness or is_unseen):
                return f"There is a kink or a jump within the step, at {origin}"
            if finding.roughness:
                return f"No step is smooth: there is a kink, a jump or too much noise at {origin}"
        return None


def faults_of_elements(level: Level, audit: Audit | None = None) -> Iterator[Fault]:
    """Those that show when one element moves alone. A group is halved only if it disagrees."""
    pending, audit = [np.arange(len(level.x))], audit or Audit(level)
    for _ in range(_MOST_GROUPS):
        if not pending:
            return
        group, chosen = pending.pop(), np.zeros(len(level.x), bool)
        if 1 < len(group) <= _SMALLEST_GROUP:
            pending += np.split(group, len(group))[::-1]
            continue
        chosen[group], search = True, Search(level, audit)
        fault = search.fault_among(chosen)
        if len(group) > 1 and (fault or search.misgiving):
            pending += np.array_split(group, 2)[::-1]
        elif fault:
            yield fault


def _forgiven(finding: Finding, longer: Finding) -> Finding:
    """Roughness that falls much faster than the step is flatness, like that of x**8 at 0."""
    is_flat = 0 < finding.roughness < _FLAT_FALL * longer.roughness
    return finding._replace(roughness=0, is_resolved=True) if is_flat else finding


def _is_kinked(probe: Probe) -> bool:
    smooth_error = _CLEAR_OF_ROUNDING * probe.floor + _KINKED_ERROR * probe.size
    return bool(probe.crossed) and probe.estimate.error > smooth_error


def _is_steady(probe: Probe) -> bool:
    """Whether the function is close enough to a polynomial for the measured error to hold."""
    allowed = _STEADY_ERROR * probe.estimate.movement + _NEAR_ROUNDING * probe.floor
    return bool(probe.estimate.error <= allowed)


def _bands(leverage: Array, chosen: Array) -> list[Array]:
    """The chosen elements in at most two groups, so that the largest do not hide the rest."""
    upper = chosen & (leverage > _BAND_WIDTH * leverage[chosen].max())
    return [band for band in (upper, chosen & ~upper) if band.any()]
