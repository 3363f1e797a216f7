"""Several sweeps side by side, along a new first axis.

One sweep multiplies each matrix by a vector, which goes at the speed of memory. A block of sweeps
multiplies it by a matrix. So build one sweep on a stand-in seed, and then build each op that
depends on it again, for a block (`batching.py`).
"""

from __future__ import annotations

from collections.abc import Callable, Iterable

from autodiff.controlflow.while_loop import while_loop
from autodiff.gradients.sweep import Paths
from autodiff.graph.building import open_function
from autodiff.graph.composites import Composite
from autodiff.graph.op_types import Effect
from autodiff.graph.tensor import Function, Operation, Tensor
from autodiff.ops.arrays.slicing import SLICE_ADD
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.joining import concat, stack
from autodiff.ops.base.shaping import shape
from autodiff.ops.base.sources import zeros_like
from autodiff.ops.linalg.products import MATMUL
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
    return (is_in_loop and is_small and count > _MOST_WRITTEN_OUT) or any(map(holds_product, ops))


def largest_size(ops: Iterable[Operation]) -> int:
    return max((y.spec.least_size for op in ops for y in op.outputs), default=0)


def _is_plain(op: Operation) -> bool:
    are_arrays = all(has_elements(x.spec) for x in (*op.inputs, *op.outputs))
    return are_arrays and not op.definition.owns_functions


def holds_product(op: Operation) -> bool:
    if not isinstance(op.definition, Composite) or op.definition.effect is not Effect.NONE:
        return op.definition is MATMUL
    expansion = op.definition.expansion([x.spec for x in op.inputs], op.attributes)
    return any(map(holds_product, expansion.ops))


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
