"""Sparsity rules: from the pattern of one input of an op, to its share of each output's.

Most ops need none of their own, since their declarations say enough: an elementwise op, and an op
whose gradient rule is `linear` or has a `footprint`. A rule returns None where it cannot tell, as
for indices that are not constants, and the op then counts as dense.

The rules also tell which elements of a tensor are zero whatever x is. The gradient of a slice or
of a masked sum is zero outside it, and so is each product with that. A Hessian's pattern would hold
entries for all those products if their zeros were not followed.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import numpy as np

from autodiff.base import dtypes
from autodiff.base.dtypes import is_differentiable
from autodiff.base.specs import Array, normal_axes
from autodiff.gradients.adjusting import apply_rule
from autodiff.gradients.cotangents import dense_sum
from autodiff.gradients.registry import RULES, Rule, rule_name
from autodiff.graph.building import build_like
from autodiff.graph.definitions import Definition
from autodiff.graph.op_types import Effect
from autodiff.graph.primitives import Primitive
from autodiff.graph.tensor import Graph, Operation, Tensor
from autodiff.ops.arrays import selecting
from autodiff.ops.base import effects, logic
from autodiff.ops.base.conversion import from_array
from autodiff.ops.base.sources import placeholder
from autodiff.ops.linalg import (
    attempts,
    bordered,
    decompositions,
    eigensystems,
    exponential,
    hermitian_functions,
    lu,
    orthogonal,
    principal,
    products,
    singular_functions,
    solving,
    spectra,
    tridiagonal,
)
from autodiff.ops.math import cumulative, running_logsumexp
from autodiff.ops.math.guarded import MASKED_PRODUCT
from autodiff.ops.signal import transforms as signal
from autodiff.ops.sparse.sparse_arithmetic import SPARSE_MATMUL
from autodiff.transforms.constants import Constants, evaluated
from autodiff.transforms.patterns import (
    Pattern,
    check_count,
    from_pairs,
    merged,
    numbered,
    row_count,
    taken,
)

_Shares = list[Pattern] | None
PatternRule = Callable[[Operation, int, Pattern, Constants], _Shares]
"""`(op, position of the input, its pattern, constants)`. Every shape is static."""

_RULES: dict[Definition, PatternRule] = {}


def pattern_of(*definitions: Definition) -> Callable[[PatternRule], PatternRule]:
    def register(rule: PatternRule) -> PatternRule:
        _RULES.update(dict.fromkeys(definitions, rule))
        return rule

    return register


def rule_for(op: Operation) -> PatternRule | None:
    definition, gradient = op.definition, RULES.get(rule_name(op))
    if definition in _RULES:
        return _RULES[definition]
    if definition.elementwise:
        return _scaled if definition.factors else broadcast
    if isinstance(definition, Primitive) and gradient is not None:
        return _linear if gradient.linear else _added if gradient.footprint else None
    return None


def broadcast(op: Operation, position: int, pattern: Pattern, _: Constants) -> list[Pattern]:
    x, (y,) = op.inputs[position], op.outputs
    if x.spec.shape == y.spec.shape:
        return [pattern]
    return [taken(pattern, np.broadcast_to(numbered(x), y.spec.static_shape))]


def _broadcast_where(op: Operation, position: int, pattern: Pattern, keep: Array) -> list[Pattern]:
    rows = np.where(keep, numbered(op.inputs[position]), -1)
    return [taken(pattern, np.broadcast_to(rows, op.outputs[0].spec.static_shape))]


def _scaled(op: Operation, position: int, pattern: Pattern, constants: Constants) -> list[Pattern]:
    others = [constants.support(op.inputs[k]) for k in op.definition.factors if k != position]
    if not (known := [support for support in others if support is not None]):
        return broadcast(op, position, pattern, constants)
    return _broadcast_where(op, position, pattern, functools.reduce(np.logical_and, known))


@pattern_of(logic.SELECT_V2)
def _selected(op: Operation, position: int, pattern: Pattern, constants: Constants) -> _Shares:
    condition = constants.get(op.inputs[0])
    if condition is None:
        return broadcast(op, position, pattern, constants)
    return _broadcast_where(op, position, pattern, condition == (position == 1))


@pattern_of(MASKED_PRODUCT)
def _of_product(op: Operation, position: int, pattern: Pattern, _: Constants) -> list[Pattern]:
    """The factors are behind the product, which knows their zeros."""
    return [pattern] if position == 0 else _broadcast_where(op, position, pattern, np.array(False))


@pattern_of(effects.REQUIRE)
def _unchanged(op: Operation, position: int, pattern: Pattern, _: Constants) -> list[Pattern]:
    return [pattern]


def _linear(op: Operation, position: int, pattern: Pattern, constants: Constants) -> _Shares:
    return _moved(op, position, pattern, constants) or _added(op, position, pattern, constants)


def _places(send: Callable[[Array], list[Array | None]], numbers: Array) -> list[Array] | None:
    """Where a linear map takes each element of its results from, if none is a sum of several.

    Ones count the sources of each element, and then the sources' numbers name them. -1 is none.
    """
    zeros, counts = (send(np.full(numbers.shape, value)) for value in (0.0, 1.0))
    reached = []
    for zero, count in zip(zeros, counts, strict=True):
        # A border may be filled with some number of its own.
        if zero is None or count is None or (count[zero == 0] > 1).any():
            return None
        reached.append((zero == 0) & (count == 1))
    pairs = zip(reached, send(np.asarray(numbers, float)), strict=True)
    return [np.where(is_reached, np.asarray(found), -1).astype(int) for is_reached, found in pairs]


def integer_inputs(op: Operation, constants: Constants) -> dict[int, Array] | None:
    known = {k: constants.get(x) for k, x in enumerate(op.inputs) if not is_differentiable(x.dtype)}
    found = {k: value for k, value in known.items() if value is not None}
    return found if len(found) == len(known) else None


@pattern_of(selecting.DYNAMIC_PARTITION)
def _moved(op: Operation, position: int, pattern: Pattern, constants: Constants) -> _Shares:
    """For an op that only copies elements: run it on their numbers."""
    if (integers := integer_inputs(op, constants)) is None:
        return None
    others = [integers.get(k, np.zeros(x.spec.static_shape)) for k, x in enumerate(op.inputs)]

    def send(array: Array) -> list[Array | None]:
        return evaluated(op, [*others[:position], array, *others[position + 1 :]])

    places = _places(send, numbered(op.inputs[position]))
    return places and [taken(pattern, rows) for rows in places]


def _added(op: Operation, position: int, pattern: Pattern, constants: Constants) -> _Shares:
    """For an op that sends each element to one place: run its gradient on the places' numbers."""
    rule, (y,) = RULES[rule_name(op)], op.outputs
    if rule is None or (integers := integer_inputs(op, constants)) is None:
        return None
    with Graph().as_default():
        inputs = [
            from_array(np.array(integers[k]))
            if k in integers
            else placeholder(dtypes.float64, x.shape)
            for k, x in enumerate(op.inputs)
        ]
        twin, grad = build_like(op, inputs), placeholder(dtypes.float64, y.shape)
        wanted = [k == position for k in range(len(inputs))]
        linear = Rule(rule.footprint or rule.function)
        share = apply_rule(linear, twin, [grad], None, wanted)[position]
        back = dense_sum(inputs[position], [share] if share else [])

    def send(array: Array) -> list[Array | None]:
        given = Constants()
        given.assume(grad, array)
        return [given.peek(back)]

    places = _places(send, numbered(y))
    return places and [merged(pattern, places[0], row_count(y.spec))]


