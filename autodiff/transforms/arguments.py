"""The checks on the ys, xs and directions that all kinds of derivative share.

One is that no x is a mere view: a tensor that holds the elements of another, as a slice, a reshape
or a cast does.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from autodiff.base.dtypes import is_differentiable
from autodiff.base.internals import internals
from autodiff.base.origins import user_line
from autodiff.base.specs import Array, compatible
from autodiff.gradients.builder import UnconnectedGradients, check_in_reach, sources_of
from autodiff.gradients.sweep import Paths
from autodiff.graph import analysis
from autodiff.graph.building import CAPTURE, open_function
from autodiff.graph.composites import Composite
from autodiff.graph.defaults import get_default_graph
from autodiff.graph.definitions import Node, node_of
from autodiff.graph.primitives import Primitive
from autodiff.graph.tensor import Operation, Tensor, number_of
from autodiff.ops.arrays.padding import MIRROR_PAD
from autodiff.ops.arrays.reordering import PERMUTE
from autodiff.ops.arrays.selecting import DYNAMIC_PARTITION
from autodiff.ops.base.conversion import as_tensor, output_for, peek
from autodiff.ops.base.effects import REQUIRE, require
from autodiff.ops.base.elementwise import CAST
from autodiff.ops.base.identities import ENSURE_SHAPE, IDENTITY, STOP_GRADIENT, with_shape
from autodiff.ops.base.logic import equal
from autodiff.ops.base.shaping import rank, shape
from autodiff.ops.base.sources import PLACEHOLDER_WITH_DEFAULT
from autodiff.ops.outside.checks import CHECK_NUMERICS
from autodiff.ops.state.state import READ

_IN_PLACE = (CAPTURE, CAST, CHECK_NUMERICS, ENSURE_SHAPE, IDENTITY, READ, STOP_GRADIENT)
_REARRANGING = (DYNAMIC_PARTITION, MIRROR_PAD, PERMUTE, PLACEHOLDER_WITH_DEFAULT)
"""Views of their first input that do not declare `moves`, since no static value passes them."""
_MOST_NUMBERED = 2**22
"""Beyond this many elements, telling which of them a view holds would slow down building."""


def float_sources(xs: Any) -> list[Tensor]:
    """The tensor for each x. For a variable that is its handle, which stands for all its reads."""
    return [_checked(x, "x") for x in sources_of(xs)]


def float_result(y: Any) -> Tensor:
    return _checked(as_tensor(y), "y")


def _checked(tensor: Tensor, what: str) -> Tensor:
    check_in_reach([tensor], open_function(get_default_graph()))
    if not is_differentiable(tensor.dtype) or tensor.spec.depth:
        raise TypeError(
            f"A derivative needs a tensor of floats for {what}, not {tensor!r}.\n  at {user_line()}"
        )
    return tensor


def refuse_complex_hessians(xs: Sequence[Tensor]) -> None:
    """A gradient is seldom holomorphic, so its `jacobian` would be only half of the Hessian."""
    for x in xs:
        if x.dtype.is_complex:
            raise TypeError(
                f"No complex matrix holds all the second derivatives by {x!r}. Use tf.hvp, or "
                f"differentiate by its real and imaginary parts.\n  at {user_line()}"
            )


def refuse_offshoots(ys: Sequence[Tensor], xs: Sequence[Tensor], unconnected: Any) -> None:
    """Raise for an x, such as `x[:2]`, that is a view of elements which the ys read otherwise.

    No y is computed from it, so its derivative is zero. But the user most likely means the
    elements that it was taken from.
    """
    computed = [x for x in xs if x.op.inputs]
    if UnconnectedGradients(unconnected) is UnconnectedGradients.ZERO or not (ys and computed):
        return
    needed, paths = analysis.prune(map(node_of, ys)), Paths(computed, ys, ())
    for x in computed:
        # A y that is the gradient by x need not be computed from it, if the function is linear.
        if x.op in needed or x in paths or any(x in (internals(y).cotangent_of or ()) for y in ys):
            continue
        if (source := _shared_source(x, ys, xs)) is not None:
            raise ValueError(
                f"y is not computed from {x!r}, but both are from {source!r}. A slice, reshape or "
                "cast is a new tensor, by which the derivative is zero. Differentiate by "
                f"'{source.name}' and take your part of the result, or build y from '{x.name}'. "
                f'If you do mean zeros, pass unconnected_gradients="zero".\n  at {user_line()}'
            )


def directions(vs: Any, xs: Any, sources: Sequence[Tensor]) -> list[Tensor | None]:
    """One direction for each x, in its dtype and shape. None stands for zeros."""
    is_list = isinstance(vs, list | tuple)
    if not isinstance(xs, list | tuple):
        # For a bare x a list of numbers is the direction itself, but [v] is understood too.
        is_list = is_list and len(vs) == 1 and _fits(vs[0], sources[0])
    listed = list(vs) if is_list else [vs]
    if len(listed) != len(sources):
        raise ValueError(f"There are {len(listed)} vs for {len(sources)} xs.\n  at {user_line()}")
    return [None if v is None else _direction(v, x) for v, x in zip(listed, sources, strict=True)]


def _fits(v: Any, x: Tensor) -> bool:
    rank = as_tensor(v, x.dtype).spec.rank
    return rank is None or (rank > 0 if x.spec.rank is None else rank == x.spec.rank)


def _direction(value: Any, x: Tensor) -> Tensor:
    v = as_tensor(value, x.dtype)
    if v.dtype is not x.dtype:
        raise TypeError(f"vs has {v.dtype.name} for {x!r}. The dtypes must be equal.")
    if not compatible(v.spec.shape, x.spec.shape):
        raise ValueError(f"vs has the shape {v.shape} for {x!r}. The shapes must be equal.")
    v = with_shape(v, x.spec.shape)
    if x.spec.is_static:
        return v
    message = "each of vs must have the shape of its x"
    v = require(equal(rank(v), rank(x)), v, message)
    return require(equal(shape(v), shape(x)), v, message)


def _shared_source(x: Tensor, ys: Sequence[Tensor], xs: Collection[Tensor]) -> Tensor | None:
    """A tensor that x is a view of, if the ys may read the same elements other than by the xs."""
    ends = set(map(node_of, xs))

    def passes(node: Node) -> bool:
        return node not in ends and not analysis.op_of(node).definition.reads_only_shape

    sources = _sources(x)
    behind = analysis.upstream(ys, passes) if sources else set()
    readers = analysis.ops_as_built({analysis.op_of(node) for node in behind if passes(node)})
    views = analysis.ops_as_built({tensor.op for tensor in (x, *sources)})
    for source in sorted(sources, key=lambda tensor: -number_of(tensor.op)):
        if node_of(source) not in behind:
            continue
        if np.any(_taken(source, views, [x]) & _taken(source, readers, ys)):
            return source
    return None


def _sources(view: Tensor) -> set[Tensor]:
    """All that a tensor is a view of, directly or through other views."""
    found, pending = set[Tensor](), [view]
    while pending:
        new = set(_viewed(pending.pop())) - found
        found |= new
        pending += new
    return found


def _viewed(tensor: Tensor) -> Sequence[Tensor]:
    """The inputs of its op whose elements the tensor holds."""
    op, definition = tensor.op, tensor.op.definition
    if (whole := _passed_on(op)) is not None:
        return [whole]
    if isinstance(definition, Composite) and not definition.elementwise:
        expansion = definition.expansion([x.spec for x in op.inputs], op.attributes)
        result = expansion.results[tensor.value_index]
        inner = {result, *_sources(result)}
        return [x for x, own in zip(op.inputs, expansion.parameters, strict=True) if own in inner]
    if definition in _REARRANGING:
        return op.inputs[:1]
    moves = definition.moves if isinstance(definition, Primitive) else ()
    return op.inputs[moves] if isinstance(moves, slice) else [op.inputs[k] for k in moves]


def _passed_on(op: Operation) -> Tensor | None:
    """The input whose elements the op leaves in their places."""
    if op.definition is REQUIRE:
        return op.inputs[1]
    return op.inputs[0] if op.definition in _IN_PLACE or op.definition.passes_through else None


def _can_number(x: Tensor) -> bool:
    return x.spec.is_static and math.prod(x.spec.static_shape) <= _MOST_NUMBERED


def _taken(source: Tensor, ops: Sequence[Operation], results: Sequence[Tensor]) -> Array:
    """Which elements of the source the ops may compute with or give in the results.

    The elements are numbered, and the numbers go through the views in place of the values.
    """
    sizes = source.spec.static_shape if _can_number(source) else ()
    numbers = {source: np.arange(math.prod(sizes)).reshape(sizes)}
    taken = set(results)
    for op in ops:
        held = numbers.keys() & set(op.inputs)
        if held and _can_number(source) and (moved := _moved(op, numbers)):
            numbers |= moved
        else:
            taken |= held
    parts = [numbers[x] for x in taken if x in numbers]
    return np.isin(numbers[source], np.concatenate(parts, axis=None) if parts else [])


def _moved(op: Operation, numbers: dict[Tensor, Array]) -> dict[Tensor, Array]:
    """The numbers in the op's outputs, if those are views whose places are known already."""
    if (whole := _passed_on(op)) is not None and whole in numbers:
        return {op.outputs[0]: numbers[whole]}
    numbered = numbers.keys() & set(op.inputs)
    if any(set(_viewed(y)) != numbered or not _can_number(y) for y in op.outputs):
        return {}
    known = [numbers[x] if x in numbers else peek(x) for x in op.inputs]
    arrays = [array for array in known if array is not None and array.dtype.kind in "iub"]
    if len(arrays) < len(known):
        return {}
    moved = {y: array for y in op.outputs if (array := output_for(y, arrays)) is not None}
    return moved if len(moved) == len(op.outputs) else {}
