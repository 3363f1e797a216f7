"""Rules for arithmetic, choices and shapes. The builder undoes an elementwise op's broadcast."""

from __future__ import annotations

from autodiff.base.specs import Array
from autodiff.gradients.cotangents import Cotangent
from autodiff.gradients.flat_paths import zero_slope
from autodiff.gradients.masks import selection
from autodiff.gradients.registry import Grads, Slope, also_named, gradient_of, not_differentiable
from autodiff.gradients.widening import in_float32
from autodiff.graph.building import CAPTURE
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.arrays.indexing import IndexedSlices, add_rows, gather
from autodiff.ops.arrays.selecting import boolean_mask
from autodiff.ops.arrays.slicing import slice
from autodiff.ops.base import elementwise as ops
from autodiff.ops.base import logic, shaping, sources
from autodiff.ops.base.broadcasting import ALIGN_LEADING, BROADCAST_TO
from autodiff.ops.base.conversion import as_tensor, get_static_value
from autodiff.ops.base.effects import NO_OP, REQUIRE
from autodiff.ops.base.elementwise import cast
from autodiff.ops.base.identities import ENSURE_SHAPE, IDENTITY, STOP_GRADIENT
from autodiff.ops.base.joining import CONCAT, TILE, stack
from autodiff.ops.base.logic import equal, where_v2
from autodiff.ops.base.problems import SOLVERS, WITH_RULE
from autodiff.ops.base.shaping import rank, reshape, shape, size, transpose
from autodiff.ops.lists.lists import HISTORY_READ
from autodiff.ops.math.guarded import SCALED_QUOTIENT, log_power_term, power_term
from autodiff.ops.math.reductions import SUM_TO, reduce_sum


@gradient_of(ops.ADD, slope=Slope.CONSTANT, adjoint=True)
def AddGrad(op: Operation, grad: Tensor) -> Grads:
    return grad, grad


also_named(ops.ADD, "Add")


@gradient_of(ops.ADD_N, linear=True)
def AddNGrad(op: Operation, grad: Tensor) -> Grads:
    return [grad] * len(op.inputs)


@gradient_of(ops.SUB, slope=Slope.CONSTANT, adjoint=True)
def SubGrad(op: Operation, grad: Tensor) -> Grads:
    return grad, -grad


def _slope_of_product(x: Array | None, y: Array | None) -> Slope:
    return Slope.SMOOTH if x is None and y is None else Slope.CONSTANT


@gradient_of(ops.MUL, slope=_slope_of_product)
def MulGrad(op: Operation, grad: Tensor) -> Grads:
    x, y = op.inputs
    return grad * y, grad * x


def _slope_of_quotient(x: Array | None, y: Array | None) -> Slope:
    return Slope.CONSTANT if y is not None and y.all() else Slope.SINGULAR


@gradient_of(ops.REAL_DIV, slope=_slope_of_quotient)
@in_float32
def RealDivGrad(op: Operation, grad: Tensor) -> Grads:
    y = op.inputs[1]
    return grad / y, -SCALED_QUOTIENT(grad, op.outputs[0], y)


@gradient_of(ops.NEG, slope=Slope.CONSTANT, adjoint=True)
def NegGrad(op: Operation, grad: Tensor) -> Grads:
    return -grad


@gradient_of(ops.SQUARE, slope=Slope.SMOOTH)
def SquareGrad(op: Operation, grad: Tensor) -> Grads:
    return grad * (2 * op.inputs[0])


@gradient_of(ops.ABS, slope=Slope.SMOOTH)
def AbsGrad(op: Operation, grad: Tensor) -> Grads:
    return grad * ops.sign(op.inputs[0])


@gradient_of(ops.SIGN, slope=Slope.CONSTANT)
def SignGrad(op: Operation, grad: Tensor) -> Grads:
    return zero_slope(op.inputs[0], op.inputs[0])


