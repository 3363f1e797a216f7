"""From Python and NumPy values to tensors, by TensorFlow's rules, and back where they are known."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from autodiff.base import dtypes, nest
from autodiff.base.dtypes import DType
from autodiff.base.internals import internals
from autodiff.base.shapes import Dimension
from autodiff.base.specs import Array, spec_of
from autodiff.graph import kernels
from autodiff.graph.bundles import Bundle
from autodiff.graph.composites import Composite
from autodiff.graph.definitions import Definition
from autodiff.graph.op_types import Effect
from autodiff.graph.primitives import Primitive
from autodiff.graph.scopes import graph_of, name_scope
from autodiff.graph.tensor import HOOKS, Tensor, TensorLike, tensor_of
from autodiff.ops.base.arrays import brief, to_array
from autodiff.ops.base.calling import public

__all__ = ["convert_to_tensor", "get_static_value", "is_tensor"]

CONST = Definition("Const", lambda *, value: spec_of(value))


def from_array(array: Array, name: str | None = None) -> Tensor:
    """A constant that takes over the array."""
    array.flags.writeable = False
    return CONST(value=array, name=name)


@public
def convert_to_tensor(
    value: Any,
    dtype: Any = None,
    name: str | None = None,
    preferred_dtype: Any = None,
    dtype_hint: Any = None,
) -> Tensor:
    """Return `value` as a tensor: of `dtype`, or of the preferred dtype if that can hold it.

    A tensor must have that dtype already, but those in a list are converted to it.

    >>> tf.convert_to_tensor([1, tf.constant(2.0)]).eval()
    array([1., 2.], dtype=float32)
    """
    wanted = None if dtype is None else dtypes.as_dtype(dtype)
    if isinstance(value, TensorLike):
        if wanted is not None and value.dtype is not wanted:
            raise ValueError(f"Expected {wanted.name}, but got {value!r}. Convert it with tf.cast.")
        return as_tensor(value)
    if isinstance(value, Bundle):
        raise TypeError(f"A {type(value).__name__} cannot be used as a tensor.")
    hint = dtype_hint if preferred_dtype is None else preferred_dtype
    if wanted is None and hint is not None and _may_prefer(value, dtypes.as_dtype(hint)):
        with contextlib.suppress(TypeError):
            return convert_to_tensor(value, hint, name)
    if _holds_tensor(value):
        return _packed(value, wanted or _dtype_among(value), name, converts=wanted is not None)
    return from_array(to_array(value, wanted), name)


def _holds_tensor(value: Any) -> bool:
    return isinstance(value, list | tuple) and graph_of(value) is not None


def _may_prefer(value: Any, dtype: DType) -> bool:
    """False for a list of tensors that only a run could tell `dtype` to hold."""
    own = _dtype_among([value])
    if own is None or dtype.is_complex:
        return True
    return (dtype.is_floating and not own.is_complex) or np.can_cast(own.numpy, dtype.numpy)


def _packed(items: Sequence[Any], dtype: DType | None, name: str | None, converts: bool) -> Tensor:
    """The items stacked. Numbers take `dtype`, and if it `converts`, so do tensors."""

    def part(item: Any) -> Tensor:
        if _holds_tensor(item):
            return _packed(item, dtype, None, converts)
        tensor = as_tensor(item, dtype)
        return HOOKS.checked_cast(tensor, dtype) if converts and dtype else tensor

    with name_scope(name, "packed") as scope:
        return HOOKS.stack(list(map(part, items)), name=scope)


def as_tensor(value: Any, hint: DType | None = None) -> Tensor:
    """A tensor as it is, whatever its dtype; anything else as a tensor of dtype `hint`."""
    if type(value) is Tensor and value.op.type != "VariableV2":
        return value
    if isinstance(value, Tensor):
        return HOOKS.read(value)
    if isinstance(value, TensorLike):
        return tensor_of(value)
    return convert_to_tensor(value, hint)


def as_tensors(values: Any, what: str, hint: DType | None = None) -> list[Tensor]:
    """A tensor for each item of an argument that must be a list."""
    if isinstance(values, TensorLike | str | bytes) or not isinstance(values, Iterable):
        raise TypeError(f"`{what}` must be a list of tensors, not {brief(values)}.")
    return [as_tensor(value, hint) for value in values]


def as_text(value: Any, what: str) -> str:
    """An argument that must be a Python string."""
    if not isinstance(value, str | bytes):
        raise TypeError(f"`{what}` must be a string, not {brief(value)}.")
    return value.decode() if isinstance(value, bytes) else str(value)


def _dtype_among(values: Sequence[Any]) -> DType | None:
    """The dtype of the first tensor, or else of the first list that holds one."""
    for value in values:
        if isinstance(value, TensorLike):
            return value.dtype
    return next((_dtype_among(value) for value in values if _holds_tensor(value)), None)


def operands(*values: Any, hint: DType | None = None) -> list[Tensor]:
    """Tensors for values that share a dtype: that of the first tensor, else of the first value."""
    dtype = _dtype_among(values) or hint
    if not any(isinstance(value, TensorLike) for value in values):
        # Nothing asks for a dtype, so tensors that differ within one list are a mistake.
        values = tuple(as_tensor(value) if _holds_tensor(value) else value for value in values)
    tensors = []
    for value in values:
        tensors.append(as_tensor(value, dtype))
        dtype = dtype or tensors[0].dtype
    return tensors


def as_indices(value: Any) -> Tensor:
    """A tensor for a shape, an axis or indices, where an empty list holds integers.

    A list may mix int32 and int64 tensors.
    """
    if isinstance(value, TensorLike) or graph_of([value]):
        kinds = {x.dtype for x in nest.flatten(value) if isinstance(x, TensorLike)}
        return as_tensor(value, dtypes.int64 if kinds == {dtypes.int32, dtypes.int64} else None)
    array = to_array(value)
    if array.size == 0 or (array.dtype.kind in "iu" and array.dtype.itemsize < 4):
        array = array.astype(np.int32)
    return from_array(array)


def is_tensor(x: Any) -> bool:
    """Return whether ops take `x` as it is, as they do tensors and variables.

    >>> tf.is_tensor(tf.constant(1)), tf.is_tensor(np.ones(2))
    (True, False)
    """
    return isinstance(x, TensorLike) or (isinstance(x, Bundle) and hasattr(x, "dense_shape"))


def get_static_value(tensor: Any, partial: bool = False) -> Any:
    """Return the value if it is known while building, else None. It can then no longer be fed.

    With `partial`, an integer vector may come back with None for its unknown elements.

    >>> tf.get_static_value(tf.shape(tf.zeros([2, 3])))
    array([2, 3], dtype=int32)
    """
    if not isinstance(tensor, Tensor):
        return None if is_tensor(tensor) else tensor
    spec, value = tensor.spec, _folded(tensor, {}, _DEEPEST_FOLDING)
    if value is None and partial and spec.entries is not None:
        value = np.array(spec.entries, object).reshape(spec.static_shape)
    if value is None:
        return None
    forbid_feeding(tensor)
    return value.copy()[()]


_DEEPEST_FOLDING = 6
_FOLDED_TYPES = ("Cast", "ConcatV2", "Fill", "Pack", "Range", "Split", "SplitV", "Unpack")
"""What TensorFlow sees through too. Specs already hold the values of small tensors."""


def _folded(tensor: Tensor, given: dict[Tensor, Array], depth: int) -> Array | None:
    """The value, computed here if need be. Inside a composite, `given` has its inputs."""
    source = _source_of(tensor)
    op = source.op
    known = given[source] if source in given else peek(tensor)
    is_foldable = op.definition.effect is Effect.NONE and (given or op.type in _FOLDED_TYPES)
    if known is not None or not depth or not is_foldable:
        return known
    arrays: list[Array] = []
    for x in op.inputs:
        if (array := _folded(x, given, depth - 1)) is None:
            return None
        arrays.append(array)
    return output_for(source, arrays)


def output_for(tensor: Tensor, arrays: Sequence[Array]) -> Array | None:
    """The value that the tensor's op gives it from these inputs, if that can be computed here."""
    op, definition, inputs = tensor.op, tensor.op.definition, list(map(spec_of, arrays))
    try:
        if isinstance(definition, Composite):
            expansion = definition.expansion(inputs, op.attributes)
            inner = dict(zip(expansion.parameters, arrays, strict=True))
            return _folded(expansion.results[tensor.value_index], inner, _DEEPEST_FOLDING)
        if not isinstance(definition, Primitive):
            return None
        outputs = definition.outputs(inputs, op.attributes)
        values = kernels.evaluate(definition, arrays, inputs, outputs, op.attributes)
    except (ArithmeticError, LookupError, ValueError):
        return None  # It raises again, with its line, if a run gets there.
    return np.asarray(values[tensor.value_index])


