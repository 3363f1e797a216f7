"""Several sweeps side by side, along a new first axis.

One sweep multiplies each matrix by a vector, which goes at the speed of memory. A block of sweeps
multiplies it by a matrix. So build one sweep on a stand-in seed, and then build each op that
depends on it again, for a block. An op with no rule here is applied to the block row by row.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from autodiff.base.internals import internals
from autodiff.controlflow.while_loop import while_loop
from autodiff.gradients.sweep import Paths
from autodiff.graph.building import build_like, differentiating, open_function
from autodiff.graph.composites import Composite
from autodiff.graph.copying import Copier
from autodiff.graph.definitions import Definition
from autodiff.graph.op_types import Effect, OpType
from autodiff.graph.tensor import Function, Operation, Tensor
from autodiff.ops.arrays.indexing import GATHER, GATHER_ADD
from autodiff.ops.arrays.reordering import REVERSE
from autodiff.ops.arrays.slicing import SLICE, SLICE_ADD
from autodiff.ops.arrays.subscripts import SLICE_UPDATE, STRIDED_SLICE, STRIDED_SLICE_ADD, Cut
from autodiff.ops.base import broadcasting, identities, shaping
from autodiff.ops.base.broadcasting import broadcast_to
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.elementwise import ADD_N, cast
from autodiff.ops.base.joining import CONCAT, PACK, concat, stack
from autodiff.ops.base.shaping import reshape, shape, transpose
from autodiff.ops.base.sources import zeros, zeros_like
from autodiff.ops.linalg.products import MATMUL, matmul
from autodiff.ops.math.reductions import SUM, SUM_TO, reduce_sum
from autodiff.transforms.patterns import has_elements

_MOST_WRITTEN_OUT = 8
"""In the body of a loop, so many iterations are written out. That loop's gradient would keep a list
of lists for each tensor of an inner loop, which costs several times what a small sweep does."""
_MOST_ELEMENTS_WITHOUT_PRODUCTS = 1 << 14
"""In a larger block, elementwise work is slower than in single sweeps, which stay in the cache."""


def filled_by_rows(
    blank: list[Tensor], block: int, rows_from: Callable[[Tensor], list[Tensor]]
) -> list[Tensor]:
    """Matrices of one height, filled in a loop unless it is short. `rows_from(k)` gives `block`
    rows of each."""

    def step(k: Tensor, matrices: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        pairs = zip(matrices, rows_from(k), strict=True)
        return k + block, [SLICE_ADD(matrix, rows, stack([k, 0])) for matrix, rows in pairs]

    height, known = shape(blank[0])[0], blank[0].shape[0].value
    most = _MOST_WRITTEN_OUT if open_function(height.graph).is_in_loop else 1
    if known and known <= most * block:
        blocks = [rows_from(as_tensor(k)) for k in range(0, known, block)]
        return [concat(parts, 0) for parts in zip(*blocks, strict=True)]
    matrices: list[Tensor] = while_loop(lambda k, _: k < height, step, (0, blank), name="rows")[1]
    return matrices


def gains_from_batching(paths: Paths, count: int) -> bool:
    """Products always do. In a loop, so do small sweeps that are too many to write out."""
    ops = [op for group in paths.ops.values() for op in group]
    if not ops or not all(map(_is_plain, ops)):
        return False
    is_small = count * largest_size(ops) <= _MOST_ELEMENTS_WITHOUT_PRODUCTS
    is_in_loop = open_function(ops[0].graph).is_in_loop
    return (is_in_loop and is_small and count > _MOST_WRITTEN_OUT) or any(map(_holds_product, ops))


def largest_size(ops: Iterable[Operation]) -> int:
    return max((y.spec.least_size for op in ops for y in op.outputs), default=0)


def _is_plain(op: Operation) -> bool:
    are_arrays = all(has_elements(x.spec) for x in (*op.inputs, *op.outputs))
    return are_arrays and not op.definition.owns_functions


def _holds_product(op: Operation) -> bool:
    if not isinstance(op.definition, Composite) or op.definition.effect is not Effect.NONE:
        return op.definition is MATMUL
    expansion = op.definition.expansion([x.spec for x in op.inputs], op.attributes)
    return any(map(_holds_product, expansion.ops))


def traced_sweep(sweep: Callable[[Tensor], list[Tensor]], like: Tensor) -> Function | None:
    """One sweep as a function of its seed, or None if it cannot be built again for a block.

    It has the ops between the seed and the results. The others stay outside, for all blocks.
    """
    seed = zeros_like(like)
    body, moving = seed.op.body, {seed}
    function, first = Function(seed.graph, body.parent), len(body.ops)
    function.parameters, function.results = [seed], sweep(seed)
    needed = {y.op for y in function.results}
    for op in reversed(body.ops[first:]):
        if op in needed:
            needed.update(op.control_inputs, (x.op for x in op.inputs))
    for op in body.ops[first:]:
        if op in needed and not moving.isdisjoint(op.inputs):
            function.ops.append(op)
            moving.update(op.outputs)
    is_fit = all(_is_plain(op) and op.definition.effect is Effect.NONE for op in function.ops)
    return function if is_fit and seed.spec.is_static else None


def batched(sweep: Function, seeds: Tensor) -> list[Tensor]:
    """A block of each result, for a block of seeds."""
    blocks = _Batching(sweep, seeds)
    return [
        broadcast_to(y, [blocks.count, *y.spec.static_shape]) if blocks(y) is y else blocks(y)
        for y in sweep.results
    ]


class _Batching(Copier):
    """A tensor's twin is the block of its values."""

    def __init__(self, sweep: Function, seeds: Tensor) -> None:
        super().__init__(sweep, open_function(seeds.graph), {sweep.parameters[0]: seeds})
        self.count = seeds.spec.static_shape[0]

    def rule(self, op: Operation) -> list[Tensor]:
        inputs = [_Operand(self.twin(x), x in self.twins, x.spec.static_shape) for x in op.inputs]
        with differentiating(internals(op).forward_op or op, op.graph.get_name_scope()):
            pairs = zip(op.outputs, _apply(op, inputs, self.count), strict=True)
            return [reshape(block, [self.count, *y.spec.static_shape]) for y, block in pairs]


