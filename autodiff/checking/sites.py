"""A gradient that records what each rule was given and what it gave, in every iteration."""

from __future__ import annotations

import contextvars
import functools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from autodiff.checking.evaluation import Evaluator
from autodiff.checking.foreign import is_foreign
from autodiff.checking.level import Level
from autodiff.checking.taps import TAP, like_first
from autodiff.gradients.adjusting import WITNESS, apply_rule
from autodiff.gradients.cotangents import Cotangent, Shares, dense_sum
from autodiff.gradients.registry import RULES, Rule, is_differentiable
from autodiff.graph.definitions import Effect
from autodiff.graph.operation import Operation
from autodiff.graph.specs import Array
from autodiff.graph.tensor import Tensor
from autodiff.ops.pointwise import staircase
from autodiff.ops.sources import zeros_like

_MOST_RECORDED_ELEMENTS = 2**24
_MOST_CACHED_ELEMENTS = 2**14


class Call(NamedTuple):
    """One use of a rule, as tensors or as arrays. Only float inputs and outputs are here."""

    shares: Sequence[Any]
    inputs: Sequence[Any]
    cotangents: Sequence[Any]
    outputs: Sequence[Any]
    trial: Sequence[Any]
    """For a user's rule, its shares when the cotangent is multiplied by `_pattern`."""
    iterations: Sequence[Any]

    @property
    def factors(self) -> list[Any]:
        """What the movements of the inputs and outputs are multiplied by, in the residual."""
        return [*self.shares, *(-cotangent for cotangent in self.cotangents)]


class Site:
    """One op's rule in the gradient, and its calls in the last run."""

    def __init__(self, op: Operation, rule: Rule, positions: list[int], tensors: Call) -> None:
        self.op, self.rule, self.positions, self.tensors = op, rule, positions, tensors
        self.missing: list[int] = []
        """The positions of inputs that move, and for which the rule gave None."""
        self.is_opaque = op._gradient_function is not None or is_foreign(op.definition)
        """Its forward function is the user's, so how much that rounds is not known."""
        ends = np.cumsum([len(group) for group in tensors]).tolist()
        self._groups = list(map(slice, [0, *ends], ends))
        self.rewind()

    def rewind(self, *, recording: bool = True) -> None:
        self._calls: list[list[Array]] = []
        self._room = _MOST_RECORDED_ELEMENTS if recording else 0

    def __call__(self, *arrays: Array) -> Any:
        if self._room > 0:
            # Only an array can be updated in place. Most values in long loops are scalars.
            self._calls.append([x.copy() if type(x) is np.ndarray else x for x in arrays])
            self._room -= sum([array.size for array in arrays])
        count = len(self.positions)
        return arrays[0] if count == 1 else arrays[:count]

    @property
    def was_called(self) -> bool:
        return bool(self._calls)

    def calls(self) -> list[Call]:
        return [Call(*map(arrays.__getitem__, self._groups)) for arrays in self._calls]

    def columns(self) -> Call:
        """For each tensor, its elements in all calls, end to end."""
        columns = list(map(_end_to_end, zip(*self._calls, strict=True)))
        return Call(*(columns[group] for group in self._groups))

    def is_diagonal(self, calls: list[Call]) -> bool:
        """Whether each element of the output can be judged alone, with those at its place."""
        if len(self.tensors.outputs) != 1:
            return False
        if any(x.shape != call.outputs[0].shape for call in calls for x in call.inputs):
            return False
        return self.op.definition.elementwise or (
            bool(self.tensors.trial)
            and all(
                trial.shape == share.shape and np.array_equal(trial, _pattern(share))
                for call in calls
                for trial, share in zip(call.trial, call.shares, strict=True)
            )
        )


def _end_to_end(arrays: Sequence[Array]) -> Array:
    if set(map(type, arrays)).isdisjoint([np.ndarray]):
        return np.array(arrays)
    return np.concatenate(arrays, axis=None)


def _pattern(array: Array) -> Any:
    """The array times random powers of two, which changes no rounding."""
    make = _exponents if array.size <= _MOST_CACHED_ELEMENTS else _exponents.__wrapped__
    return np.ldexp(array, make(array.shape))


