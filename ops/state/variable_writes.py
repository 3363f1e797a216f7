"""Writes to rows, elements or a slice of a variable, to a counter and to a moving average.

Each acts on the variable's current value, and a write to a part costs only that part.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from autodiff.base import dtypes, specs
from autodiff.base.dtypes import DType
from autodiff.base.errors import OutOfRangeError
from autodiff.base.specs import Array, Spec, describe_shape
from autodiff.graph.op_types import Effect
from autodiff.graph.primitives import Primitive
from autodiff.graph.scopes import name_scope
from autodiff.graph.tensor import Tensor
from autodiff.loops.grids import Attempt, Grid
from autodiff.loops.writer import Writer
from autodiff.ops.arrays import scattering
from autodiff.ops.arrays.subscripts import STRIDED_SLICE, Cut, Given, full_key, subscript
from autodiff.ops.arrays.windows import sizes_of
from autodiff.ops.base import sources
from autodiff.ops.base.broadcasting import broadcast_to
from autodiff.ops.base.calling import public, published, snake_case
from autodiff.ops.base.conversion import as_indices, as_tensor
from autodiff.ops.base.elementwise import cast, subtract
from autodiff.ops.base.joining import concat, stack
from autodiff.ops.base.logic import where_v2
from autodiff.ops.base.shaping import expand_dims, reshape, shape
from autodiff.ops.linalg.norms import clip_by_value
from autodiff.ops.state.state import Write, assign, handle_of, write

__all__ = [
    "count_up_to",
    "scatter_add",
    "scatter_div",
    "scatter_max",
    "scatter_min",
    "scatter_mul",
    "scatter_nd_add",
    "scatter_nd_sub",
    "scatter_nd_update",
    "scatter_sub",
    "scatter_update",
]

WRITES: list[Write] = []


def _by_rows(
    name: str, scatter: Primitive, among: tuple[DType, ...] = dtypes.NUMBERS, negates: bool = False
) -> Write:
    def infer(variable: Spec, indices: Spec, updates: Spec) -> Spec:
        specs.same_dtype(indices, among=dtypes.INTEGERS)
        if variable.shape == ():
            raise ValueError("a scalar variable has no rows")
        if variable.shape is not None and indices.shape is not None and updates.shape != ():
            wanted = indices.shape + variable.shape[1:]
            if not specs.compatible(wanted, updates.shape):
                raise ValueError(f"the updates must be a scalar, or {describe_shape(wanted)}")
        return Spec(specs.same_dtype(variable, updates, among=among), variable.shape)

    def expand(current: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
        if not updates.spec.rank:
            updates = broadcast_to(updates, concat([shape(indices), shape(current)[1:]], 0))
        updates = -updates if negates else updates
        return scatter(current, expand_dims(indices, -1), updates, batch_dims=0)

    return Write(name, expand, infer)


def _by_tuples(name: str, scatter: Primitive, negates: bool = False) -> Write:
    def expand(current: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
        return scatter(current, indices, -updates if negates else updates, batch_dims=0)

    return Write(name, expand, lambda *inputs: scatter.outputs(inputs, {"batch_dims": 0})[0])


def _published(definition: Write, does: str, result: str) -> Callable[..., Tensor]:
    def function(
        ref: Any, indices: Any, updates: Any, use_locking: bool = False, name: str | None = None
    ) -> Tensor:
        updates = as_tensor(updates, handle_of(ref).dtype)
        return write(definition, ref, as_indices(indices), updates, name=name)

    WRITES.append(definition)
    name = snake_case(definition.name)
    indices = "[[2], [0], [2]]" if "_nd_" in name else "[2, 0, 2]"
    doc = (
        f"Return the new value of a variable, {does}.\n\n"
        "Run the result's `op` where the value is not needed, since fetching copies it.\n\n"
        ">>> v = tf.Variable([6.0, 6.0, 6.0])\n"
        ">>> v.initializer.run()\n"
        f">>> tf.{name}(v, {indices}, [1.0, 8.0, 2.0]).eval().tolist()\n{result}\n"
    )
    return published(function, name, doc)


scatter_update = _published(
    _by_rows("ScatterUpdate", scattering.SCATTER_UPDATE, dtypes.ALL),
    "with these rows replaced. The last of equal indices wins",
    "[8.0, 6.0, 2.0]",
)
scatter_add = _published(
    _by_rows("ScatterAdd", scattering.SCATTER_ADD),
    "with each update added to its row",
    "[14.0, 6.0, 9.0]",
)
scatter_sub = _published(
    _by_rows("ScatterSub", scattering.SCATTER_ADD, negates=True),
    "with each update taken from its row",
    "[-2.0, 6.0, 3.0]",
)
scatter_mul = _published(
    _by_rows("ScatterMul", scattering.SCATTER_MULTIPLY),
    "with these rows multiplied by their updates",
    "[48.0, 6.0, 12.0]",
)
scatter_div = _published(
    _by_rows("ScatterDiv", scattering.SCATTER_DIVIDE, dtypes.INEXACT),
    "with these rows divided by their updates",
    "[0.75, 6.0, 3.0]",
)
scatter_min = _published(
    _by_rows("ScatterMin", scattering.SCATTER_MINIMUM),
    "with these rows lowered to their updates",
    "[6.0, 6.0, 1.0]",
)
scatter_max = _published(
    _by_rows("ScatterMax", scattering.SCATTER_MAXIMUM),
    "with these rows raised to their updates",
    "[8.0, 6.0, 6.0]",
)
scatter_nd_update = _published(
    _by_tuples("ScatterNdUpdate", scattering.SCATTER_UPDATE),
    "with each update written at its tuple of indices",
    "[8.0, 6.0, 2.0]",
)
scatter_nd_add = _published(
    _by_tuples("ScatterNdAdd", scattering.SCATTER_ADD),
    "with each update added at its tuple of indices",
    "[14.0, 6.0, 9.0]",
)
scatter_nd_sub = _published(
    _by_tuples("ScatterNdSub", scattering.SCATTER_ADD, negates=True),
    "with each update taken away at its tuple of indices",
    "[-2.0, 6.0, 3.0]",
)


def below_limit(count: Array, limit: Array) -> Array:
    if count >= limit:
        raise ValueError("the counter has reached its limit")
    return count


def _native_below_limit(writer: Writer, result: Spec, count: Grid, limit: Grid) -> Attempt:
    return Attempt([writer.copy(count)], count[()] < limit[()])


def _infer_count(count: Spec, limit: Spec) -> Spec:
    specs.with_rank(count, 0, "the counter")
    specs.with_rank(limit, 0, "the limit")
    return Spec(specs.same_dtype(count, limit, among=dtypes.INTEGERS), ())


BELOW_LIMIT = Primitive(
    "BelowLimit",
    _infer_count,
    numpy=below_limit,
    native=_native_below_limit,
    effect=Effect.CHECK,
    can_fail=True,
    raises=OutOfRangeError,
    ends_loop=True,
)
COUNT_UP_TO = Write("CountUpTo", lambda count, limit: BELOW_LIMIT(count, limit) + 1, _infer_count)


@public
def count_up_to(ref: Any, limit: Any, name: str | None = None) -> Tensor:
    """Return a counter's value, and add 1 to it. At `limit`, the run raises `OutOfRangeError`.

    >>> count = tf.Variable(0)
    >>> count.initializer.run()
    >>> step = tf.count_up_to(count, 2)
    >>> print(step.eval(), step.eval(), count.eval())
    0 1 2
    """
    with name_scope(name, "CountUpTo") as scope:
        counted = write(COUNT_UP_TO, ref, as_tensor(limit, handle_of(ref).dtype), name=None)
        return subtract(counted, 1, name=scope)


def _infer_blend(average: Spec, value: Spec, share: Spec) -> Spec:
    dtype = specs.same_dtype(average, value, share, among=dtypes.INEXACT)
    return Spec(dtype, specs.merge_shapes(average.shape, value.shape))


BLEND = Write(
    "AssignMovingAvg", lambda old, value, share: old - (old - value) * share, _infer_blend
)


def blend(ref: Any, value: Tensor, share: Any) -> Tensor:
    """The new value of a variable, which is moved by this share of the way toward `value`."""
    return write(BLEND, ref, value, as_tensor(share, value.dtype), name=None)


def assign_slice(variable: Any, key: Any, value: Any, name: str | None = None) -> Tensor:
    """The new value of a variable, after `variable[key] = value`. The value broadcasts."""
    rank = variable.shape.rank
    if rank is None:
        raise ValueError(f"To assign to a slice of {variable!r}, its rank must be known.")
    with name_scope(name, "strided_slice_assign", [variable]) as scope:
        value = as_tensor(value, variable.dtype)
        if rank == 0:
            return assign(variable, reshape(value, []), name=scope)
        part = subscript(variable, key)
        indices = _indices_of(part) if part.op.definition is STRIDED_SLICE else where_v2(key)
        return scatter_nd_update(variable, indices, broadcast_to(value, shape(part)), name=scope)


def _indices_of(part: Tensor) -> Tensor:
    """For each element of a slice, its tuple of indices. They cost the slice, not the whole."""
    whole, *given = part.op.inputs
    rank = len(whole.shape)
    sizes = iter(sizes_of(whole, rank))
    counts = sizes_of(part, len(part.shape))

    def number(bound: Any) -> Tensor:
        return cast(given[bound.position] if isinstance(bound, Given) else bound, dtypes.int64)

    coordinates, axis = [], 0
    for entry in full_key(part.op.attributes["key"], rank):
        if isinstance(entry, Cut):
            size, step = number(next(sizes)), number(1 if entry.step is None else entry.step)
            start = where_v2(step > 0, 0, size) if entry.start is None else number(entry.start)
            first = clip_by_value(_from_end(start, size), 0, size - 1)
            steps = first + step * number(sources.range(counts[axis]))
            coordinates.append(reshape(steps, [counts[axis]] + [1] * (len(counts) - 1 - axis)))
        elif entry is not None:
            coordinates.append(_from_end(number(entry), number(next(sizes))))
        axis += entry is None or isinstance(entry, Cut)
    return stack([broadcast_to(coordinate, shape(part)) for coordinate in coordinates], -1)


def _from_end(index: Tensor, size: Tensor) -> Tensor:
    return where_v2(index < 0, index + size, index)
