"""Objects that a `Checkpoint` saves by their path from its root."""

from __future__ import annotations

import abc
from collections import deque
from collections.abc import Iterable, Mapping, Set
from typing import Any, NamedTuple, TypeVar

from autodiff.ops.state.partitioned_variables import PartitionedVariable
from autodiff.ops.state.variables import Variable

T = TypeVar("T")


class Slot(NamedTuple):
    """An optimizer's variable that belongs to another variable, as Adam's "m" does to a weight."""

    name: str
    primary: Variable
    variable: Variable


class Trackable:
    """An object whose attributes are saved: variables, trackables, and lists and dicts of them.

    A subclass may instead say itself what it stores, with `_serialize_to_tensors` and
    `_restore_from_tensors`, or with `_gather_saveables_for_checkpoint`. Then only the children
    that it passes to `_track_trackable` are followed. There is no constructor to call.

    >>> class Model(tf.train.Trackable):
    ...     def __init__(self):
    ...         self.weights, self.label = tf.Variable([1.0]), "not saved"
    >>> list(Model()._trackable_children())
    ['weights']
    """

    def _track_trackable(self, trackable: T, name: str, overwrite: bool = False) -> T:
        """Make `trackable` the child called `name`, and return it."""
        if not isinstance(name, str):
            raise TypeError(f"The name of a child must be a string, not {name!r}.")
        if not is_trackable(trackable) and not is_container(trackable):
            raise TypeError(f"Cannot track {trackable!r}: it is not a variable or a Trackable.")
        tracked = vars(self).setdefault("_tracked_children", {})
        if tracked.get(name, trackable) is not trackable and not overwrite:
            raise ValueError(f"'{name}' already names another child. Pass overwrite=True.")
        tracked[name] = trackable
        return trackable

    def _trackable_children(self, save_type: str = "checkpoint", **kwargs: Any) -> dict[str, Any]:
        """The objects to save under this one, by name."""
        children = dict(vars(self).get("_tracked_children", {}))
        if not stores_itself(self):
            for name, value in _attributes(self).items():
                if name != "_tracked_children" and holds_trackable(value):
                    children.setdefault(name, value)
        return children

    def _slot_variables(self) -> Iterable[tuple[str, Variable, Variable]]:
        """An optimizer's slots, each as (slot name, primary variable, slot variable).

        A slot is saved where both the optimizer and the primary variable are. So that its own
        tables of slots are not followed, an optimizer also overrides `_trackable_children`, to
        give only its other variables: {"beta1_power": ..., "beta2_power": ...}.
        """
        return ()

    def _serialize_to_tensors(self) -> Mapping[str, Any]:
        """What to store, by key: a tensor, or a dict from slice specs to tensors."""
        raise NotImplementedError

    def _restore_from_tensors(self, restored_tensors: Mapping[str, Any]) -> Any:
        """Return the op that takes back what `_serialize_to_tensors` gave, keyed the same way."""
        raise NotImplementedError(f"{type(self).__name__} must define _restore_from_tensors.")

    def _gather_saveables_for_checkpoint(self) -> Mapping[str, Any]:
        """What to store, by key: a variable, or a function from `name` to a `SaveableObject`."""
        return {}


class PythonState(Trackable, abc.ABC):
    """Plain Python state in a checkpoint. `serialize` is called afresh at each save.

    >>> class Epoch(tf.train.experimental.PythonState):
    ...     number = 0
    ...     def serialize(self):
    ...         return str(self.number)
    ...     def deserialize(self, string_value):
    ...         self.number = int(string_value)
    >>> checkpoint = tf.train.Checkpoint(epoch=Epoch())
    """

    @abc.abstractmethod
    def serialize(self) -> str | bytes:
        """Return the state as text or bytes."""

    @abc.abstractmethod
    def deserialize(self, string_value: Any) -> None:
        """Take back what `serialize` returned."""


_TRACKABLES = (Trackable, Variable, PartitionedVariable)
_CONTAINERS = (list, tuple, deque, Mapping, Set)


def _attributes(trackable: Trackable) -> dict[str, Any]:
    """Those in `__slots__` too, which `vars` leaves out."""
    state = object.__getstate__(trackable)
    return vars(trackable) | (state[1] if isinstance(state, tuple) else {})


def overrides(trackable: Trackable, method: str) -> bool:
    bound = getattr(trackable, method)
    return getattr(bound, "__func__", bound) is not getattr(Trackable, method)


def stores_itself(trackable: Trackable) -> bool:
    return (
        isinstance(trackable, PythonState)
        or overrides(trackable, "_serialize_to_tensors")
        or overrides(trackable, "_gather_saveables_for_checkpoint")
    )


def slots_of(value: Any) -> Iterable[tuple[str, Any, Any]]:
    return value._slot_variables() if isinstance(value, Trackable) else ()  # noqa: SLF001


def is_partitioned(value: Any) -> bool:
    return isinstance(value, PartitionedVariable)


def is_trackable(value: Any) -> bool:
    return isinstance(value, _TRACKABLES)


def is_container(value: Any) -> bool:
    return isinstance(value, _CONTAINERS)


def holds_trackable(value: Any) -> bool:
    """Whether `value` is trackable, or has something trackable at any depth of containers."""
    level, seen = [value], set[int]()
    while level:
        # A model may hold its training data in lists, so each type is judged only once.
        kinds = set(map(type, level))
        if any(issubclass(kind, _TRACKABLES) for kind in kinds):
            return True
        opened = {kind for kind in kinds if issubclass(kind, _CONTAINERS)}
        mappings = {kind for kind in opened if issubclass(kind, Mapping)}
        if not opened:
            break
        found = {id(x): x for x in level if type(x) in opened and id(x) not in seen}
        seen.update(found)
        level = [y for x in found.values() for y in (x.values() if type(x) in mappings else x)]
    return False