class _Operand(NamedTuple):
    tensor: Tensor
    is_block: bool
    sizes: tuple[int, ...]
    """Its shape in one sweep."""

    def of_rank(self, rank: int) -> Tensor:
        """The tensor, such that it broadcasts against blocks of tensors of this rank."""
        if not self.is_block:
            return self.tensor
        count = self.tensor.spec.static_shape[0]
        return reshape(self.tensor, [count, *[1] * (rank - len(self.sizes)), *self.sizes])


def _apply(op: Operation, inputs: Sequence[_Operand], count: int) -> list[Tensor]:
    rule = _elementwise if op.definition.elementwise else _RULES.get(op.definition)
    has_integers = any(x.tensor.dtype.is_integer for x in inputs if x.is_block)
    if rule is not None and not has_integers and not op.attributes.get("batch_dims"):
        return [rule(op, inputs)]

    def row(k: Tensor) -> list[Tensor]:
        given = [x.tensor[k] if x.is_block else x.tensor for x in inputs]
        outputs = build_like(op, given).outputs
        return [reshape(new, [1, y.spec.size]) for new, y in zip(outputs, op.outputs, strict=True)]

    return filled_by_rows([zeros([count, y.spec.size], y.dtype) for y in op.outputs], 1, row)


def _rank(op: Operation) -> int:
    return len(op.outputs[0].spec.static_shape)


def _elementwise(op: Operation, inputs: Sequence[_Operand]) -> Tensor:
    operands = [x.of_rank(_rank(op)) for x in inputs]
    if op.definition is ADD_N:
        return functools.reduce(operator.add, operands)
    return build_like(op, operands).outputs[0]


def _broadcast(op: Operation, inputs: Sequence[_Operand]) -> Tensor:
    x = inputs[0].of_rank(_rank(op))
    return broadcast_to(x, [x.spec.static_shape[0], *op.outputs[0].spec.static_shape])


