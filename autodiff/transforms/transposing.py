"""One op's forward rule, from its reverse rule.

A reverse rule is linear in its cotangent: it maps u to Jᵀu. The gradient of that map with respect
to u, for the cotangent t, is Jt, whatever u is. So build the rule on a stand-in for u, and go back
through what it built. The stand-in's value is never used.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import NamedTuple

from autodiff.gradients.cotangents import Cotangent, zero_cotangent
from autodiff.gradients.exposure import Exposure, risk_of
from autodiff.gradients.registry import (
    Slope,
    answered_for,
    has_float_output,
    has_users_rule,
    passes_gradient,
)
from autodiff.gradients.sweep import Paths, Sweep
from autodiff.graph import analysis
from autodiff.graph.building import open_function
from autodiff.graph.definitions import Node, node_of
from autodiff.graph.tensor import Operation, Tensor, number_of, origin_of
from autodiff.ops.base.conversion import as_tensor, peek
from autodiff.ops.base.effects import require
from autodiff.ops.base.logic import equal


class ForwardExposure(NamedTuple):
    """Which tangents need a mask: those that go on to meet a risky slope."""

    slopes: Exposure
    least: Slope
    """The mildest slope that a mask is kept for. A smooth one fails only where a value is not
    finite, and that spoils the result too, unless a seed's zeros keep the two apart."""

    def wants_mask(self, tensor: Tensor) -> bool:
        return self.slopes.ahead(tensor) >= self.least

    def is_counted(self, tensor: Tensor) -> bool:
        return self.wants_mask(tensor) and self.slopes.can_count(tensor)


class _WithinOneOp(Exposure):
    """For the two sweeps that give one op's forward rule. They need no analysis of their own."""

    def __init__(
        self, outer: ForwardExposure, op: Operation, is_on_path: Callable[[Tensor], bool]
    ) -> None:
        self._outer, self._op, self._is_on_path, self._composites = outer, op, is_on_path, {}

    may_be_soft = True

    def may_be_partly_used(self, tensor: Tensor) -> bool:
        return False

    def uses_all_of_inputs(self, node: Node) -> bool:
        return False

    def note_expansion(self, op: Operation, inner: Iterable[Node]) -> None:
        pass


class _ExposureThere(_WithinOneOp):
    """The sweep that builds the rule marks only its zero factors, for the other to find."""

    def varies(self, tensor: Tensor) -> bool:
        return self._is_on_path(tensor) or self._outer.slopes.varies(tensor)

    def wants_mask(self, tensor: Tensor) -> bool:
        return False

    def risk_around(self, op: Operation, position: int) -> Slope:
        slopes = self._outer.slopes
        if op is self._op:
            return slopes.risk_around(op, position)
        return max(risk_of(slopes.behind(y), slopes.ahead(y)) for y in self._op.outputs)


class _ExposureBack(_WithinOneOp):
    """The sweep that carries the tangents. Its factors are slopes, which are no structure."""

    def varies(self, tensor: Tensor) -> bool:
        # The stand-in for a scalar is a known zero, and yet no constant.
        return self._is_on_path(tensor) or peek(tensor) is None

    def zero_factors(self, op: Operation, position: int) -> list[Tensor]:
        return []

    def wants_mask(self, tensor: Tensor) -> bool:
        return any(map(self._outer.wants_mask, (*self._op.inputs, *self._op.outputs)))

    def is_counted(self, tensor: Tensor) -> bool:
        lists = [y for y in self._op.outputs if y.spec.depth and tensor.spec.depth]
        return any(map(self._outer.is_counted, lists))


class _RulePaths(Paths):
    """The paths within one rule, in the open function. Nothing searches the graph around it."""

    def __init__(self, xs: Collection[Tensor], ys: Collection[Tensor]) -> None:
        self.xs, self._ys, self.stops = set(xs), list(ys), set()
        self.open_bodies = open_function(self._ys[0].graph).visible()
        self.originals, self.stands_for = {}, {}
        self.ops = defaultdict(list)
        self.nodes = {node_of(tensor) for tensor in (*xs, *ys)}


