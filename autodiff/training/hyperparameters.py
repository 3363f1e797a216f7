"""`HParams`: named settings that keep their types, and can be overridden from text."""

from __future__ import annotations

import json
import numbers
import re
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

__all__ = ["HParams"]

_SETTING = re.compile(
    r"\s*(?P<name>[A-Za-z][\w.]*)(?:\[\s*(?P<index>\d+)\s*\])?\s*=\s*"
    r"(?:\[(?P<items>[^\]]*)\]\s*|(?P<item>[^,\[]*))(?:,\s*|$)"
)
_BOOLS = {"true": True, "True": True, "1": True, "false": False, "False": False, "0": False}


class HParams:
    """Settings as attributes. The first value of each fixes its type, and whether it is a list.

    >>> settings = tf.contrib.training.HParams(rate=0.1, sizes=[32, 32])
    >>> settings.parse("rate=1,sizes=[8,4,2]").values()
    {'rate': 1.0, 'sizes': [8, 4, 2]}
    """

    def __init__(self, hparam_def: None = None, model_structure: Any = None, **kwargs: Any) -> None:
        if hparam_def is not None:
            raise ValueError("Protocol buffers are left out. Give the settings as keywords.")
        self._types: dict[str, tuple[type, bool]] = {}
        self._model_structure = model_structure
        for name, value in kwargs.items():
            self.add_hparam(name, value)

    def add_hparam(self, name: str, value: Any) -> None:
        if getattr(self, name, None) is not None:
            raise ValueError(f"The name '{name}' is taken.")
        is_list = isinstance(value, list | tuple)
        if is_list and not value:
            raise ValueError(f"The list '{name}' must not be empty, since it sets the type.")
        self._types[name] = type(value[0] if is_list else value), is_list
        setattr(self, name, value)

    def set_hparam(self, name: str, value: Any) -> None:
        if name not in self._types:
            raise KeyError(self._no_such(name))
        kind, is_list = self._types[name]
        if isinstance(value, list | tuple) != is_list:
            wanted = "a list" if is_list else "one value"
            raise ValueError(f"The setting '{name}' takes {wanted}, not {value!r}.")
        items = [_converted(name, kind, item) for item in (value if is_list else [value])]
        setattr(self, name, items if is_list else items[0])

    def del_hparam(self, name: str) -> None:
        if self._types.pop(name, None):
            delattr(self, name)

    def override_from_dict(self, values_dict: Mapping[str, Any]) -> Self:
        """Return these settings, changed. If one value does not fit, none is taken."""
        before = self.values()
        try:
            for name, value in values_dict.items():
                self.set_hparam(name, value)
        except (KeyError, ValueError):
            vars(self).update(before)
            raise
        return self

    set_from_map = override_from_dict

    def parse(self, values: str) -> Self:
        """Return these settings, changed by text such as "a=1,b=[2,3],c[0]=4"."""
        changes: dict[str, Any] = {}
        seen: set[tuple[str, str | None]] = set()
        position = 0
        while position < len(values):
            if not (setting := _SETTING.match(values, position)):
                raise ValueError(f"Expected name=value, but got {values[position:]!r}.")
            name, index, position = setting["name"], setting["index"], setting.end()
            if name in changes and (index is None or seen & {(name, None), (name, index)}):
                raise ValueError(f"The setting '{name}' is given twice in {values!r}.")
            seen.add((name, index))
            changes[name] = self._parsed(setting, changes.get(name, self.get(name)))
        return self.override_from_dict(changes)

    def _parsed(self, setting: re.Match[str], current: Any) -> Any:
        name, index = setting["name"], setting["index"]
        if name not in self._types:
            raise ValueError(self._no_such(name))
        kind, is_list = self._types[name]
        if setting["items"] is None:
            value = _from_text(name, kind, setting["item"])
        else:
            value = [_from_text(name, kind, x) for x in re.findall(r"[^\s,]+", setting["items"])]
        if index is None:
            return value
        if not is_list or int(index) >= len(current):
            raise ValueError(f"The setting '{name}' has no element {index}.")
        return [value if k == int(index) else item for k, item in enumerate(current)]

    def _no_such(self, name: str) -> str:
        return f"There is no setting '{name}'. There are {sorted(self._types)}."

    def parse_json(self, values_json: str) -> Self:
        if not isinstance(values := json.loads(values_json), dict):
            raise ValueError(f"parse_json takes a JSON object, not {values_json!r}.")
        return self.override_from_dict(values)

    def to_json(self, indent: Any = None, separators: Any = None, sort_keys: bool = False) -> str:
        """Return the settings as JSON, without those that are functions."""
        plain = {name: value for name, value in self.values().items() if not callable(value)}
        return json.dumps(
            plain, indent=indent, separators=separators, sort_keys=sort_keys, default=_plain
        )

    def values(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._types}

    def get(self, key: str, default: Any = None) -> Any:
        return getattr(self, key) if key in self else default

    def get_model_structure(self) -> Any:
        return self._model_structure

    def set_model_structure(self, model_structure: Any) -> None:
        self._model_structure = model_structure

    def __contains__(self, key: str) -> bool:
        return key in self._types

    def __str__(self) -> str:
        return str(sorted(self.values().items()))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self})"


def _plain(value: Any) -> Any:
    if not isinstance(value, np.generic):
        raise TypeError(f"JSON cannot hold the setting {value!r}.")
    return value.item()


def _from_text(name: str, kind: Any, text: str) -> Any:
    try:
        if kind is bool:
            return _BOOLS[text.strip()]
        return text if kind in (str, type(None)) else kind(text)
    except (KeyError, TypeError, ValueError):
        raise ValueError(f"The setting '{name}' takes {kind.__name__}, not {text!r}.") from None


def _converted(name: str, kind: Any, value: Any) -> Any:
    """The value as `kind`, if nothing is lost. A setting that began as None takes anything."""
    is_bool = isinstance(value, bool | np.bool_)
    if kind is type(None) or (isinstance(value, kind) and is_bool == (kind is bool)):
        return value
    if kind is bool and is_bool:
        return bool(value)
    if kind is not bool and issubclass(kind, numbers.Number) and not is_bool:
        wanted = numbers.Integral if issubclass(kind, numbers.Integral) else numbers.Real
        if isinstance(value, wanted):
            return kind(value)
    raise ValueError(f"The setting '{name}' takes {kind.__name__}, not {value!r}.")
