"""Tensors, variables, ops, graphs and compiled functions as small HTML tables for notebooks.

They set no colour, so they follow the notebook's theme.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

from autodiff.base.internals import internals
from autodiff.display.formulas import op_formula
from autodiff.display.reading import Reading
from autodiff.display.text import counted, escaped, shortened, value_text
from autodiff.graph.tensor import Graph, Operation, Tensor, TensorLike
from autodiff.ops.base.conversion import CONST
from autodiff.runtime.compiling import CompiledFunction

_LEFT = ' style="text-align:left"'
_PLAIN = ' style="margin:0;background:none;white-space:pre"'


def table(rows: Sequence[Sequence[str]], heading: Sequence[str]) -> str:
    def cell(text: str) -> str:
        lines = "\n".join(shortened(line, 160) for line in text.splitlines())
        return f"<td{_LEFT}><pre{_PLAIN}>{escaped(lines)}</pre></td>" if text else "<td></td>"

    head = "".join(f"<th{_LEFT}>{escaped(title)}</th>" for title in heading)
    body = "".join(f"<tr>{''.join(map(cell, row))}</tr>" for row in rows)
    return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"


def _card(facts: dict[str, str]) -> str:
    given = {title: text for title, text in facts.items() if text}
    return table([list(given.values())], list(given))


def _making(op: Operation) -> dict[str, str]:
    reading = Reading(op.graph, (), ())
    facts = {"op": op.type}
    if op.definition is CONST:
        facts["value"] = value_text(op.attributes["value"], 9)
    elif op.inputs and not op.definition.owns_functions:
        facts["computes"] = op_formula(reading, op, reading.name)
    forward = reading.differentiated(op)
    return facts | {"gradient of": forward.name if forward else ""}


def _tensor(tensor: Any) -> str:
    facts = {"shape": str(tensor.shape), "dtype": tensor.dtype.name}
    if isinstance(tensor, Tensor):
        return _card({"tensor": tensor.name} | facts | _making(tensor.op))
    if not hasattr(tensor, "trainable"):
        return _card({"tensor": repr(tensor)})
    return _card({"variable": tensor.name} | facts | {"trainable": str(tensor.trainable)})


def _operation(op: Operation) -> str:
    outputs = "\n".join(str(y.spec) for y in op.outputs[:8])
    return _card({"operation": op.name} | _making(op) | {"outputs": outputs})


def _graph(graph: Graph) -> str:
    ops, reading = graph.get_operations(), Reading(graph, (), ())
    types = Counter(op.type for op in ops)
    return _card(
        {
            "graph": counted(len(ops), "op"),
            "in gradients": counted(sum(map(reading.is_gradient, ops)), "op"),
            "placeholders": _few([op for op in ops if op.type == "Placeholder"]),
            "variables": _few([op for op in ops if op.type == "VariableV2"]),
            "most used": "\n".join(f"{count:,} {name}" for name, count in types.most_common(5)),
        }
    )


def _few(ops: list[Operation]) -> str:
    lines = [f"{op.name}: {op.outputs[0].spec}" for op in ops[:5]]
    return "\n".join([*lines, f"and {len(ops) - 5:,} more"] if len(ops) > 5 else lines)


def _function(function: CompiledFunction) -> str:
    inputs, outputs, backend = internals(function)
    takes, returns = "\n".join(inputs) or "nothing", "\n".join(outputs)
    return _card({"compiled function of": takes, "returns": returns, "back end": backend})


def card_of(thing: Any) -> str:
    if isinstance(thing, TensorLike):
        return _tensor(thing)
    if isinstance(thing, Operation):
        return _operation(thing)
    return _graph(thing) if isinstance(thing, Graph) else _function(thing)
