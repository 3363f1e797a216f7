"""`vmap` and `vectorized_map`: a function of one element, applied to many.

The function is traced once, as the body of a `Map`. Where all elements surely take the same steps,
it is then batched, and the `Map` is never built. Any other function runs whole for each element, so
a branch or an iteration that an element does not take has no part in its value or its gradient.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from numbers import Integral
from typing import Any

from autodiff.base import dtypes, nest
from autodiff.base.internals import internals
from autodiff.base.origins import user_line
from autodiff.controlflow.functional import common_length
from autodiff.controlflow.mapping import completed, is_pure, traced_element
from autodiff.gradients.registry import has_users_rule
from autodiff.graph import analysis
from autodiff.graph.batches import Unbatchable
from autodiff.graph.building import call_traced, discard
from autodiff.graph.functions import every_op
from autodiff.graph.op_types import Effect
from autodiff.graph.scopes import control_dependencies, name_scope
from autodiff.graph.tensor import Function, Operation, Tensor
from autodiff.ops.arrays.slicing import unstack
from autodiff.ops.base import sources
from autodiff.ops.base.broadcasting import broadcast_to
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.effects import group, require
from autodiff.ops.base.elementwise import maximum
from autodiff.ops.base.identities import IDENTITY, with_shape
from autodiff.ops.base.joining import concat
from autodiff.ops.base.logic import equal, where_v2
from autodiff.ops.base.shaping import reshape, shape, transpose
from autodiff.ops.math.reductions import reduce_max
from autodiff.ops.sparse.sparse_tensor import SparseTensor
from autodiff.transforms.batching import batched, op_without_rule, passes_values
from autodiff.transforms.sweeps import holds_product

__all__ = ["vectorized_map", "vmap"]

Axes = Any
"""An integer or None, or a nest of them that is the top of another nest."""


@public
def vectorized_map(
    fn: Callable[[Any], Any], elems: Any, fallback_to_while_loop: bool = True, warn: bool = True
) -> Any:
    """Return `fn` of each row of `elems`, stacked. A tensor with one row gives it to every call.

    An op that cannot take all rows at once runs for each in turn, or with
    `fallback_to_while_loop=False` is an error. `warn` changes nothing.

    >>> tf.vectorized_map(lambda row: row[0] * row, tf.constant([[1, 2], [3, 4]])).eval().tolist()
    [[1, 2], [9, 12]]
    """
    if not callable(fn):
        raise TypeError(f"fn must be a function, not {fn!r}.\n  at {user_line()}")
    with name_scope(None, "vectorized_map"):
        tensors = _stretched([_with_rows(as_tensor(x), 0) for x in nest.flatten(elems)])
        return _over_rows(
            lambda rows: fn(nest.pack_sequence_as(elems, rows)),
            tensors,
            needs_rules=not fallback_to_while_loop,
        )


def vmap(f: Callable[..., Any], in_axes: Axes = 0, out_axes: Axes = 0) -> Callable[..., Any]:
    """Return a function that maps `f` over an axis of its arguments, and stacks the results.

    `in_axes` is that axis, or None for an argument that every call gets whole, or a tuple of those
    with an entry for each argument. `out_axes` is where the new axis goes in the results.

    >>> scaled = tf.vmap(lambda row, factor: factor * tf.reduce_sum(row), in_axes=(1, None))
    >>> scaled(tf.constant([[1, 2], [3, 4]]), 10).eval().tolist()
    [40, 60]
    """
    if not callable(f):
        raise TypeError(f"vmap takes a function, not {f!r}.\n  at {user_line()}")
    for what, axes in [("in_axes", in_axes), ("out_axes", out_axes)]:
        for axis in nest.flatten(axes):
            if axis is not None and (isinstance(axis, bool) or not isinstance(axis, Integral)):
                raise TypeError(
                    f"{what} must hold integers or None, not {axis!r}.\n  at {user_line()}"
                )

    @public
    @functools.wraps(f)
    def mapping(*args: Any, **kwargs: Any) -> Any:
        leaves = nest.flatten((args, kwargs))
        axes = _axis_of_each(in_axes, args, "in_axes") + _axis_of_each(0, kwargs, "in_axes")
        places = [k for k, axis in enumerate(axes) if axis is not None and leaves[k] is not None]

        def call(rows: Sequence[Tensor]) -> Any:
            given = dict(enumerate(leaves)) | dict(zip(places, rows, strict=True))
            positional, named = nest.pack_sequence_as((args, kwargs), list(given.values()))
            return f(*positional, **named)

        with name_scope(None, "vmap"):
            tensors = [_with_rows(as_tensor(leaves[k]), axes[k]) for k in places]
            return _over_rows(call, tensors, out_axes)

    return mapping


def _axis_of_each(axes: Axes, structure: Any, what: str) -> list[int | None]:
    """One axis for each leaf of the structure."""
    if not nest.is_nested(axes):
        return [axes] * len(nest.flatten(structure))
    if not nest.is_nested(structure) or list(nest.keys(axes)) != list(nest.keys(structure)):
        raise ValueError(f"{what} has {axes!r} for {structure!r}.\n  at {user_line()}")
    groups = (_axis_of_each(axes[key], structure[key], what) for key in nest.keys(structure))
    return [axis for group in groups for axis in group]


def _moved(x: Tensor, source: int, target: int) -> Tensor:
    rank = x.spec.rank
    if rank is None and source == target == 0:
        return x
    if rank is None or not all(-rank <= axis < rank for axis in (source, target)):
        problem = "has no known rank, so it cannot take" if rank is None else "has no"
        raise ValueError(
            f"{x!r} {problem} axis {source or target} to map over.\n  at {user_line()}"
        )
    order = list(range(rank))
    order.insert(target % rank, order.pop(source))
    return x if order == sorted(order) else transpose(x, order)


def _with_rows(x: Tensor, axis: Any) -> Tensor:
    return _moved(x, axis, 0)


def _stretched(tensors: list[Tensor]) -> list[Tensor]:
    """As in TensorFlow, a first axis of size 1 broadcasts."""
    known = {x.shape[0].value for x in tensors}
    if len(tensors) < 2 or not known & {1, None}:
        return tensors
    lengths = [shape(x)[0] for x in tensors]
    longest = functools.reduce(maximum, [where_v2(equal(n, 1), -1, n) for n in lengths])
    count = where_v2(longest < 0, 1, longest)
    size = next(iter(known - {1, None}), None)
    return [
        with_shape(broadcast_to(x, concat([[count], shape(x)[1:]], 0)), _with_first(size, x))
        if x.shape[0].value in (1, None)
        else x
        for x in tensors
    ]


def _with_first(size: int | None, x: Tensor) -> Any:
    return x.spec.shape and (size, *x.spec.shape[1:])


def _over_rows(
    call: Callable[[list[Tensor]], Any],
    tensors: list[Tensor],
    out_axes: Axes = 0,
    *,
    needs_rules: bool = False,
) -> Any:
    if not tensors:
        raise ValueError(f"There is no tensor to map over.\n  at {user_line()}")
    count, returned, rows = common_length(tensors, "the mapped tensors"), [], list[Tensor]()

    def element(index: Tensor) -> list[Tensor]:
        rows.extend(x[index] for x in tensors)
        value, controls = call_traced(index.graph, call, rows)
        returned.append(value)
        with control_dependencies(controls):
            return [IDENTITY(part) for y in nest.flatten(value) for part in _parts(y)]

    body = traced_element(count, element)
    if needs_rules and (op := op_without_rule(body, rows)):
        raise ValueError(
            f"{op.type} '{op.name}' can only take the rows one by one. Allow that with "
            f"fallback_to_while_loop=True.\n  at {user_line()}"
        )
    leaves, axes = nest.flatten(returned[0]), _axis_of_each(out_axes, returned[0], "out_axes")
    own_axes = (axis for axis, y in zip(axes, leaves, strict=True) for _ in range(_part_count(y)))
    alike = [y for y, axis in zip(body.results, own_axes, strict=True) if axis is None]
    _check_unmapped(body, alike)
    blocks = iter(_batched_or_mapped(body, dict(zip(rows, tensors, strict=True)), count, alike))
    results = [_assembled(y, blocks, axis) for y, axis in zip(leaves, axes, strict=True)]
    return nest.pack_sequence_as(returned[0], results)


def _parts(result: Any) -> list[Tensor]:
    """The tensors that are stacked for one of the function's results."""
    if isinstance(result, Operation):
        with control_dependencies([result]):
            return [IDENTITY(as_tensor(True))]
    if isinstance(result, SparseTensor):
        return nest.components(result)
    return [] if result is None else [as_tensor(result)]


