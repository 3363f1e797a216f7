"""What each public op function does on entry: take legacy keywords, and enter its inputs' graph."""

from __future__ import annotations

import functools
import inspect
import re
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from autodiff.graph.defaults import get_default_graph
from autodiff.graph.scopes import graph_of

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

LEGACY_KEYWORDS: dict[str, tuple[str, ...]] = {
    "batch_axis": ("batch_dim",),
    "batch_dim": ("batch_axis",),
    "dim": ("axis",),
    "dimension": ("axis",),
    "filter": ("filters",),
    "filters": ("filter",),
    "input": ("value",),
    "keep_dims": ("keepdims",),
    "reduction_indices": ("axis",),
    "seq_axis": ("seq_dim",),
    "seq_dim": ("seq_axis",),
    "squeeze_dims": ("axis",),
    "targets": ("labels",),
    "value": ("input",),
}
"""For a function that lacks the keyword on the left, the parameters that it may stand for."""


@functools.cache
def _parameter_names(function: Callable[..., Any]) -> list[str]:
    return list(inspect.signature(function).parameters)


def public(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    def rename(positional: int, keywords: dict[str, Any]) -> None:
        names = _parameter_names(function)
        for old in (LEGACY_KEYWORDS.keys() & keywords.keys()).difference(names):
            new = next((name for name in LEGACY_KEYWORDS[old] if name in names), None)
            if new is None or (value := keywords.pop(old)) is None:
                continue
            if names.index(new) < positional or keywords.get(new) is not None:
                raise ValueError(
                    f"{function.__name__} got both '{new}' and its other name '{old}'."
                )
            keywords[new] = value

    @functools.wraps(function)
    def entry(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        if kwargs and not LEGACY_KEYWORDS.keys().isdisjoint(kwargs):
            rename(len(args), kwargs)
        graph = graph_of(args) or graph_of(kwargs.values())
        if graph is None or graph is get_default_graph():
            return function(*args, **kwargs)
        with graph.as_default():
            return function(*args, **kwargs)

    return entry


def published(function: Callable[..., Result], name: str, doc: str) -> Callable[..., Result]:
    """`public`, for a function that a factory made."""
    function.__name__ = function.__qualname__ = name
    function.__doc__ = doc
    return public(function)


def with_example(
    function: Callable[..., Result], summary: str, call: str, output: str
) -> Callable[..., Result]:
    """`published`, under the name that `call` uses. `tf.{call}` is its example, and a doctest."""
    name = call.partition("(")[0].rpartition(".")[2]
    shown = f"tf.{call}.eval().tolist()" if output.startswith("[") else f"print(tf.{call}.eval())"
    return published(function, name, f"{summary}\n\n>>> {shown}\n{output}\n")


def snake_case(op_type: str) -> str:
    """The name of an op's function: `segment_sum` for "SegmentSum"."""
    return re.sub(r"(?<=.)(?=[A-Z])", "_", op_type).lower()


def either(name: str, value: Any, other_name: str, other_value: Any) -> Any:
    """The value of an argument that a signature lists under two names."""
    if value is not None and other_value is not None:
        raise ValueError(f"Got both '{name}' and its other name '{other_name}'.")
    return other_value if value is None else value