def _made_of(
    stand_ins: Collection[Tensor], shares: Collection[Tensor], passes: Callable[[Node], bool]
) -> set[Node]:
    """The nodes between the two. Only the rule has seen the stand-ins, so all are its own."""
    return analysis.reaching(shares, analysis.downstream(stand_ins, passes), lambda node: ())


def transposed_rule(
    op: Operation,
    tangents: Mapping[Tensor, Cotangent],
    outputs: Collection[Tensor],
    scope: str,
    exposure: ForwardExposure,
) -> dict[Tensor, Cotangent]:
    """The tangents of these outputs, from those of some inputs. A missing one is zero."""
    stand_ins = {y: zero_cotangent(y) for y in outputs}
    through = _RulePaths(tangents, outputs)
    through.exposure = _ExposureThere(exposure, op, through.__contains__)
    there = Sweep(through, scope)
    for y, stand_in in stand_ins.items():
        there.add(y, Cotangent(stand_in))
    there.run([op])
    shares = {x: as_tensor(part.value) for x in tangents if (part := there.total(x))}
    if not shares:
        return {}

    paths = _RulePaths(stand_ins.values(), shares.values())
    paths.lay(_made_of(paths.xs, shares.values(), paths.passes))
    paths.exposure = _ExposureBack(exposure, op, paths.__contains__)
    back = Sweep(paths, scope)
    for x, share in shares.items():
        back.add(share, tangents[x])
    back.run(paths.open_ops())
    found = {y: total for y, u in stand_ins.items() if (total := back.total(u))}
    if has_users_rule(op):
        values = {y: as_tensor(total.value) for y, total in found.items()}
        _refuse_nonlinear(op, values.values(), paths.xs)
        _refuse_cut(op, shares.values(), paths.xs)
        for share in shares.values():
            if share not in paths:
                values = {y: _if_zero(share, values.get(y, u), op) for y, u in stand_ins.items()}
        found = {y: found.get(y, Cotangent(t))._replace(value=t) for y, t in values.items()}
    return found


def _uses_values(node: Node) -> bool:
    return not analysis.op_of(node).definition.reads_only_shape


def _refuse_nonlinear(op: Operation, tangents: Iterable[Tensor], stand_ins: set[Tensor]) -> None:
    """If a tangent needs the value of a stand-in, the rule is not linear in it."""
    needing = analysis.downstream(stand_ins, _uses_values, by_order_too=True)
    if any(node_of(tangent) in needing for tangent in tangents):
        raise ValueError(
            f"Forward mode cannot pass the {origin_of(op)}\nIts gradient rule is not linear in the "
            'cotangent, so it belongs to no Jacobian. Use tf.gradients, or mode="reverse".'
        )


def _refuse_cut(op: Operation, shares: Collection[Tensor], stand_ins: set[Tensor]) -> None:
    """What a stand-in adds to a share through `stop_gradient` or `round` would be left out."""
    used = _made_of(stand_ins, shares, _uses_values) - set(map(node_of, stand_ins))
    ops = set(map(analysis.op_of, used))
    in_functions = answered_for(ops)
    own = (x for x in ops if number_of(x) not in in_functions)
    cuts = [x for x in own if not (passes_gradient(x) and has_float_output(x))]
    if cut := min(cuts, key=number_of, default=None):
        raise ValueError(
            f"Forward mode cannot pass the {origin_of(op)}\nIts gradient rule sends the cotangent "
            f'through {cut.type}, which has no gradient. Use tf.gradients, or mode="reverse".'
        )


def _if_zero(share: Tensor, tangent: Tensor, op: Operation) -> Tensor:
    """A share that ignores the cotangent is linear in it only if it is zero."""
    message = f"forward mode cannot pass '{op.name}', whose gradient rule ignores its cotangent"
    return require(equal(share, 0), tangent, message)
