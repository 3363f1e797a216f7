"""Builds a gradient again, with a site on each rule.

A site records plain tensors, so lists and variables are first made into those.
"""

from __future__ import annotations

import contextvars
import operator
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from autodiff.base.dtypes import is_differentiable
from autodiff.base.internals import internals
from autodiff.base.specs import Array, Spec
from autodiff.checking.evaluation import Evaluator
from autodiff.checking.layout import concatenated
from autodiff.checking.level import Level
from autodiff.checking.point import uncaptured
from autodiff.checking.rewriting import TAP, like_first
from autodiff.checking.sites import Call, Site, pattern
from autodiff.gradients import masks
from autodiff.gradients.adjusting import apply_rule
from autodiff.gradients.cotangents import Cotangent, Shares, dense_sum
from autodiff.gradients.registry import (
    RULES,
    Rule,
    follows_functions,
    has_float_output,
    passes_gradient,
    rule_name,
)
from autodiff.gradients.sweep import Observer, Sweep
from autodiff.graph.building import open_function
from autodiff.graph.op_types import Effect
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.base.logic import not_equal
from autodiff.ops.base.pointwise import staircase
from autodiff.ops.state import state
from autodiff.tracing.trace import CURRENT


def gives_nothing(op: Operation, *grads: Any) -> list[None]:
    """Stands in for the rule of an op that is declared not differentiable."""
    return [None] * len(op.inputs)


@contextmanager
def cuts_opened(forward: Evaluator) -> Iterator[None]:
    """Give a rule to each op that passes no gradient although its value moves.

    It then has a site, and the next op is not blamed for what it lets through.
    """
    cuts = {
        op: internals(op).gradient_name
        for op in forward.moved - forward.held
        if not passes_gradient(op)
        and op.definition.effect is not Effect.WRITE
        and getattr(op.definition, "piece", None) is not staircase
        and has_float_output(op)
    }
    name = f"cut {id(cuts)}"
    RULES[name] = Rule(gives_nothing)
    try:
        for op in cuts:
            internals(op).gradient_name = name
        yield
    finally:
        del RULES[name]
        for op, own in cuts.items():
            internals(op).gradient_name = own


def witnessed(level: Level, *, of_structure: bool) -> tuple[list[Tensor], list[Site]]:
    """The level's gradient and its sites.

    Loops, branches and the ops on lists get one only with `of_structure`. Their values may be as
    long as a loop, in each of its iterations.
    """
    witness = _Witness(of_structure)
    return [g for g in witness.watch(level.differentiated) if g is not None], witness.sites


def is_structure(op: Operation) -> bool:
    return op.definition.owns_functions or _has_lists(op)


def _has_lists(op: Operation) -> bool:
    return any(x.spec.depth for x in (*op.inputs, *op.outputs))


class _Witness(Observer):
    def __init__(self, of_structure: bool) -> None:
        self.sites: list[Site] = []
        self._of_structure = of_structure

    def rule(
        self, rule: Rule, op: Operation, grads: list[Any], wanted: list[bool], shares: Shares
    ) -> Shares:
        """Tap a rule that is given cotangents and returns shares."""
        if op.definition.effect is Effect.READ or (_has_lists(op) and not self._of_structure):
            return shares
        # The first inputs of a `custom_gradient` are its results, which its rule goes around.
        first = len(op.outputs) if internals(op).gradient_function else 0
        moving = [k for k in range(first, len(op.inputs)) if wanted[k]]
        given = [k for k, share in enumerate(shares) if share]
        if not (positions := given or moving[:1]):
            return shares
        dense = [_value(op.inputs[k], shares[k]) for k in positions]
        is_tried = rule.is_users and given and len(grads) == 1 and not op.definition.elementwise
        trial = _tried(rule, op, grads[0], shares) if is_tried else []
        cotangents = {
            y: g for y, g in zip(op.outputs, grads, strict=True) if is_differentiable(y.dtype)
        }
        parts = list(map(_plain_cotangent, dense, (op.inputs[k] for k in positions)))
        site = _site(op, rule, positions, parts, cotangents, trial)
        site.missing = [k for k in moving if k not in given]
        shares = list(shares)
        for position, value in zip(positions, self._tapped(site, dense), strict=True):
            share, x = _with_value(shares[position], value), op.inputs[position]
            shares[position] = _unmasked(share, value, x) if rule.linear else share
        return shares

    @contextmanager
    def step(self, sweep: Sweep, op: Operation) -> Iterator[None]:
        """Tap the rule of a loop or a branch, which adds to its inputs' cotangents itself."""
        if not (self._of_structure and follows_functions(op) and (rule := RULES[rule_name(op)])):
            yield
            return
        positions = [k for k, x in enumerate(op.inputs) if x in sweep.paths]
        inputs = [op.inputs[k] for k in positions]
        cotangents = {y: dense_sum(y, [total]) for y in op.outputs if (total := sweep.arriving(y))}
        before = list(map(sweep.withdraw, inputs))
        for x, total in zip(inputs, before, strict=True):
            sweep.add(x, total)
        yield
        after = list(map(sweep.withdraw, inputs))
        earlier, totals = (list(map(_value, inputs, group)) for group in (before, after))
        site = _site(op, rule, positions, list(map(_added, inputs, earlier, totals)), cotangents)
        for x, total, value in zip(inputs, after, self._tapped(site, totals), strict=True):
            sweep.add(x, _with_value(total, value))

    def _tapped(self, site: Site, values: list[Tensor]) -> Sequence[Tensor]:
        """The values pass through the site's tap, so it runs exactly when they are needed."""
        self.sites.append(site)
        recorded = [x for group in site.tensors for x in group]
        return TAP.build(*values, *recorded, call=site, results=like_first(len(values))).outputs