def _summed_to(op: Operation, inputs: Sequence[_Operand]) -> Tensor:
    x, sizes = inputs[0], op.outputs[0].spec.static_shape
    kept = [1] * (len(x.sizes) - len(sizes)) + list(sizes)
    return reduce_sum(x.tensor, [k + 1 for k, size in enumerate(kept) if size == 1])


def _operands(inputs: Sequence[_Operand]) -> list[Tensor]:
    """For an op that moves elements: a block of each input, but for its indices and axes."""
    count = next(x.tensor.spec.static_shape[0] for x in inputs if x.is_block)
    return [
        x.tensor if x.tensor.dtype.is_integer else broadcast_to(x.tensor, [count, *x.sizes])
        for x in inputs
    ]


def _axes_in_block(axes: Tensor) -> Tensor:
    return axes + cast(axes >= 0, axes.dtype)


def _after_zero(indices: Tensor) -> Tensor:
    return concat([zeros([1], indices.dtype), indices], 0)


def _along_axes(op: Operation, inputs: Sequence[_Operand]) -> Tensor:
    *others, axes = _operands(inputs)
    return build_like(op, [*others, _axes_in_block(axes)]).outputs[0]


def _transposed(op: Operation, inputs: Sequence[_Operand]) -> Tensor:
    return transpose(inputs[0].tensor, _after_zero(_axes_in_block(inputs[1].tensor)))


def _subscripted(op: Operation, inputs: Sequence[_Operand]) -> Tensor:
    assert isinstance(op.definition, Definition)
    return op.definition(*_operands(inputs), key=(Cut(), *op.attributes["key"]))


def _sliced(op: Operation, inputs: Sequence[_Operand]) -> Tensor:
    x, begin, _ = _operands(inputs)
    sizes = as_tensor([-1, *op.outputs[0].spec.static_shape], begin.dtype)
    return SLICE(x, _after_zero(begin), sizes)


def _slice_added(op: Operation, inputs: Sequence[_Operand]) -> Tensor:
    total, part, begin = _operands(inputs)
    return SLICE_ADD(total, part, _after_zero(begin))


def _stacked(op: Operation, inputs: Sequence[_Operand]) -> Tensor:
    return stack(_operands(inputs), op.attributes["axis"] % _rank(op) + 1)


def _product(op: Operation, inputs: Sequence[_Operand]) -> Tensor:
    """Where the block's rows, or its single columns, can be stacked, one product takes them all."""
    (a, b), sizes = inputs, op.outputs[0].spec.static_shape
    flip_a, flip_b = op.attributes["transpose_a"], op.attributes["transpose_b"]
    if len(sizes) == 2 and a.is_block != b.is_block:
        count = (a if a.is_block else b).tensor.spec.static_shape[0]
        inner = a.sizes[0] if flip_a else a.sizes[1]
        if a.is_block and (sizes[0] == 1 or not flip_a):
            return matmul(reshape(a.tensor, [count * sizes[0], inner]), b.tensor, False, flip_b)
        if b.is_block and sizes[1] == 1:
            return matmul(reshape(b.tensor, [count, inner]), a.tensor, False, not flip_a)
    return matmul(a.of_rank(len(sizes)), b.of_rank(len(sizes)), flip_a, flip_b)


_RESHAPING = (shaping.RESHAPE, shaping.EXPAND_DIMS, shaping.SQUEEZE, identities.ENSURE_SHAPE)
_RULES: dict[OpType, Callable[[Operation, Sequence[_Operand]], Tensor]] = {
    **dict.fromkeys(_RESHAPING, lambda op, inputs: inputs[0].tensor),
    ADD_N: _elementwise,
    broadcasting.BROADCAST_TO: _broadcast,
    SUM_TO: _summed_to,
    **dict.fromkeys((SUM, CONCAT, GATHER, GATHER_ADD, REVERSE), _along_axes),
    shaping.TRANSPOSE: _transposed,
    MATMUL: _product,
    **dict.fromkeys((STRIDED_SLICE, STRIDED_SLICE_ADD, SLICE_UPDATE), _subscripted),
    SLICE: _sliced,
    SLICE_ADD: _slice_added,
    PACK: _stacked,
}
"""Each gives the block's elements in the right order, in any shape. No block is of integers."""
