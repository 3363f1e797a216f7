"""The operators that go by a name: mathematics, memory, and lists."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from autodiff.base import dtypes
from autodiff.base.dtypes import FLOATS, DType, int64
from autodiff.loops.expressions import (
    ADDRESS,
    LIST,
    NOTHING,
    Number,
    Operator,
    bit_and,
    bit_or,
    both,
    equal,
    not_equal,
    pair,
    parts,
    select,
)

CALL_WEIGHT = 24


def _instruction(name: str, arity: int = 1, weight: int = 0) -> Operator:
    return Operator(name, (FLOATS,) * arity, weight=weight)


def _call(name: str, *takes: Any, gives: DType | None = None) -> Operator:
    return Operator(name, takes, gives, CALL_WEIGHT, vectorises=False)


fabs, floor, ceil, rint = map(_instruction, ("fabs", "floor", "ceil", "rint"))
copysign, sqrt = _instruction("copysign", 2), _instruction("sqrt", weight=4)
multiply_add = _instruction("multiply_add", 3)
"""a * b + c, rounded once where the processor can."""

_OF_ONE = "acos acosh asin asinh atan atanh cos cosh erf erfc exp expm1 lgamma log log1p sin sinh"
LIBRARY = {name: _call(name, FLOATS) for name in f"{_OF_ONE} tan tgamma trunc".split()}
"""The system's mathematical functions. They keep a loop from being vectorised."""
LIBRARY |= {name: _call(name, FLOATS, FLOATS) for name in ("atan2", "fmod", "hypot", "pow")}


@dataclass(eq=False)
class ComplexPart(Operator):
    """One part of the result of a complex function of the system's, from those of its operands."""

    is_imaginary: bool = False


def _complex_call(name: str, arity: int) -> Callable[..., Number]:
    both_parts = [
        ComplexPart(f"c{name}", (FLOATS,) * 2 * arity, None, CALL_WEIGHT, False, is_imaginary)
        for is_imaginary in (False, True)
    ]
    return lambda *zs: pair(*(one(*(x for z in zs for x in parts(z))) for one in both_parts))


_COMPLEX_OF_ONE = "acos acosh asin asinh atan atanh cos cosh exp log sin sinh sqrt tan tanh"
COMPLEX_LIBRARY = {name: _complex_call(name, 1) for name in _COMPLEX_OF_ONE.split()}
"""NumPy calls the same functions, so cuts, signed zeros and infinities are as they are there."""
COMPLEX_LIBRARY["pow"] = _complex_call("pow", 2)

unsigned_less = Operator("unsigned_less", (int64, int64), dtypes.bool)
unsigned_remainder = Operator("unsigned_remainder", (int64, int64), int64)


def is_nan(x: Number) -> Number:
    return not_equal(x, x)


def is_infinite(x: Number) -> Number:
    if x.dtype.is_complex:
        return bit_or(*map(is_infinite, parts(x)))
    return equal(fabs(x), math.inf)


def is_finite(x: Number) -> Number:
    return bit_and(*map(is_finite, parts(x))) if x.dtype.is_complex else fabs(x) < math.inf


def is_normal(x: Number) -> Number:
    return is_finite(x) & (larger_part(x) >= float(np.finfo(x.dtype.numpy).tiny))


def larger_part(x: Number) -> Number:
    """The absolute value of a float. For a complex number, a cheap one within a factor of 1.5."""
    return maximum(*map(fabs, parts(x))) if x.dtype.is_complex else fabs(x)


def maximum(a: Number, b: Number) -> Number:
    """As in NumPy, a NaN on either side wins."""
    return select((a > b) | is_nan(a), a, b)


def minimum(a: Number, b: Number) -> Number:
    return select((a < b) | is_nan(a), a, b)


def lesser(a: Number | int, b: Number | int) -> Number:
    """The smaller of two integers."""
    return select(a < b, a, b)


