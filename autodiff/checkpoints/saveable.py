"""The protocol under both savers: an object lists what it stores, and takes it back."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from autodiff.base.dtypes import DType, as_dtype


class SaveSpec:
    """One stored tensor: its value, its place in a larger whole, and its name in the checkpoint.

    `tensor` is a tensor, a variable, or a function that is called at each save and gives one of
    those or an array. `slice_spec` is "" for a whole. For a slice it is the whole's sizes, and
    then "start,length" or "-" (all) for each axis: "8 3 4,2:-" is rows 4 and 5 of an 8 x 3 table.

    >>> tf.train.SaveSpec(tf.zeros([2, 3]), "8 3 4,2:-", "table").dtype
    tf.float32
    """

    def __init__(
        self, tensor: Any, slice_spec: str, name: str, dtype: Any = None, device: Any = None
    ) -> None:
        if not isinstance(name, str):
            raise TypeError(f"The name of a SaveSpec must be a string, not {name!r}.")
        if not isinstance(slice_spec, str | None):
            raise TypeError(f"The slice_spec of '{name}' must be a string, not {slice_spec!r}.")
        self._tensor = tensor
        self.slice_spec = slice_spec or ""
        self.name = name
        if dtype is None and not callable(tensor):
            dtype = getattr(tensor, "dtype", None)
        self.dtype: DType | None = None if dtype is None else as_dtype(dtype)
        self.device = device or ""

    @property
    def tensor(self) -> Any:
        return self._tensor() if callable(self._tensor) else self._tensor


def unevaluated(spec: SaveSpec) -> Any:
    """The spec's tensor as it was given: a function is not called."""
    return spec._tensor  # noqa: SLF001


class SaveableObject:
    """Something that a checkpoint stores as the tensors in `specs`. A subclass defines `restore`.

    `op` is whatever owns the state. `Saver()` finds the saveables that are in the collection
    `GraphKeys.SAVEABLE_OBJECTS`.

    >>> class Halved(tf.train.SaveableObject):
    ...     def __init__(self, variable, name):
    ...         super().__init__(variable, [tf.train.SaveSpec(variable / 2, "", name)], name)
    ...     def restore(self, restored_tensors, restored_shapes):
    ...         return self.op.assign(restored_tensors[0] * 2)
    >>> [spec.name for spec in Halved(tf.Variable(1.0), "half").specs]
    ['half']
    """

    def __init__(self, op: Any, specs: Iterable[SaveSpec], name: str) -> None:
        self.op = op
        self.specs = list(specs)
        self.name = name

    @property
    def device(self) -> str:
        return ""

    def restore(self, restored_tensors: Sequence[Any], restored_shapes: Any) -> Any:
        """Return the op that takes back `restored_tensors`, which has one tensor for each spec.

        It is called at each restore, once the file has been verified. `restored_shapes` is None,
        except that under `Saver(reshape=True)` it has the shapes of the specs' own tensors.
        """
        raise NotImplementedError(f"{type(self).__name__} must define restore.")
