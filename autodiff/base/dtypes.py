"""The element types of tensors."""

from __future__ import annotations

import builtins
from typing import Any

import numpy as np

__all__ = [
    "DType",
    "as_dtype",
    "bool",
    "complex64",
    "complex128",
    "double",
    "float16",
    "float32",
    "float64",
    "half",
    "int8",
    "int16",
    "int32",
    "int64",
    "string",
    "uint8",
]


class DType:
    """An element type. There is one instance of each, and `as_dtype` finds it.

    >>> tf.float32.is_floating, tf.float32 == np.float32, tf.int8.max
    (True, True, 127)
    """

    def __init__(self, name: str, numpy_type: type) -> None:
        self.name = name
        self.as_numpy_dtype: Any = numpy_type
        self.numpy: np.dtype[Any] = np.dtype(numpy_type)
        self.size = self.numpy.itemsize
        self.is_floating = self.numpy.kind == "f"
        self.is_integer = self.numpy.kind in "iu"
        self.is_unsigned = self.numpy.kind == "u"
        self.is_bool = self.numpy.kind == "b"
        self.is_complex = self.numpy.kind == "c"
        self.is_inexact = self.is_floating or self.is_complex
        self.is_numeric = self.is_inexact or self.is_integer
        self.is_quantized = False
        self.is_numpy_compatible = True

    @property
    def base_dtype(self) -> DType:
        return self

    @property
    def real_dtype(self) -> DType:
        """That of the two parts of a complex number. Any other dtype is its own."""
        return (float32 if self is complex64 else float64) if self.is_complex else self

    @property
    def min(self) -> Any:
        return self._limits().min

    @property
    def max(self) -> Any:
        return self._limits().max

    def _limits(self) -> Any:
        if not (self.is_floating or self.is_integer):
            raise TypeError(f"{self.name} has no smallest or largest value.")
        return np.finfo(self.numpy) if self.is_floating else np.iinfo(self.numpy)

    def is_compatible_with(self, other: Any) -> builtins.bool:
        return self is as_dtype(other)

    def __eq__(self, other: object) -> builtins.bool:
        try:
            return self is as_dtype(other)
        except TypeError:
            return False

    __hash__ = object.__hash__

    def __reduce__(self) -> tuple[Any, ...]:
        return as_dtype, (self.name,)

    def __repr__(self) -> str:
        return f"tf.{self.name}"

    def __str__(self) -> str:
        return f"<dtype: '{self.name}'>"


half = float16 = DType("float16", np.float16)
float32 = DType("float32", np.float32)
double = float64 = DType("float64", np.float64)
complex64 = DType("complex64", np.complex64)
complex128 = DType("complex128", np.complex128)
int8 = DType("int8", np.int8)
int16 = DType("int16", np.int16)
int32 = DType("int32", np.int32)
int64 = DType("int64", np.int64)
uint8 = DType("uint8", np.uint8)
bool = DType("bool", np.bool_)
string = DType("string", np.object_)

FLOATS = (float16, float32, float64)
INTEGERS = (int8, int16, int32, int64, uint8)
INDICES = (int32, int64)
COMPLEX = (complex64, complex128)
INEXACT = FLOATS + COMPLEX
REALS = FLOATS + INTEGERS
NUMBERS = REALS + COMPLEX
ALL = (*NUMBERS, bool, string)

_BY_NUMPY = {dtype.numpy: dtype for dtype in ALL}
_BY_NAME = {dtype.name: dtype for dtype in ALL} | {
    "half": float16,
    "float": float32,
    "double": float64,
}


def as_dtype(type_value: Any) -> DType:
    """Return the `DType` that a name, a NumPy type or a Python type stands for.

    >>> tf.as_dtype("double"), tf.as_dtype(np.int32), tf.as_dtype(float)
    (tf.float64, tf.int32, tf.float32)
    """
    if isinstance(type_value, DType):
        return type_value
    found = None
    if type_value is float:
        found = float32
    elif isinstance(type_value, str):
        found = _BY_NAME.get(type_value)
    elif isinstance(type_value, np.dtype) or _is_scalar_type(type_value):
        numpy = np.dtype(type_value)
        found = string if numpy.kind in "SU" else _BY_NUMPY.get(numpy.newbyteorder("="))
    if found is None:
        raise TypeError(f"{type_value!r} is not a supported dtype. Use one of {names(ALL)}.")
    return found


def _is_scalar_type(value: Any) -> builtins.bool:
    """NumPy takes any other class to mean objects, and so strings."""
    scalars = (np.generic, int, complex, str, bytes)
    return value is object or (isinstance(value, type) and issubclass(value, scalars))


def is_differentiable(dtype: DType) -> builtins.bool:
    """Whether a derivative flows through values of this type.

    `is_floating` asks something else: whether they are real numbers that round.
    """
    return dtype.is_inexact


def complex_of(dtype: DType) -> DType:
    """The narrowest complex dtype that holds every number of a float or complex one."""
    return complex128 if dtype.real_dtype is float64 else complex64


def in_double(dtype: DType) -> DType:
    """float64 for a float, complex128 for a complex number, and any other dtype as it is."""
    return complex128 if dtype.is_complex else float64 if dtype.is_floating else dtype


def names(dtypes: tuple[DType, ...]) -> str:
    return ", ".join(dtype.name for dtype in dtypes)