@functools.lru_cache(maxsize=64)
def _exponents(shape: tuple[int, ...]) -> Array:
    return np.random.default_rng(0).integers(-8, 8, shape, np.int8)


def gives_nothing(op: Operation, *grads: Any) -> list[None]:
    """Stands in for the rule of an op that is declared not differentiable."""
    return [None] * len(op.inputs)


@contextmanager
def cuts_opened(forward: Evaluator) -> Iterator[None]:
    """Give a rule to each op that passes no gradient although its value moves.

    It then has a site, and the next op is not blamed for what it lets through.
    """
    cuts = {
        op: op._gradient_name
        for op in forward.moved - forward.held
        if not is_differentiable(op)
        and op.definition.effect is not Effect.WRITE
        and getattr(op.definition, "piece", None) is not staircase
        and any(y.dtype.is_floating for y in op.outputs)
    }
    name = f"cut {id(cuts)}"
    RULES[name] = Rule(gives_nothing)
    try:
        for op in cuts:
            op._gradient_name = name
        yield
    finally:
        del RULES[name]
        for op, own in cuts.items():
            op._gradient_name = own


def witnessed(level: Level) -> tuple[list[Tensor], list[Site]]:
    """Build the level's gradient again, with a site for each rule."""
    sites: list[Site] = []

    def witness(
        rule: Rule, op: Operation, grads: list[Any], wanted: list[bool], shares: Shares
    ) -> Shares:
        has_lists = any(x.spec.depth for x in (*op.inputs, *op.outputs))
        if has_lists or op.definition.effect is Effect.READ:
            return shares
        site = _site(rule, op, grads, wanted, shares)
        if not site.positions:
            return shares
        sites.append(site)
        # The shares pass through the tap, so it runs exactly when they are needed.
        tensors = [x for group in site.tensors for x in group]
        passed = TAP.build(*tensors, call=site, results=like_first(len(site.positions))).outputs
        shares = list(shares)
        for position, value in zip(site.positions, passed, strict=True):
            share = shares[position]
            shares[position] = Cotangent(value, share.mask if share else None)
        return shares

    token = WITNESS.set(witness)
    try:
        return [g for g in level.differentiated() if g is not None], sites
    finally:
        WITNESS.reset(token)


def _site(rule: Rule, op: Operation, grads: list[Any], wanted: list[bool], shares: Shares) -> Site:
    # The first inputs of a `custom_gradient` are its results, which its rule goes around.
    first = len(op.outputs) if op._gradient_function else 0
    moving = [k for k, x in enumerate(op.inputs) if k >= first and wanted[k]]
    given = [k for k, share in enumerate(shares) if share]
    positions = given or moving[:1]
    floats = [k for k, y in enumerate(op.outputs) if y.dtype.is_floating]
    loops = [body for body in op.graph._building.body.outward() if body.is_loop]
    is_tried = rule.is_users and given and len(grads) == 1 and not op.definition.elementwise
    tensors = Call(
        _dense(op, shares, positions),
        [op.inputs[k] for k in positions],
        [grads[k] for k in floats],
        [op.outputs[k] for k in floats],
        _dense(op, _tried(rule, op, grads[0], shares), positions) if is_tried else [],
        [vars(body)["iteration"] for body in loops[::-1]],
    )
    site = Site(op, rule, positions, tensors)
    site.missing = [k for k in moving if k not in given]
    return site


def _dense(op: Operation, shares: Shares, positions: list[int]) -> list[Tensor]:
    pairs = ((op.inputs[k], shares[k]) for k in positions)
    return [dense_sum(x, [share]) if share else zeros_like(x) for x, share in pairs]


def _tried(rule: Rule, op: Operation, grad: Tensor, shares: Shares) -> Shares:
    patterned = TAP(grad, call=_pattern, results=like_first(1))
    wanted = [share is not None for share in shares]
    unwitnessed = contextvars.Context()
    return unwitnessed.run(apply_rule, rule, op, [patterned], None, wanted)