def forbid_feeding(tensor: Tensor) -> None:
    """Mark the tensor, and those from whose values its own was worked out."""
    pending = [tensor]
    while pending:
        x = pending.pop()
        if not internals(x).value_was_used:
            internals(x).value_was_used = True
            if not x.op.definition.reads_only_shape:
                # Entries come only from entries. Any other value was folded from all the inputs.
                is_folded = x.spec.entries is None
                pending += [y for y in x.op.inputs if is_folded or y.spec.entries is not None]


def peek(tensor: Tensor) -> Array | None:
    """The value that the tensor has unless it is fed, if that is known. It can still be fed."""
    source = _source_of(tensor).op
    return source.attributes["value"] if source.definition is CONST else tensor.spec.value


def _source_of(tensor: Tensor) -> Tensor:
    while tensor.op.type in ("Capture", "Identity", "StopGradient"):
        tensor = tensor.op.inputs[0]
    return tensor


def required_value(value: Any, what: str) -> Any:
    """A Python value for an argument that may be a tensor, but must be known while building."""
    if isinstance(value, Dimension):
        value = value.value
    known = get_static_value(as_tensor(value)) if graph_of([value]) else value
    if known is None:
        raise ValueError(f"{what} must be known while the graph is built, but is {value!r}.")
    return known.tolist() if isinstance(known, np.ndarray | np.generic) else known


def required_integer(value: Any, what: str) -> int:
    """`required_value` of a count or an axis. As in TensorFlow, a whole float will do."""
    known = required_value(value, what)
    if not (isinstance(known, int) or (isinstance(known, float) and known.is_integer())):
        raise TypeError(f"{what} must be an integer, not {brief(known)}.")
    return int(known)
