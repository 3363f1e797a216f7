"""Ops written as a Python expression, so that a formula is what its rule really built."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from autodiff.base.internals import internals
from autodiff.display.reading import Reading
from autodiff.display.text import value_text
from autodiff.graph import analysis
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.base.conversion import CONST

_COMPARISON, _SUM, _PRODUCT, _PREFIX, _POWER, _ATOM = range(6)
_LONGEST, _LONGEST_REPEATED = 90, 24
LEFT_OUT = "(…)"

_INFIX = {
    "AddV2": ("+", _SUM),
    "AddN": ("+", _SUM),
    "ListAdd": ("+", _SUM),
    "Sub": ("-", _SUM),
    "Mul": ("*", _PRODUCT),
    "RealDiv": ("/", _PRODUCT),
    "FloorDiv": ("//", _PRODUCT),
    "FloorMod": ("%", _PRODUCT),
    "Pow": ("**", _POWER),
    "Less": ("<", _COMPARISON),
    "LessEqual": ("<=", _COMPARISON),
    "Greater": (">", _COMPARISON),
    "GreaterEqual": (">=", _COMPARISON),
    "Equal": ("==", _COMPARISON),
    "NotEqual": ("!=", _COMPARISON),
}
_CALLED = {"Select": "where", "SelectV2": "where"}


class _Term(NamedTuple):
    text: str
    binding: int = _ATOM

    def within(self, binding: int) -> str:
        return self.text if self.binding >= binding else f"({self.text})"


def formula(
    reading: Reading,
    tensor: Tensor,
    symbol: Callable[[Tensor], str | None],
    parts: dict[str, str] | None = None,
) -> str:
    """The tensor in terms of those that have a symbol. `symbol` gives None for any other.

    Parts that make it too long are left out or, with `parts`, get names there: t1, t2 and so on.
    """
    terms: dict[Tensor, _Term] = {}
    waiting = [tensor]
    while waiting:
        x = waiting.pop()
        if x in terms:
            continue
        if (name := symbol(x)) is not None:
            terms[x] = _Term(name)
            continue
        same = _same_value(reading, x)
        is_given = _is_number(x) and same is None
        operands = () if is_given else x.op.inputs if same is None else (same,)
        if missing := [operand for operand in operands if operand not in terms]:
            waiting += [x, *missing]
        elif same is not None:
            terms[x] = terms[same]
        else:
            terms[x] = _fitted(x, [terms[operand] for operand in operands], parts)
            is_long = x is not tensor and len(terms[x].text) > _LONGEST_REPEATED
            if parts is not None and is_long and len(analysis.value_users(x)) > 1:
                terms[x] = _Term(parts.setdefault(terms[x].text, f"t{len(parts) + 1}"))
    return terms[tensor].text


def _fitted(tensor: Tensor, operands: list[_Term], parts: dict[str, str] | None) -> _Term:
    while len((term := _applied(tensor, operands)).text) > _LONGEST:
        compound = [x for x in operands if " " in x.text and len(x.text) > 12]
        if not compound:
            break
        longest = max(compound, key=lambda x: len(x.text))
        name = LEFT_OUT if parts is None else parts.setdefault(longest.text, f"t{len(parts) + 1}")
        operands = [_Term(name) if x == longest else x for x in operands]
    return term


def _is_number(tensor: Tensor) -> bool:
    return tensor.op.definition is CONST or (tensor.spec.is_known and tensor.dtype.is_integer)


def op_formula(reading: Reading, op: Operation, symbol: Callable[[Tensor], str]) -> str:
    """One op, in terms of its inputs."""
    operands = [
        _applied(x, []) if reading.is_literal(x) else _Term(symbol(x))
        for x in map(reading.original, op.inputs)
    ]
    return _written(op, operands).text


def _same_value(reading: Reading, tensor: Tensor) -> Tensor | None:
    op = tensor.op
    if (original := reading.original(tensor)) is not tensor:
        return original
    if op.type == "Fill" or (op.type == "SelectV2" and reading.is_flag(op.inputs[0])):
        return op.inputs[1]
    is_first_input = (
        op.type == "MaskedProduct"
        or (op.type == "AlignLeading" and op.inputs[0].spec.rank == tensor.spec.rank is not None)
        or (op.type == "Cast" and op.inputs[0].dtype.is_integer)
        or (op.type == "FloorDiv" and op.inputs[1].spec.entries == (1,) and tensor.dtype.is_integer)
    )
    return op.inputs[0] if is_first_input else None


def _applied(tensor: Tensor, operands: list[_Term]) -> _Term:
    op = tensor.op
    if _is_number(tensor):
        text = value_text(op.attributes["value"] if op.definition is CONST else tensor.spec.value)
        return _Term(text.replace(" ", ", "), _PREFIX if text.startswith("-") else _ATOM)
    term = _written(op, operands)
    return term if len(op.outputs) == 1 else _Term(f"{term.text}[{tensor.value_index}]")


def _written(op: Operation, operands: list[_Term]) -> _Term:
    if op.type in _INFIX:
        sign, binding = _INFIX[op.type]
        first, *rest = operands
        left = first.within(binding + 1 if binding in (_POWER, _COMPARISON) else binding)
        return _Term(f" {sign} ".join([left, *(x.within(binding + 1) for x in rest)]), binding)
    if op.type == "SechSquared":
        return _Term(f"sech({operands[0].text}) ** 2", _POWER)
    if op.type == "PowerTerm":
        scale, factor, base, power = operands
        slope = f"{factor.within(_PRODUCT)} * {base.within(_ATOM)} ** {power.within(_ATOM)}"
        return _Term(f"{scale.within(_PRODUCT)} * ({slope})", _PRODUCT)
    if op.type == "ScaledQuotient":
        factor, x, y = operands
        product = f"{factor.within(_PRODUCT)} * {x.within(_PREFIX)}"
        return _Term(f"{product} / {y.within(_PREFIX)}", _PRODUCT)
    if op.type == "Neg":
        return _Term(f"-{operands[0].within(_POWER)}", _PREFIX)
    if "transpose_a" in op.attributes and len(operands) == 2:
        a, b = (
            f"{x.within(_ATOM)}.{'T' if tensor.spec.rank == 2 else 'mT'}"
            if op.attributes[f"transpose_{side}"]
            else x.within(_PREFIX)
            for x, tensor, side in zip(operands, op.inputs, "ab", strict=True)
        )
        return _Term(f"{a} @ {b}", _PRODUCT)
    if op.type == "StridedSlice":
        return _Term(f"{operands[0].within(_ATOM)}[{_subscript(op, operands[1:])}]")
    if write := {"StridedSliceAdd": "add_at", "TensorStridedSliceUpdate": "set_at"}.get(op.type):
        total, part, *given = operands
        return _Term(f"{write}({total.text}, [{_subscript(op, given)}], {part.text})")
    if op.type == "ListNew" and internals(op).forward_op is not None:
        return _Term("[]")
    options = [f"{key}=True" for key, value in op.attributes.items() if value is True]
    return _Term(f"{_function(op)}({', '.join([*(x.text for x in operands), *options])})")


def _function(op: Operation) -> str:
    if op.type in _CALLED or not op.type.isalnum():
        return _CALLED.get(op.type, op.type)
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", re.sub(r"V\d$", "", op.type)).lower()


def _subscript(op: Operation, given: list[_Term]) -> str:
    def bound(item: Any) -> str:
        if hasattr(item, "position"):
            return str(given[item.position].text)
        return "" if item is None else str(item)

    def entry(item: Any) -> str:
        if hasattr(item, "stop"):
            step = "" if item.step is None else f":{bound(item.step)}"
            return f"{bound(item.start)}:{bound(item.stop)}{step}"
        return "..." if item is ... else bound(item) or "None"

    return ", ".join(map(entry, op.attributes["key"]))
