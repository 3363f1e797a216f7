"""Which elements of a tensor are zero whatever x is.

The gradient of a slice or of a masked sum is zero outside it, and so is each product with that. A
Hessian's pattern would hold entries for all those products if their zeros were not followed.
"""

from __future__ import annotations

import functools

import numpy as np

from autodiff.base.dtypes import is_differentiable
from autodiff.base.specs import Array
from autodiff.gradients.registry import RULES, rule_name
from autodiff.graph.op_types import Effect
from autodiff.graph.tensor import Operation
from autodiff.ops.math.guarded import MASKED_PRODUCT
from autodiff.transforms.constants import Constants, evaluated
from autodiff.transforms.pattern_rules import PatternRule, integer_inputs
from autodiff.transforms.patterns import from_pairs, row_count


def note_zeros(op: Operation, rule: PatternRule | None, constants: Constants) -> None:
    """Tell `constants` the zeros of the op's result. `rule` is its sparsity rule, if any."""
    floats = {k: x for k, x in enumerate(op.inputs) if is_differentiable(x.dtype)}
    known = {k: constants.support(x, rely=False) for k, x in floats.items()} if rule else {}
    supports = {k: support for k, support in known.items() if support is not None}
    found = _support(op, rule, supports, constants) if rule and supports else None
    constants.set_support(op.outputs[0], found, [floats[k] for k in supports])


def _support(
    op: Operation, rule: PatternRule, supports: dict[int, Array], constants: Constants
) -> Array | None:
    definition, gradient, y = op.definition, RULES.get(rule_name(op)), op.outputs[0]
    if definition is MASKED_PRODUCT:
        return supports.get(0)
    if definition.factors:
        factors = [supports.get(k, np.array(True)) for k in definition.factors]
        return np.broadcast_to(functools.reduce(np.logical_and, factors), y.spec.static_shape)
    is_ours = gradient is not None and not gradient.is_users and definition.effect is Effect.NONE
    if not (is_ours and gradient and (definition.elementwise or gradient.linear)):
        return None
    if (integers := integer_inputs(op, constants)) is None:
        return None
    # An element is zero if all that it depends on is, and the op makes zero of zeros there.
    zeros = [
        integers.get(k, np.zeros(x.spec.static_shape, x.dtype.numpy))
        for k, x in enumerate(op.inputs)
    ]
    (at_zero,) = evaluated(op, zeros)
    support = np.ravel(at_zero != 0) if at_zero is not None else None
    for position, x in enumerate(op.inputs):
        if position not in integers and support is not None:
            mask = np.broadcast_to(supports.get(position, True), x.spec.static_shape)
            column = from_pairs(np.flatnonzero(mask), np.array(0), (row_count(x.spec), 1))
            reached = rule(op, position, column, constants)
            support = None if reached is None else support | (np.diff(reached[0].indptr) > 0)
    return None if support is None else support.reshape(y.spec.static_shape)
