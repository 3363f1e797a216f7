"""One op's forward rule, from its reverse rule.

A reverse rule is linear in its cotangent: it maps u to Jᵀu. The gradient of that map with respect
to u, for the cotangent t, is Jt, whatever u is. So build the rule on a stand-in for u, and go back
through what it built. The stand-in's value is never used.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping

from autodiff.base.dtypes import is_differentiable
from autodiff.gradients.cotangents import Cotangent, zero_cotangent
from autodiff.gradients.registry import answered_for, has_users_rule, passes_gradient
from autodiff.gradients.sweep import Paths, Sweep
from autodiff.graph import analysis
from autodiff.graph.building import open_function
from autodiff.graph.definitions import Node, node_of
from autodiff.graph.tensor import Operation, Tensor, number_of, origin_of
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.effects import require
from autodiff.ops.base.logic import equal
from autodiff.transforms.exposure import ExposureBack, ExposureThere, ForwardExposure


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
    through.exposure = ExposureThere(exposure, op, through.__contains__)
    there = Sweep(through, scope)
    for y, stand_in in stand_ins.items():
        there.add(y, Cotangent(stand_in))
    there.run([op])
    shares = {x: as_tensor(part.value) for x in tangents if (part := there.total(x))}
    if not shares:
        return {}

    paths = _RulePaths(stand_ins.values(), shares.values())
    paths.lay(_made_of(paths.xs, shares.values(), paths.passes))
    paths.exposure = ExposureBack(exposure, op)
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
    cuts = [x for x in ops if number_of(x) not in in_functions and _passes_no_gradient(x)]
    if cut := min(cuts, key=number_of, default=None):
        raise ValueError(
            f"Forward mode cannot pass the {origin_of(op)}\nIts gradient rule sends the cotangent "
            f'through {cut.type}, which has no gradient. Use tf.gradients, or mode="reverse".'
        )


def _passes_no_gradient(op: Operation) -> bool:
    return not (passes_gradient(op) and any(is_differentiable(y.dtype) for y in op.outputs))


def _if_zero(share: Tensor, tangent: Tensor, op: Operation) -> Tensor:
    """A share that ignores the cotangent is linear in it only if it is zero."""
    message = f"forward mode cannot pass '{op.name}', whose gradient rule ignores its cotangent"
    return require(equal(share, 0), tangent, message)