def _part_count(result: Any) -> int:
    return (
        len(nest.components(result))
        if isinstance(result, SparseTensor)
        else int(result is not None)
    )


def _assembled(result: Any, blocks: Iterator[Tensor], axis: int | None) -> Any:
    """The mapped form of a result, from the next few of the stacked parts."""
    parts = list(itertools.islice(blocks, _part_count(result)))
    if isinstance(result, Operation):
        return group(parts)
    if isinstance(result, SparseTensor):
        if axis not in (0, None):
            raise ValueError(
                f"out_axes must be 0 for a SparseTensor, not {axis}.\n  at {user_line()}"
            )
        return SparseTensor(*parts) if axis is None else _stacked_sparse(*parts)
    return None if result is None else parts[0] if axis is None else _moved(parts[0], 0, axis)


def _stacked_sparse(indices: Tensor, values: Tensor, dense_shapes: Tensor) -> SparseTensor:
    """From the blocks of its parts, so every element must store as many values."""
    count, stored, rank = unstack(shape(indices, out_type=dtypes.int64), 3)
    numbers = broadcast_to(sources.range(count)[:, None, None], [count, stored, 1])
    return SparseTensor(
        reshape(concat([numbers, indices], 2), [count * stored, rank + 1]),
        reshape(values, [count * stored]),
        concat([[count], maximum(reduce_max(dense_shapes, 0), 0)], 0),
    )