def _slope_of_power(base: Array | None, exponent: Array | None) -> Slope:
    is_polynomial = exponent is not None and (exponent == abs(exponent) // 1).all()
    return Slope.SMOOTH if is_polynomial else Slope.SINGULAR


@gradient_of(ops.POW, slope=_slope_of_power)
@in_float32
def PowGrad(op: Operation, grad: Tensor) -> Grads:
    x, y = op.inputs
    return power_term(grad, y, x, y - 1), log_power_term(grad, 1, x, y, 1)


def _to_winner(grad: Tensor, x_leads: Tensor, y_leads: Tensor) -> Grads:
    """A tie goes to x. Only a side that clearly lost is masked: at a tie both are in play."""
    return (
        Cotangent(where_v2(y_leads, 0, grad), selection(~y_leads)),
        Cotangent(where_v2(y_leads, grad, 0), selection(~x_leads)),
    )


@gradient_of(ops.MAXIMUM, slope=Slope.CONSTANT, leaves_out=(0, 1))
def MaximumGrad(op: Operation, grad: Tensor) -> Grads:
    x, y = op.inputs
    return _to_winner(grad, x > y, y > x)


@gradient_of(ops.MINIMUM, slope=Slope.CONSTANT, leaves_out=(0, 1))
def MinimumGrad(op: Operation, grad: Tensor) -> Grads:
    x, y = op.inputs
    return _to_winner(grad, x < y, y < x)


@gradient_of(ops.CAST, slope=Slope.CONSTANT, adjoint=True)
def CastGrad(op: Operation, grad: Tensor) -> Grads:
    return cast(grad, op.inputs[0].dtype)


not_differentiable(
    logic.LESS, logic.LESS_EQUAL, logic.GREATER, logic.GREATER_EQUAL, logic.EQUAL, logic.NOT_EQUAL
)
not_differentiable(logic.AND, logic.OR, logic.XOR, logic.NOT, logic.WHERE)
not_differentiable(logic.IS_NAN, logic.IS_INF, logic.IS_FINITE)


@gradient_of(logic.SELECT_V2, slope=Slope.CONSTANT, adjoint=True, leaves_out=(1, 2))
def SelectGrad(op: Operation, grad: Tensor) -> Grads:
    condition = op.inputs[0]
    return (
        None,
        Cotangent(where_v2(condition, grad, 0), selection(condition)),
        Cotangent(where_v2(condition, 0, grad), selection(~condition)),
    )


not_differentiable(NO_OP)


@gradient_of(REQUIRE, linear=True)
def RequireGrad(op: Operation, grad: Tensor) -> Grads:
    return None, grad


not_differentiable(STOP_GRADIENT)


@gradient_of(*SOLVERS, takes_wanted=True, adjoint=True)
@gradient_of(WITH_RULE, takes_wanted=True, is_users=True)
def SolverGrad(op: Operation, *grads: Tensor, wanted: list[bool]) -> Grads:
    """The derivative of the solution, and not of the iteration that found it."""
    return list(op.attributes["problem"].pull_back(op, grads, wanted))


def _if_history(op: Operation) -> tuple[int, ...]:
    """A branch or an inner loop may use a stacked value in only some iterations."""
    return (0,) if op.definition is CAPTURE and op.inputs[0].op.definition is HISTORY_READ else ()


@gradient_of(IDENTITY, CAPTURE, transparent=True, linear=True, leaves_out=_if_history)
def IdentityGrad(op: Operation, grad: Tensor) -> Grads:
    return grad


@gradient_of(ENSURE_SHAPE, transparent=True, linear=True)
def EnsureShapeGrad(op: Operation, grad: Tensor) -> Grads:
    return grad


@gradient_of(sources.PLACEHOLDER_WITH_DEFAULT, linear=True)
def PlaceholderWithDefaultGrad(op: Operation, grad: Tensor) -> Grads:
    return grad


@gradient_of(sources.FILL, linear=True)
def FillGrad(op: Operation, grad: Tensor) -> Grads:
    return None, reduce_sum(grad)


@gradient_of(sources.RANGE)
def RangeGrad(op: Operation, grad: Tensor) -> Grads:
    steps = cast(sources.range(size(grad)), grad.dtype)
    return reduce_sum(grad), sources.zeros([], grad.dtype), reduce_sum(grad * steps)


not_differentiable(shaping.SHAPE, shaping.SIZE, shaping.RANK)


@gradient_of(shaping.RESHAPE, shaping.EXPAND_DIMS, shaping.SQUEEZE, ALIGN_LEADING, linear=True)
def ReshapeGrad(op: Operation, grad: Tensor) -> Grads:
    return reshape(grad, shape(op.inputs[0])), *[None] * (len(op.inputs) - 1)


@gradient_of(BROADCAST_TO, linear=True)
def BroadcastToGrad(op: Operation, grad: Tensor) -> Grads:
    return SUM_TO(grad, shape(op.inputs[0])), None


not_differentiable(shaping.REVERSED_AXES)


@gradient_of(shaping.TRANSPOSE, linear=True)
def TransposeGrad(op: Operation, grad: Tensor) -> Grads:
    order = op.inputs[1]
    count = size(order, out_type=order.dtype)
    places = sources.range(count)
    # The inverse permutation has k at place order[k].
    inverse = add_rows(sources.zeros_like(places), places, order % count)
    return transpose(grad, inverse), None


def rows_of_parts(op: Operation, rows: IndexedSlices) -> list[IndexedSlices | None]:
    """Along the first axis each part gets some of the rows, and along another a piece of each."""
    *parts, axis = op.inputs
    axis_count = op.outputs[0].spec.rank
    if axis.spec.integers is None or axis_count is None or rows.indices.spec.rank != 1:
        return [None] * len(op.inputs)
    along = int(get_static_value(axis)) % axis_count
    start, found = as_tensor(0, rows.indices.dtype), []
    for part in parts:
        end = start + shape(part, out_type=start.dtype)[along]
        if along == 0:
            is_own = (start <= rows.indices) & (rows.indices < end)
            values, indices = (boolean_mask(x, is_own) for x in (rows.values, rows.indices - start))
        else:
            indices = rows.indices
            values = gather(rows.values, sources.range(start, end), axis=along)
        found.append(IndexedSlices(values, indices, shape(part)))
        start = end
    return [*found, None]


@gradient_of(CONCAT, linear=True, of_rows=rows_of_parts)
def ConcatGrad(op: Operation, grad: Tensor) -> Grads:
    *parts, axis = op.inputs
    axis_count = rank(parts[0])
    along_axis = cast(equal(sources.range(axis_count), cast(axis, "int32") % axis_count), "int32")
    begin, blocks = sources.zeros_like(along_axis), []
    for part in parts:
        blocks.append(slice(grad, begin, shape(part)))
        begin += shape(part) * along_axis
    return *blocks, None


@gradient_of(TILE, linear=True)
def TileGrad(op: Operation, grad: Tensor) -> Grads:
    """Each element went to every copy, so sum over the copies.

    An axis of size n tiled m times is split into two of sizes (m, n). The first counts the copies.
    """
    x, multiples = op.inputs
    pairs = stack([multiples, shape(x, out_type=multiples.dtype)], axis=1)
    copies = reshape(grad, reshape(pairs, [-1]))
    return reduce_sum(copies, sources.range(0, size(pairs), 2)), None
