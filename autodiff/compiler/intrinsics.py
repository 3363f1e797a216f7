"""The primitives that only the compiler puts into programs."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from autodiff.base import dtypes
from autodiff.base.dtypes import as_dtype
from autodiff.base.errors import FailedPreconditionError, ResourceExhaustedError
from autodiff.base.origins import Origin
from autodiff.base.specs import Array, Spec
from autodiff.compiler.program import Node, Value, constant, instruction
from autodiff.compiler.settling import settle
from autodiff.graph.definitions import Definition
from autodiff.graph.op_types import Effect
from autodiff.graph.primitives import Primitive
from autodiff.loops.expressions import Literal, Number, equal, select
from autodiff.loops.functions import fabs, list_copy, list_size, sqrt
from autodiff.loops.grids import Grid, Listed, Stored
from autodiff.loops.kernels.products import flipped, multiply
from autodiff.loops.memory import ListSlot
from autodiff.loops.writer import Writer
from autodiff.ops.base.effects import holds, write_requirement
from autodiff.ops.base.elementwise import POW
from autodiff.ops.linalg.products import MATMUL, spell_product
from autodiff.ops.lists.elements import count_pass_over, room_for
from autodiff.ops.lists.lists import LIST_NEW, append, holding


def blank(spec: Spec, origin: Origin, nodes: list[Node]) -> Value:
    """What stands where no value is ever computed. For a list, that is a real and empty one."""
    if not spec.depth:
        return Value(Spec(spec.dtype, spec.shape, blank=True))
    return empty_list(spec, origin, nodes)


def empty_list(spec: Spec, origin: Origin, nodes: list[Node]) -> Value:
    size = constant(np.array(0, np.int32))
    nodes.append(instruction(LIST_NEW, [size], origin, dtype=spec.dtype, depth=spec.depth))
    return nodes[-1].outputs[0]


KEEP = Primitive(
    "Keep",
    lambda *values: [],
    numpy="None",
    effect=Effect.CHECK,
    can_fail=lambda *values: not all(value.is_known for value in values),
)
"""Keeps alive what a control dependency asked for, since computing it may raise."""

SETTLE = Primitive("Settle", lambda *_, **__: [], numpy=settle, effect=Effect.CHECK, can_fail=True)
"""Shows the session the values of `variables`, until the next one, which names none."""


CALL_OUT = Primitive("CallOut", list, numpy="", effect=Effect.OUTSIDE, can_fail=True)
"""Among named sizes, stands for its `callout`, which keeps the specs that NumPy needs."""


def _native_copy(writer: Writer, result: Spec, x: Grid) -> Grid:
    if not isinstance(x, Listed):
        return x  # Lowering gives every mutable value, and no other, memory of its own.
    slot = ListSlot()
    copied = list_copy(slot, x.slot)
    writer.require(copied, "there is no memory to copy a list", error=ResourceExhaustedError)
    count_pass_over(writer, x)
    return Listed(result, slot)


COPY = Primitive(
    "Copy",
    lambda x: x,
    numpy="np.array({0}, order='C')",
    spell=lambda x: "list({0})" if x.depth else None,
    native=_native_copy,
    any_size=True,
    fresh=True,
)

CONTIGUOUS = Primitive("Contiguous", lambda x: x, numpy="np.ascontiguousarray({0})")

TRANSPOSED = Primitive(
    "Transposed",
    lambda x: x.like(x.shape[::-1]),
    numpy="{0}.T",
    native=lambda writer, result, x: writer.stored(flipped(x)),
    any_size=True,
)
"""A matrix that C lays out anew, once, for all the products that take it transposed."""

MATMUL_PLUS = Primitive(
    "MatMulPlus",
    lambda a, b, plus, **attributes: MATMUL.infer(a, b, **attributes),
    numpy="",
    spell=lambda a, b, plus, **attributes: f"{spell_product(a, b, **attributes)} + {{2}}",
    native=multiply,
    any_size=True,
    fresh=True,
)
"""A product, and a bias or a running total that is added as each of its tiles is stored."""


def record_of(count: int) -> Spec:
    return Spec(dtypes.float64, (count,))


def _native_append_record(writer: Writer, result: Spec, items: Listed, *numbers: Grid) -> Grid:
    end = writer.index(list_size(items.slot))
    record = room_for(writer, items, end, record_of(len(numbers)), zeroed=False)
    for position, number in enumerate(numbers):
        writer.assign(record[[position]], number[()])
    return Listed(result, items.slot)


def _spell_append_record(*inputs: Spec) -> str:
    return "{kernel}({0}, (" + "".join(f"{{{k}}}, " for k in range(1, len(inputs))) + "))"


APPEND_RECORD = Primitive(
    "AppendRecord",
    lambda items, *numbers: holding(items, record_of(len(numbers))),
    numpy=append,
    spell=_spell_append_record,
    native=_native_append_record,
    updates=True,
)
"""Stacks some numbers that float64 holds exactly. On NumPy they are a tuple, for `Field`."""

FIELD = Primitive(
    "Field",
    lambda record, *, position, dtype: Spec(dtype, ()),
    numpy="{dtype}({0}[{position}])",
    native=lambda writer, result, record, *, position, dtype: Stored(
        result, writer.compute(record[[position]], dtype)
    ),
    fresh=True,
)


def _multiplied_out(writer: Writer, base: Number, halves: int) -> Number:
    square = writer.compute(fabs(base) if halves % 2 else base)
    # Unlike `sqrt`, `pow` takes -0 for 0 and -infinity for infinity.
    root = select(equal(base, -math.inf), math.inf, fabs(sqrt(base)))
    power = writer.compute(root if halves % 2 else 1, base.dtype)
    for bit in f"{halves // 2:b}"[::-1]:
        power = writer.compute(power * square) if int(bit) else power
        square = writer.compute(square * square)
    return power


def _divided_out(writer: Writer, base: Number, halves: int) -> Number:
    """1 over a power, which would overflow where the result is subnormal. So the base is first
    scaled toward 1 by a power of 4, which is exact, and the dividend makes up for that."""

    def scale(bits: int) -> Number:
        return writer.compute(select(fabs(base) > 1, Literal(2.0**-bits, base.dtype), 2.0**bits))

    fours = math.ceil((np.finfo(base.dtype.numpy).nmant + 2) / halves)
    divisor = _multiplied_out(writer, writer.compute(base * scale(2 * fours)), halves)
    return writer.compute(scale(fours * halves) / divisor)


def _native_fixed_power(writer: Writer, result: Spec, x: Grid, y: Grid, *, halves: int) -> Grid:
    write = _divided_out if halves < 0 else _multiplied_out
    return writer.computed(result, lambda place: write(writer, x[place], abs(halves)), x)


FIXED_POWER = Primitive(
    "FixedPower",
    lambda x, y, **_: x.like(x.shape),
    numpy=POW.numpy,
    native=_native_fixed_power,
    any_size=True,
    elementwise=True,
    fresh=True,
    weight=8,
)
"""A float to the power of a constant that is so many `halves`. In C, products and a square root."""


def fail(*, message: str) -> None:
    raise ValueError(message)


def _native_fail(writer: Writer, result: None, *, message: str) -> None:
    writer.require(False, message)


FAIL = Primitive(
    "Fail", lambda **_: [], numpy=fail, native=_native_fail, effect=Effect.CHECK, can_fail=True
)
"""Stands for an op that cannot work with the shapes of this run. It raises if it is reached."""


def check_initialized(is_initialized: Array, *, message: str) -> None:
    if not is_initialized:
        raise ValueError(message)


CHECK_INITIALIZED = Primitive(
    "CheckInitialized",
    lambda is_initialized, **_: [],
    numpy=check_initialized,
    native=lambda writer, result, flag, *, message: write_requirement(
        writer, flag, message, error=FailedPreconditionError
    ),
    effect=Effect.CHECK,
    can_fail=lambda is_initialized: not holds(is_initialized),
    raises=FailedPreconditionError,
)


@dataclass(eq=False)
class ShapeRule:
    """An op's shape rule, to apply once more is known: to specs, or to arrays in a run."""

    definition: Definition
    attributes: dict[str, Any]
    passed: set[Any] = field(default_factory=set)

    def __call__(self, *arrays: Array) -> None:
        shapes = tuple([array.shape for array in arrays])
        if shapes not in self.passed:
            specs = [Spec(as_dtype(array.dtype), array.shape) for array in arrays]
            self.definition.infer(*specs, **self.attributes)
            if len(self.passed) > 256:
                self.passed.clear()
            self.passed.add(shapes)


def _infer_guard(*inputs: Spec, rule: ShapeRule) -> list[Spec]:
    rule.definition.infer(*inputs, **rule.attributes)
    return []


def check_shapes(*arrays: Array, rule: Callable[..., None]) -> None:
    rule(*arrays)


GUARD = Primitive(
    "Guard",
    _infer_guard,
    numpy=check_shapes,
    native=lambda *_, **__: None,
    any_size=True,
    reads_only_shape=True,
    effect=Effect.CHECK,
    can_fail=lambda *inputs: not all(spec.is_static for spec in inputs),
)
"""Applies a shape rule in a run, where the shapes were not known before. NumPy alone would often
broadcast what the op refuses."""