def _check_unmapped(body: Function, alike: Sequence[Tensor]) -> None:
    starts = [body.counter] if alike else []
    varying = analysis.downstream(starts, passes_values, by_order_too=True)
    if any(y.op in varying for y in alike):
        raise ValueError(
            f"out_axes is None for a result that depends on what is mapped.\n  at {user_line()}"
        )


def _batched_or_mapped(
    body: Function, rows: dict[Tensor, Tensor], count: Tensor, alike: Sequence[Tensor]
) -> list[Tensor]:
    """The block of each result, or for those in `alike` the one value."""
    if _is_better_batched(body):
        twins = {row: _counted(x, count) if len(rows) > 1 else x for row, x in rows.items()}
        twins[body.counter] = sources.range(count, dtype=dtypes.int64)
        with suppress(Unbatchable):
            blocks = batched(body, twins, twins, count, alike=alike)
            discard(body)
            return blocks
    are_alike = [y in alike for y in body.results]
    pairs = zip(completed(body, count), are_alike, strict=True)
    return [block[0] if is_alike else block for block, is_alike in pairs]


def _counted(x: Tensor, count: Tensor) -> Tensor:
    """`x`, once the lengths are compared. Batched ops would let a length of 1 broadcast."""
    if count.spec.is_known:
        return x
    return require(equal(shape(x)[0], count), x, "the first axes of the mapped tensors differ")


def _is_better_batched(body: Function) -> bool:
    """A `Map` keeps a loop's stacks for a few elements at a time. But it cannot make one product of
    the elements' gradients for a matrix that they share."""
    ops = list(every_op(body))
    if not is_pure(body) or any(map(_must_see_one_element, ops)):
        return False
    looped = [op for op in ops if op.body is not body and _is_in_inner_loop(op, body)]
    return not looped or any(map(holds_product, looped))


def _is_in_inner_loop(op: Operation, body: Function) -> bool:
    return any(inner.is_loop and inner.depth > body.depth for inner in op.body.outward())


def _must_see_one_element(op: Operation) -> bool:
    has_other_rule = has_users_rule(op) or internals(op).gradient_name is not None
    return has_other_rule or bool(op.control_inputs) or op.definition.effect is Effect.CHECK
