"""The C for types, literals and operators."""

from __future__ import annotations

import math
from collections.abc import Sequence

from autodiff.base import dtypes
from autodiff.base.dtypes import DType
from autodiff.compiler.c.scipy_binding import routine_call
from autodiff.loops import expressions, functions
from autodiff.loops.expressions import NOTHING, Apply, Literal, Operator
from autodiff.loops.procedures import Foreign, Procedure
from autodiff.loops.scipy_routines import ScipyRoutine

_TYPES = {
    dtypes.float32: "float",
    dtypes.float64: "double",
    dtypes.bool: "uint8_t",
    NOTHING: "void",
}

# Any other operator keeps its sign, or is a call. {T} is the result's type, {F} that of the
# first operand, and {U} that one unsigned.
_OPERATORS = {
    expressions.negative: "-{0}",
    expressions.quotient: "{0} / {1}",
    expressions.shift_left: "({T})(({U}){0} << {1})",
    expressions.shift_right: "({T})(({U}){0} >> {1})",
    expressions.logical_not: "!{0}",
    expressions.both: "{0} && {1}",
    expressions.either: "{0} || {1}",
    expressions.select: "{0} ? {1} : {2}",
    expressions.CAST: "({T}){0}",
    expressions.REINTERPRET: "(union {{ {F} from; {T} to; }}){{{0}}}.to",
    functions.unsigned_less: "({U}){0} < ({U}){1}",
    functions.unsigned_remainder: "({T})(({U}){0} % ({U}){1})",
    functions.is_present: "{0} != NULL",
    functions.as_integer: "(intptr_t){0}",
    functions.prefetch: "__builtin_prefetch({0})",
    functions.clear_bytes: "memset({0}, 0, {1})",
    functions.count_work: "frame->work_left -= {0}",
    functions.as_address: "(void *)(intptr_t){0}",
    functions.call_out: "TRY(call_out(frame, {0}, {1}, {2}))",
    functions.call_lapack: "call_lapack(frame, {0}, {1}, {2}, (void *[]){{{3}, {4}, {5}, {6}}})",
    functions.list_stored_at: "(void *)({0}->store + {1})",
    functions.list_swap: "list_swap(&{0}, &{1})",
    functions.list_drop: "list_assign(&{0}, NULL)",
    functions.list_receive: "list_assign(&{0}, (list *)(intptr_t){1})",
    functions.list_deliver: "(intptr_t)list_retain({0})",
    functions.list_bytes_at: "(void *)({0}->items + {1})",
    functions.list_take_item: "list_assign(&{0}, list_item({1}, {2}))",
}
_CHANGING_A_LIST = {
    *(functions.list_create, functions.list_assign, functions.list_copy, functions.list_room),
    *(functions.list_set_item, functions.list_add_item, functions.list_add),
    *(functions.list_ragged_room, functions.list_reserve),
}
"""They take their first operand by reference."""


def c_type(dtype: DType, lanes: int = 1) -> str:
    return f"{dtype.name}x{lanes}" if lanes > 1 else _TYPES.get(dtype) or f"{dtype.name}_t"


def vector_type(dtype: DType, lanes: int) -> str:
    """The declaration of its `c_type`."""
    traits = f"vector_size({lanes * dtype.size}), aligned({dtype.size})"
    return f"typedef {c_type(dtype)} {c_type(dtype, lanes)} __attribute__(({traits}));\n"


def literal(x: Literal) -> str:
    if x.lanes > 1:
        each = literal(Literal(x.value, x.dtype))
        return f"({c_type(x.dtype, x.lanes)}){{{', '.join([each] * x.lanes)}}}"
    if x.dtype is dtypes.int64:
        text = "INT64_MIN" if x.value == x.dtype.min else f"{int(x.value)}LL"
    elif not x.dtype.is_floating:
        text = str(int(x.value))
    elif math.isfinite(x.value):
        text = repr(float(x.value)) + _suffix(x.dtype)
    else:
        name = "NAN" if math.isnan(x.value) else "-INFINITY" if x.value < 0 else "INFINITY"
        return f"(({c_type(x.dtype)}){name})"
    return f"({text})" if text.startswith("-") else text


def _suffix(dtype: DType) -> str:
    return "f" if dtype is dtypes.float32 else ""


def is_call(operator: Operator) -> bool:
    """Whether its C needs no parentheses, around it or around its operands."""
    is_plain = operator not in _OPERATORS and not isinstance(operator, Foreign)
    return is_plain and operator.name.isidentifier()


def _complex_part(operator: functions.ComplexPart, operands: Sequence[str], dtype: DType) -> str:
    """The C compiler makes one call for both parts."""
    pairs = zip(operands[::2], operands[1::2], strict=True)
    given = ", ".join(
        "__builtin_complex(({0})({1}), ({0})({2}))".format(c_type(dtype), *x) for x in pairs
    )
    part = "__imag__" if operator.is_imaginary else "__real__"
    return f"({part} __builtin_{operator.name}{_suffix(dtype)}({given}))"


def applied(x: Apply, operands: Sequence[str]) -> str:
    operator, first = x.operator, x.operands[0].dtype if x.operands else dtypes.int64
    if isinstance(operator, Foreign):
        text = operator.text.format(*operands, T=c_type(first), f=_suffix(first))
        return f"({'_Bool' if x.dtype.is_bool else c_type(x.dtype)}){text}"
    if isinstance(operator, functions.ComplexPart):
        return _complex_part(operator, operands, first)
    if isinstance(operator, ScipyRoutine):
        return routine_call(operator, operands)
    if is_call(operator):
        name = operator.name if isinstance(operator, Procedure) else operator.name + _suffix(first)
        return f"{name}({'&' if operator in _CHANGING_A_LIST else ''}{', '.join(operands)})"
    text = _OPERATORS.get(operator, f"{{0}} {operator.name} {{1}}").format(
        *operands, T=c_type(x.dtype), F=c_type(first), U=f"uint{8 * first.size}_t"
    )
    is_promoted = x.dtype.is_integer and x.dtype.size < dtypes.int32.size  # C computes in `int`.
    return f"({c_type(x.dtype)})({text})" if is_promoted else text
