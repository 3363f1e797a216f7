"""A function as text, with a line for each op."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterable, Iterator

import numpy as np

from autodiff.base.dtypes import DType
from autodiff.graph.building import CAPTURE
from autodiff.graph.functions import PARAMETER, functions_of
from autodiff.graph.tensor import Function, Operation, Tensor

_MOST_ELEMENTS = 6
"""A larger constant is cut short, to keep its op on one line."""


def function_text(function: Function) -> str:
    """What `str` gives. A function's tensors are named without the scope that they all share.

    >>> x = tf.placeholder(tf.float32, [], name="x")
    >>> y = tf.cond(x > 0, lambda: x * x, lambda: x)
    >>> print(x.consumers()[1].body)
    function() captures(capture = x) if Greater:
        mul: float32 () = Mul(capture, capture)
        return mul
    """
    return "\n".join(_Printer().lines(function))


class _Printer:
    def __init__(self) -> None:
        self._scope = functools.cache(_shared_scope)

    def lines(self, function: Function) -> Iterator[str]:
        yield f"function({self._typed(function.parameters)}){self._clauses(function)}:"
        for op in function.ops:
            if op.definition not in (PARAMETER, CAPTURE):
                outputs = self._typed(op.outputs) or op.name
                yield f"    {outputs} = {op.type}({', '.join(self._operands(op))})"
                yield from (f"        {x}" for inner in functions_of(op) for x in self.lines(inner))
        yield from (
            f"    keep {self._name(x)} as {self._name(y)}" for y, x in function.kept.items()
        )
        if function.results:
            yield f"    return {', '.join(map(self._name, function.results))}"

    def _clauses(self, function: Function) -> str:
        name = self._name
        pairs = [f"{name(inner)} = {name(x)}" for x, inner in function.captures.items()]
        text = f" captures({', '.join(pairs)})" if pairs else ""
        if guard := function.guard:
            return f"{text} {'if' if guard.holds else 'unless'} {name(guard.predicate)}"
        if function.variables:
            return f"{text} for {name(function.counter)} while {name(function.predicate)}"
        return text

    def _operands(self, op: Operation) -> Iterator[str]:
        yield from map(self._name, op.inputs)
        for key, value in op.attributes.items():
            if key not in ("functions", "problem"):
                yield f"{key}={_short(value)}"
        yield from (f"after {control.name}" for control in op.control_inputs)

    def _typed(self, tensors: Iterable[Tensor]) -> str:
        return ", ".join(f"{self._name(x)}: {x.spec}" for x in tensors)

    def _name(self, tensor: Tensor) -> str:
        return tensor.name.removeprefix(self._scope(tensor.op.body)).removesuffix(":0")


def _shared_scope(function: Function) -> str:
    paths = zip(*(op.name.split("/")[:-1] for op in function.ops), strict=False)
    shared = itertools.takewhile(lambda parts: len(set(parts)) == 1, paths)
    return "".join(f"{parts[0]}/" for parts in shared)


def _short(value: object) -> str:
    if isinstance(value, np.ndarray):
        return " ".join(np.array2string(value, threshold=_MOST_ELEMENTS).split())
    return value.name if isinstance(value, DType) else str(value)