def _site(
    op: Operation,
    rule: Rule,
    positions: list[int],
    shares: list[Tensor],
    cotangents: dict[Tensor, Tensor],
    trial: Sequence[Tensor] = (),
) -> Site:
    loops = [body for body in open_function(op.graph).outward() if body.is_loop]
    inputs = [_plain(op.inputs[k]) for k in positions]
    grads = [_plain_cotangent(cotangent, y) for y, cotangent in cotangents.items()]
    outputs, iterations = list(map(_plain, cotangents)), [body.iteration for body in loops[::-1]]
    return Site(op, rule, positions, Call(shares, inputs, grads, outputs, trial, iterations))


def _value(x: Tensor, share: Cotangent | None) -> Tensor:
    return dense_sum(x, [share] if share else [])


def _with_value(share: Cotangent | None, value: Tensor) -> Cotangent:
    return Cotangent(value, share.mask if share else None)


def _unmasked(share: Cotangent, value: Tensor, x: Tensor) -> Cotangent:
    """A linear rule also gives its mask. If that is wrong, it must not silence the next rule."""
    if share.mask is None or masks.is_uniform(share.mask) or x.spec.depth:
        return share
    is_used = masks.as_booleans(share.mask, x) | not_equal(value, 0)
    return share._replace(mask=masks.with_booleans(share.mask, is_used))


def _added(x: Tensor, before: Tensor, after: Tensor) -> Tensor:
    """A loop may add in a wider dtype, which is no matter in the float64 twin."""
    totals = _plain_cotangent(after, x), _plain_cotangent(before, x)
    return TAP(*totals, call=operator.sub, results=like_first(1))


def _tried(rule: Rule, op: Operation, grad: Tensor, shares: Shares) -> list[Tensor]:
    patterned = TAP(grad, call=pattern, results=like_first(1))
    wanted = [share is not None for share in shares]
    unwitnessed = contextvars.Context()
    unwitnessed.run(CURRENT.set, CURRENT.get())  # A rule in a NumPy function is traced.
    again = unwitnessed.run(apply_rule, rule, op, [patterned], None, wanted)
    return [_value(x, again[k]) for k, x in enumerate(op.inputs) if wanted[k]]


def _plain(tensor: Tensor) -> Tensor:
    """A variable's value, or a list's elements end to end, or else the tensor itself."""
    source = uncaptured(tensor)
    is_handle = source.op.definition is state.VARIABLE
    return state.read(source) if is_handle else _plain_cotangent(tensor, tensor)


def _plain_cotangent(cotangent: Tensor, tensor: Tensor) -> Tensor:
    """The cotangent, laid out as `_plain(tensor)` is."""
    if not tensor.spec.depth:
        return cotangent
    return TAP(cotangent, tensor, call=_end_to_end, results=lambda xs: [Spec(xs[0].dtype, (None,))])


def _end_to_end(items: list[Any], like: list[Any]) -> Array:
    return concatenated(_aligned(items, like))


def _aligned(items: list[Any], like: list[Any]) -> Iterator[Array]:
    """An element for each written one of `like`. In a cotangent, a missing one is zero."""
    for position, model in enumerate(like):
        item = items[position] if position < len(items) else None
        if isinstance(model, list):
            yield from _aligned(item or [], model)
        elif model is not None:
            yield np.zeros_like(model) if item is None else item
