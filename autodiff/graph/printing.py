"""A function as text, with a line for each op."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import numpy as np

from autodiff.graph.building import CAPTURE
from autodiff.graph.functions import PARAMETER, functions_of
from autodiff.graph.tensor import Function, Operation, Tensor


def function_text(function: Function) -> str:
    """
    >>> x = tf.placeholder(tf.float32, [], name="x")
    >>> y = tf.cond(x > 0, lambda: x * x, lambda: x)
    >>> print(x.consumers()[1].body)
    function() captures(cond/capture = x) if Greater:
        cond/mul: float32 () = Mul(cond/capture, cond/capture)
        return cond/mul
    """
    return "\n".join(_lines(function))


def _lines(function: Function) -> Iterator[str]:
    head = f"function({_typed(function.parameters)})"
    if function.captures:
        pairs = (f"{_name(inner)} = {_name(x)}" for x, inner in function.captures.items())
        head += f" captures({', '.join(pairs)})"
    if guard := function.guard:
        head += f" {'if' if guard.holds else 'unless'} {_name(guard.predicate)}"
    if function.variables:
        head += f" for {_name(function.counter)} while {_name(function.predicate)}"
    yield head + ":"
    for op in function.ops:
        if op.definition not in (PARAMETER, CAPTURE):
            yield f"    {_typed(op.outputs) or op.name} = {op.type}({', '.join(_operands(op))})"
            yield from (f"        {line}" for inner in functions_of(op) for line in _lines(inner))
    yield from (f"    keep {_name(x)} as {_name(y)}" for y, x in function.kept.items())
    yield f"    return {', '.join(map(_name, function.results))}".rstrip()


def _operands(op: Operation) -> Iterator[str]:
    yield from map(_name, op.inputs)
    for key, value in op.attributes.items():
        if key != "functions":
            text = np.array2string(value, threshold=6) if isinstance(value, np.ndarray) else value
            yield f"{key}={' '.join(str(text).split())}"
    yield from (f"after {control.name}" for control in op.control_inputs)


def _typed(tensors: Iterable[Tensor]) -> str:
    return ", ".join(f"{_name(x)}: {x.spec}" for x in tensors)


def _name(tensor: Tensor) -> str:
    return tensor.name.removesuffix(":0")