@pattern_of(cumulative.CUMSUM, cumulative.CUMPROD, cumulative.LINEAR_RECURRENCE)
@pattern_of(running_logsumexp.CUMULATIVE_LOGSUMEXP, running_logsumexp.RUNNING_LOG_ODDS)
def _running(op: Operation, position: int, pattern: Pattern, constants: Constants) -> _Shares:
    """Each element depends on those before it in its lane."""
    (y,), axes = op.outputs, constants.get(op.inputs[-1])
    if axes is None or not row_count(y.spec):
        return None
    numbers = numbered(y)
    moving = sorted(normal_axes(np.ravel(axes).tolist(), numbers.ndim))
    length = int(np.prod([numbers.shape[axis] for axis in moving]))
    lanes = np.moveaxis(numbers, moving, range(len(moving))).reshape(length, -1)
    lanes = lanes[::-1] if op.attributes["reverse"] else lanes
    check_count(length * numbers.size // 2)
    later, earlier = np.tril_indices(length, -1 if op.attributes.get("exclusive") else 0)
    return [from_pairs(lanes[later], lanes[earlier], (numbers.size, numbers.size)) @ pattern]


@pattern_of(products.MATMUL)
def _product(op: Operation, position: int, pattern: Pattern, constants: Constants) -> list[Pattern]:
    """Written for the left factor. For the right one, transpose the whole product."""
    flips = op.attributes["transpose_a"], op.attributes["transpose_b"]
    result = numbered(op.outputs[0])
    result = result.mT if position else result

    def oriented(array: Array, position_of_array: int) -> Array:
        array = array.mT if flips[position_of_array] != bool(position) else array
        return np.broadcast_to(array, (*result.shape[:-2], *array.shape[-2:]))

    left = oriented(numbered(op.inputs[position]), position)
    if (keep := constants.support(op.inputs[1 - position])) is None:
        # Joining each row first spares the pairs of every element with every other.
        rows = np.arange(np.prod(left.shape[:-1], dtype=int)).reshape(*left.shape[:-1], 1)
        joined = from_pairs(rows, left, (rows.size, pattern.shape[0])) @ pattern
        source = np.empty(result.size, int)
        source[result] = rows
        return [taken(joined, source)]
    *batch, inner, column = np.nonzero(oriented(keep, 1 - position))
    check_count(inner.size * result.shape[-2])
    pairs = result.mT[(*batch, column)], left.mT[(*batch, inner)]
    return [from_pairs(*pairs, (result.size, pattern.shape[0])) @ pattern]


@pattern_of(
    exponential.MATRIX_EXPONENTIAL,
    exponential.EXPONENTIAL_SLOPE,
    solving.MATRIX_INVERSE,
    attempts.INVERSE_OR_NAN,
    attempts.CHOLESKY_OR_NAN,
    solving.RIDGE_SOLVE,
    lu.LU,
    decompositions.CHOLESKY,
    spectra.HERMITIAN_FACTORS,
    orthogonal.QR_FACTORS,
    eigensystems.GENERAL_FACTORS,
    principal.MATRIX_SQUARE_ROOT,
    principal.MATRIX_LOGARITHM,
    spectra.SINGULAR_FACTORS,
    decompositions.MATRIX_DETERMINANT,
    decompositions.LOG_MATRIX_DETERMINANT,
    decompositions.COFACTORS,
    decompositions.COFACTOR_SLOPES,
)
def _per_matrix(op: Operation, position: int, pattern: Pattern, _: Constants) -> _Shares:
    """Each matrix of a batch goes into all of its own results, and into no others."""
    shapes = [x.spec.static_shape for x in op.inputs]
    batch, own = np.broadcast_shapes(*(shape[:-2] for shape in shapes)), shapes[position]
    if len(own) < 2 or any(y.spec.static_shape[: len(batch)] != batch for y in op.outputs):
        return None
    matrices = np.arange(math.prod(own[:-2])).reshape(own[:-2])
    joined = merged(pattern, np.repeat(matrices, own[-2] * own[-1]), matrices.size)
    sizes = (math.prod(y.spec.static_shape[len(batch) :]) for y in op.outputs)
    return [taken(joined, np.repeat(np.broadcast_to(matrices, batch), size)) for size in sizes]


@pattern_of(
    bordered.BORDERED,
    bordered.HERMITIAN_BORDERED,
    hermitian_functions.MATRIX_FUNCTION,
    singular_functions.LYAPUNOV,
    singular_functions.POLAR_FACTOR,
    singular_functions.PROJECTOR,
    singular_functions.PROJECTOR_SLOPE,
    singular_functions.PSEUDOINVERSE,
)
def _in_one_batch(op: Operation, position: int, pattern: Pattern, _: Constants) -> _Shares:
    """The same, where all inputs have the batch of the first. These composites depend on their
    matrix in ways that their expansions do not show."""
    batch = op.inputs[0].spec.static_shape[:-2]

    def owners(x: Tensor) -> Array:
        return np.repeat(np.arange(math.prod(batch)), math.prod(x.spec.static_shape[len(batch) :]))

    joined = merged(pattern, owners(op.inputs[position]), math.prod(batch))
    return [taken(joined, owners(y)) for y in op.outputs]


@pattern_of(
    solving.MATRIX_SOLVE,
    solving.MATRIX_TRIANGULAR_SOLVE,
    attempts.SOLVE_OR_NAN,
    tridiagonal.TRIDIAGONAL_SOLVE,
)
def _solved(op: Operation, position: int, pattern: Pattern, constants: Constants) -> _Shares:
    """Each column of the right side has a solution of its own."""
    if position < len(op.inputs) - 1:
        return _per_matrix(op, position, pattern, constants)
    *batch, _, width = shape = op.inputs[-1].spec.static_shape
    columns = np.arange(math.prod(batch) * width).reshape(*batch, 1, width)
    joined = merged(pattern, np.broadcast_to(columns, shape), columns.size)
    return [taken(joined, np.broadcast_to(columns, op.outputs[0].spec.static_shape))]


@pattern_of(signal.FOURIER, signal.FOURIER_OF_REAL, signal.FOURIER_TO_REAL, signal.COSINE)
def _per_line(op: Operation, position: int, pattern: Pattern, _: Constants) -> _Shares:
    """Each line along the transformed axes goes into all of its own results."""
    shape, axes = op.inputs[0].spec.static_shape, op.attributes.get("axes", (-1,))
    kept = [1 if axis - len(shape) in axes else size for axis, size in enumerate(shape)]
    lines = np.arange(math.prod(kept)).reshape(kept)
    joined = merged(pattern, np.broadcast_to(lines, shape), lines.size)
    return [taken(joined, np.broadcast_to(lines, op.outputs[0].spec.static_shape))]


@pattern_of(SPARSE_MATMUL)
def _sparse_product(
    op: Operation, position: int, pattern: Pattern, constants: Constants
) -> _Shares:
    if (indices := constants.get(op.inputs[0])) is None:
        return None
    result, dense = numbered(op.outputs[0]), numbered(op.inputs[3])
    rows, inner = indices.T[::-1] if op.attributes["adjoint_a"] else indices.T
    if position == 1:
        sources = np.arange(len(rows))[:, None]
    else:
        keep = constants.support(op.inputs[1])
        rows, inner = (rows, inner) if keep is None else (rows[keep], inner[keep])
        sources = (dense.T if op.attributes["adjoint_b"] else dense)[inner]
    return [from_pairs(result[rows], sources, (result.size, pattern.shape[0])) @ pattern]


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
    if definition is logic.SELECT_V2 and constants.peek(op.inputs[0]) is None:
        either = supports.get(1, np.array(True)) | supports.get(2, np.array(True))
        return np.broadcast_to(either, y.spec.static_shape)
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
