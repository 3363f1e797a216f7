"""Variables and trackables as saveable objects, so that both savers know only that protocol."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from autodiff.base import dtypes
from autodiff.base.errors import NotFoundError
from autodiff.checkpoints.saveable import SaveableObject, SaveSpec, unevaluated
from autodiff.checkpoints.sources import listed
from autodiff.checkpoints.trackable import PythonState, Trackable, is_partitioned, overrides
from autodiff.graph.tensor import Tensor
from autodiff.ops.state import state
from autodiff.ops.state.variables import Variable

VARIABLE_KEY = "VARIABLE_VALUE"
PYTHON_KEY = "py_state"


class KeyMismatchError(NotFoundError, ValueError):
    """An object's keys are not those of the checkpoint. TensorFlow raises either base class."""

    @staticmethod
    def of(what: str, expected: Iterable[str], found: Iterable[str]) -> KeyMismatchError:
        return KeyMismatchError(
            None,
            None,
            f"Could not restore object {what}: its keys are not those in the checkpoint.\n"
            f"  Expected: {listed(sorted(expected))}\n  Got: {listed(sorted(found))}",
        )


def escaped(name: str) -> str:
    """A name as one step of a key, in which "/" and a single "." have meanings."""
    return name.replace(".", "..").replace("/", ".S")


def handle_in(value: Any) -> Tensor | None:
    """The handle, if `value` is a variable, or the tensor that the graph gives for its name."""
    handle = value.handle if isinstance(value, Variable) else value
    return handle if isinstance(handle, Tensor) and handle.op.definition is state.VARIABLE else None


class VariableSaveable(SaveableObject):
    """A variable, or a slice of one. Its `op` is the handle, and its value needs no op to move."""

    def __init__(self, variable: Any, slice_spec: str, name: str) -> None:
        handle = state.handle_of(variable)
        super().__init__(handle, [SaveSpec(handle, slice_spec, name)], name)


class PythonSaveable(SaveableObject):
    def __init__(self, python_state: PythonState, name: str) -> None:
        def serialized() -> str | bytes:
            text: object = python_state.serialize()
            if not isinstance(text, str | bytes):
                raise TypeError(f"Cannot save '{name}': serialize must give text, not {text!r}.")
            return text

        super().__init__(python_state, [SaveSpec(serialized, "", name, dtypes.string)], name)


class TensorsSaveable(SaveableObject):
    """A trackable that has `_serialize_to_tensors`."""

    def __init__(self, trackable: Trackable, prefix: str) -> None:
        tensors = _by_key(trackable._serialize_to_tensors, "_serialize_to_tensors")
        self._places: list[tuple[str, str | None]] = []
        specs = []
        for key, value in tensors.items():
            for slice_spec, item in (
                value.items() if isinstance(value, Mapping) else [(None, value)]
            ):
                self._places.append((key, slice_spec))
                specs.append(_spec(item, slice_spec or "", prefix + escaped(key)))
        super().__init__(trackable, specs, prefix)

    def restore(self, restored_tensors: Sequence[Any], restored_shapes: Any) -> Any:
        tensors: dict[str, Any] = {}
        for (key, slice_spec), tensor in zip(self._places, restored_tensors, strict=True):
            if slice_spec is None:
                tensors[key] = tensor
            else:
                tensors.setdefault(key, {})[slice_spec] = tensor
        return self.op._restore_from_tensors(tensors)


def _spec(item: Any, slice_spec: str, name: str) -> SaveSpec:
    if isinstance(item, SaveSpec):
        return SaveSpec(unevaluated(item), slice_spec or item.slice_spec, name, item.dtype)
    return SaveSpec(item, slice_spec, name)


def _by_key(hook: Callable[[], Any], name: str) -> Mapping[str, Any]:
    result = hook()
    if not isinstance(result, Mapping) or not all(isinstance(key, str) for key in result):
        raise TypeError(f"{name} must return a dict whose keys are strings, not {result!r}.")
    return result


def variable_saveables(variable: Any, name: str) -> list[SaveableObject]:
    """A variable under `name`: whole, unless it is partitioned."""
    if is_partitioned(variable):
        return [VariableSaveable(part, part._save_slice_info.spec, name) for part in variable]
    return [VariableSaveable(variable, "", name)]


def own_saveables(
    trackable: Trackable,
    prefix: str,
    name_for: Callable[[str], str],
    prefer_own_names: bool = False,
) -> list[SaveableObject]:
    """What a trackable stores itself, apart from its children.

    The keys of `_serialize_to_tensors` go after `prefix`. `name_for` names any other key, but
    with `prefer_own_names` only where a variable or a factory has no name of its own.
    """
    if isinstance(trackable, PythonState):
        return [PythonSaveable(trackable, name_for(PYTHON_KEY))]
    if overrides(trackable, "_serialize_to_tensors"):
        saveable = TensorsSaveable(trackable, prefix)
        return [saveable] if saveable.specs else []
    gathered = _by_key(
        trackable._gather_saveables_for_checkpoint, "_gather_saveables_for_checkpoint"
    )
    return [
        saveable
        for key, factory in gathered.items()
        for saveable in _made(factory, name_for(key), prefer_own_names)
    ]


def _made(factory: Any, name: str, prefer_own_names: bool) -> list[SaveableObject]:
    made = factory
    if callable(factory):
        parameter = inspect.signature(factory).parameters.get("name")
        has_name = parameter is not None and parameter.default not in (parameter.empty, None, "")
        made = factory() if prefer_own_names and has_name else factory(name=name)
    saveables = []
    for item in made if isinstance(made, list | tuple) else [made]:
        if isinstance(item, SaveableObject):
            saveables.append(item)
        elif is_partitioned(item) or handle_in(item) is not None:
            saveables += (
                named_as_built(item) if prefer_own_names else variable_saveables(item, name)
            )
        else:
            raise TypeError(f"'{name}' must be a variable or a SaveableObject, not {item!r}.")
    return saveables


def named_as_built(variable: Any) -> list[SaveableObject]:
    """A variable under its name in the graph. A shard is a slice under the name of its whole."""
    saveables: list[SaveableObject] = []
    for part in variable if is_partitioned(variable) else [variable]:
        place = getattr(part, "_save_slice_info", None)
        slice_spec, name = (place.spec, place.full_name) if place else ("", part.op.name)
        saveables.append(VariableSaveable(part, slice_spec, name))
    return saveables
