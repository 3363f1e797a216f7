"""Writes to some rows or elements of a variable, which cost those and not the whole variable."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from autodiff.base import dtypes, specs
from autodiff.base.dtypes import DType
from autodiff.base.specs import Spec, describe_shape
from autodiff.graph.primitives import Primitive
from autodiff.graph.tensor import Tensor
from autodiff.ops.arrays import scattering
from autodiff.ops.base.broadcasting import broadcast_to
from autodiff.ops.base.calling import published, snake_case
from autodiff.ops.base.conversion import as_indices, as_tensor
from autodiff.ops.base.joining import concat
from autodiff.ops.base.shaping import expand_dims, shape
from autodiff.ops.state.state import Write, handle_of, write

__all__ = [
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
    _by_rows("ScatterDiv", scattering.SCATTER_DIVIDE, dtypes.FLOATS),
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