def is_within(x: Number, start: Number | int, stop: Number | int) -> Number:
    return both(x >= start, x < stop)


def signed(bits: int) -> int:
    """The int64 that has these 64 bits."""
    return bits - (1 << 64) if bits >> 63 else bits


opaque = _call("opaque", int64, gives=int64)
"""An index that is computed from data. It keeps the loop around it scalar."""
prefetch = Operator("prefetch", (ADDRESS,), NOTHING)
is_present = Operator("is_present", (ADDRESS,), dtypes.bool)
as_integer = Operator("as_integer", (ADDRESS,), int64)
as_address = Operator("as_address", (int64,), ADDRESS)
clear_bytes = _call("clear_bytes", ADDRESS, int64, gives=NOTHING)
copy_bytes = _call("copy_bytes", ADDRESS, ADDRESS, int64, gives=NOTHING)
"""(target, source, count)"""
count_work = _call("count_work", int64, gives=NOTHING)
"""Brings the next look for Ctrl-C nearer."""
call_out = _call("call_out", ADDRESS, ADDRESS, int64, gives=NOTHING)
"""(an array that holds a Python function, the integers for it, its number of results). If that
raises, the run ends."""
call_lapack = _call("call_lapack", int64, *[ADDRESS] * 6, gives=NOTHING)
"""(a place in `kernels.lapack.ROUTINES`, sizes, steps in bytes, four operands), as NumPy passes
them to a generalised ufunc. Operands that it does not take are ignored."""

# A list has an element, or none yet, at each index below its size. Its elements are tensors of one
# size in bytes, or lists. The operators that give a bool give False if memory ran out.
list_size = _call("list_size", LIST, gives=int64)
list_create = _call("list_create", LIST, int64, gives=dtypes.bool)
"""(list, size)"""
list_assign = _call("list_assign", LIST, LIST, gives=NOTHING)
list_drop = _call("list_drop", LIST, gives=NOTHING)
list_copy = _call("list_copy", LIST, LIST, gives=dtypes.bool)
list_receive = _call("list_receive", LIST, int64, gives=NOTHING)
list_deliver = _call("list_deliver", LIST, gives=int64)
"""These two pass a list in and out of a region, as an integer."""
list_element = _call("list_element", LIST, int64, gives=ADDRESS)
"""(list, index): where the element is, if `is_present`."""
list_bytes_at = Operator("list_bytes_at", (LIST, int64), ADDRESS)
"""(list, offset in bytes), for an element that is surely there."""
list_room = _call("list_room", LIST, int64, int64, dtypes.bool, gives=ADDRESS)
"""(list, index, bytes, whether a new element is zeroed): where to write it, if `is_present`."""
list_ragged_room = _call("list_ragged_room", LIST, int64, int64, int64, dtypes.bool, gives=ADDRESS)
"""(list, index, rank, bytes, whether a new element is zeroed). In a ragged list, `list_element` is
a header of int64: where the element is in the list's store, its room, and then its sizes."""
list_stored_at = Operator("list_stored_at", (LIST, int64), ADDRESS)
list_reserve = _call("list_reserve", LIST, int64, gives=ADDRESS)
"""(list, bytes): its store as plain memory of at least that size, if `is_present`."""
list_reserved = _call("list_reserved", LIST, gives=ADDRESS)
list_swap = _call("list_swap", LIST, LIST, gives=NOTHING)
list_clear = _call("list_clear", LIST, int64, gives=NOTHING)
list_take_item = _call("list_take_item", LIST, LIST, int64, gives=NOTHING)
"""(target, list of lists, index)"""
list_set_item = _call("list_set_item", LIST, int64, LIST, gives=dtypes.bool)
list_add_item = _call("list_add_item", LIST, int64, LIST, int64, gives=dtypes.bool)
list_add = _call("list_add", LIST, LIST, int64, gives=dtypes.bool)
"""These two add cotangent lists. The last operand is the size of their floats."""
