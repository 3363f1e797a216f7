"""Arithmetic and casts, element by element with broadcasting."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from autodiff.base import dtypes, specs
from autodiff.base.dtypes import INEXACT, NUMBERS, REALS, DType
from autodiff.base.specs import Array, Spec
from autodiff.graph.batches import on_last_axes
from autodiff.graph.bundles import Bundle
from autodiff.graph.composites import Composite
from autodiff.graph.primitives import Primitive
from autodiff.graph.scopes import graph_of
from autodiff.graph.tensor import Tensor, TensorLike
from autodiff.loops import expressions, functions
from autodiff.loops.expressions import Literal, Number, Operator, Register, select
from autodiff.loops.functions import LIBRARY, fabs
from autodiff.loops.grids import Grid
from autodiff.loops.kernels import complex_math
from autodiff.loops.mapping import IntegerCheck, mapped
from autodiff.loops.procedures import Style, procedure
from autodiff.loops.writer import Writer
from autodiff.ops.base import branch_cuts
from autodiff.ops.base.arrays import regular
from autodiff.ops.base.calling import public
from autodiff.ops.base.complex_numbers import COMPLEX_ABS, COMPLEX_SIGN, CONJ
from autodiff.ops.base.conversion import as_tensor, convert_to_tensor, operands
from autodiff.ops.base.pointwise import also_sparse, binary, composed, pointwise, staircase, unary

__all__ = [
    "abs",
    "add",
    "add_n",
    "cast",
    "divide",
    "maximum",
    "minimum",
    "multiply",
    "negative",
    "pow",
    "realdiv",
    "reciprocal",
    "sign",
    "square",
    "squared_difference",
    "subtract",
    "truediv",
]


def _neutral(
    number: int, *positions: int, integers_only: bool = False
) -> Callable[..., int | None]:
    """The shortcut of an op that leaves one operand as it is when the other is this scalar."""

    def shortcut(result: Spec, *inputs: Spec) -> int | None:
        if integers_only and not result.dtype.is_integer:
            return None
        neutral = (k for k in positions if inputs[k].shape == () and inputs[k].entries == (number,))
        return next((1 - k for k in neutral), None)

    return shortcut


def _arithmetic(
    name: str, among: tuple[DType, ...], element: Operator, python: Any, **traits: Any
) -> Primitive:
    form = f"{{0}} {element.name} {{1}}"
    return pointwise(name, among, form, element, lambda sympy, x, y: python(x, y), **traits)


# Adding 0.0 is not neutral: it turns -0.0 into 0.0.
ADD = _arithmetic(
    "AddV2",
    (*NUMBERS, dtypes.string),
    expressions.add,
    operator.add,
    shortcut=_neutral(0, 0, 1, integers_only=True),
)
SUB = _arithmetic("Sub", NUMBERS, expressions.subtract, operator.sub, shortcut=_neutral(0, 1))
MUL = _arithmetic(
    "Mul", NUMBERS, expressions.multiply, operator.mul, shortcut=_neutral(1, 0, 1), factors=(0, 1)
)
REAL_DIV = _arithmetic(
    "RealDiv", INEXACT, expressions.divide, operator.truediv, shortcut=_neutral(1, 1), factors=(0,)
)
NEG = pointwise("Neg", NUMBERS, "-{0}", lambda x: -x, lambda sympy, x: -x)
SQUARE = pointwise("Square", NUMBERS, "{0} * {0}", lambda x: x * x, lambda sympy, x: x**2)
RECIPROCAL = pointwise("Reciprocal", INEXACT, "1 / {0}", lambda x: 1 / x, lambda sympy, x: 1 / x)
ABS = pointwise(
    "Abs",
    REALS,
    "np.abs({0})",
    fabs,
    "Abs",
    for_integers=lambda x: select(x < 0, -x, x),
    piece=lambda result, x: np.sign(x),
)


def _sign(x: Number) -> Number:
    above, below = (expressions.cast(side, dtypes.int32) for side in (x > 0, x < 0))
    return select(functions.is_nan(x), x, expressions.cast(above - below, x.dtype))


SIGN = pointwise("Sign", REALS, "np.sign({0})", _sign, "sign", piece=staircase)


def _larger_side(result: Array, x: Array, y: Array) -> Any:
    return np.sign(x - y)


MAXIMUM = pointwise(
    "Maximum", REALS, "np.maximum({0}, {1})", functions.maximum, "Max", piece=_larger_side
)
MINIMUM = pointwise(
    "Minimum", REALS, "np.minimum({0}, {1})", functions.minimum, "Min", piece=_larger_side
)


def _expand_squared_difference(x: Tensor, y: Tensor) -> Tensor:
    difference = x - y
    return difference * CONJ(difference) if x.dtype.is_complex else SQUARE(difference)


def _squared_difference_form(sympy: Any, x: Any, y: Any, *, T: DType = dtypes.float64) -> Any:
    return (sympy.Abs(x - y) if T.is_complex else x - y) ** 2


SQUARED_DIFFERENCE = composed(
    "SquaredDifference", NUMBERS, _expand_squared_difference, _squared_difference_form
)


@procedure(Style.INLINE)
def _integer_power(writer: Writer, base: Register, exponent: Register) -> Number:
    result = writer.compute(1, base.dtype)
    with writer.repeat(exponent > 0):
        writer.assign(result, select((exponent & 1) > 0, result * base, result))
        writer.assign(base, base * base)
        writer.assign(exponent, exponent >> 1)
    return result


def power(x: Array, y: Array) -> Any:
    # NumPy takes a square root for a scalar exponent of 0.5, which differs from pow at -0 and -inf.
    if x.dtype.kind == "f" and y.size == 1 and y == 0.5:
        return np.where(x == -np.inf, -x, np.power(x, y)) + 0
    return np.power(x, y)


POW = pointwise(
    "Pow",
    NUMBERS,
    power,
    LIBRARY["pow"],
    "Pow",
    for_integers=_integer_power,
    for_complex=complex_math.power,
    cut=branch_cuts.of_power,
    check=IntegerCheck(lambda x, y: y >= 0, "integers to negative integer powers are not allowed"),
    shortcut=_neutral(1, 1),
)

subtract = binary(SUB, "Return x - y.", "subtract(5, 2)", "3")
multiply = binary(MUL, "Return x * y.", "multiply(5, 2)", "10")
realdiv = binary(REAL_DIV, "Return x / y, for floats.", "realdiv(5.0, 2)", "2.5")
squared_difference = binary(
    SQUARED_DIFFERENCE, "Return abs(x - y) ** 2.", "squared_difference(5, 2)", "9"
)
pow = binary(POW, "Return x to the power y.", "pow(2, 3)", "8")
maximum = binary(MAXIMUM, "Return the larger, or NaN if either is.", "maximum(1, 2)", "2")
minimum = binary(MINIMUM, "Return the smaller, or NaN if either is.", "minimum(1, 2)", "1")
negative = also_sparse(unary(NEG, "Return -x.", "negative(2)", "-2"))
square = also_sparse(unary(SQUARE, "Return x * x.", "square(3)", "9"))
reciprocal = unary(RECIPROCAL, "Return 1 / x.", "reciprocal(4.0)", "0.25")
abs = also_sparse(
    unary(ABS, "Return the absolute value, which is real.", "abs(-2)", "2", COMPLEX_ABS)
)
sign = also_sparse(unary(SIGN, "Return x / abs(x), and 0 for 0.", "sign(-2)", "-1", COMPLEX_SIGN))


@public
def add(x: Any, y: Any, name: str | None = None) -> Tensor:
    """Return x + y.

    >>> print(tf.add(5, 2).eval())
    7
    """
    return ADD(*operands(x, y), name=name or "Add")


def true_operands(x: Any, y: Any) -> tuple[Tensor, Tensor]:
    """The operands of a true division, in which integers become floats that can hold them."""
    x, y = operands(x, y)
    if x.dtype is y.dtype and x.dtype.is_integer:
        wide = dtypes.float64 if x.dtype.size >= 4 else dtypes.float32
        return cast(x, wide), cast(y, wide)
    return x, y


@public
def truediv(x: Any, y: Any, name: str | None = None) -> Tensor:
    """Return x / y, in floats also for integers.

    >>> print(tf.truediv(5, 2).eval())
    2.5
    """
    return REAL_DIV(*true_operands(x, y), name=name or "truediv")


divide = truediv


def _infer_add_n(*terms: Spec) -> Spec:
    shape = functools.reduce(specs.merge_shapes, (term.shape for term in terms))
    return Spec(specs.same_dtype(*terms, among=NUMBERS), shape)


ADD_N = Composite(
    "AddN", lambda *terms: functools.reduce(ADD, terms), infer=_infer_add_n, batching=on_last_axes
)


@public
def add_n(inputs: Sequence[Any], name: str | None = None) -> Tensor:
    """Return the sum of tensors of one shape.

    >>> print(tf.add_n([1, 2, 3]).eval())
    6
    """
    if not isinstance(inputs, list | tuple) or not inputs:
        raise ValueError(f"add_n takes a list of at least one tensor, not {inputs!r}.")
    return ADD_N(*operands(*inputs), name=name)


def _infer_cast(x: Spec, *, DstT: DType) -> Spec:
    if dtypes.string in (x.dtype, DstT):
        raise TypeError("strings cannot be cast; use tf.as_string for numbers")
    is_partial_shape = x.dtype in dtypes.INDICES and DstT in dtypes.INDICES and not x.is_known
    return Spec(DstT, x.shape, x.entries if is_partial_shape else None)


def float_to_integer(x: Array, *, DstT: Any) -> Any:
    # What does not fit becomes the least integer on every processor, as it does on x86.
    x = x.real
    wide: Any = np.int64 if DstT is np.int64 else np.int32
    least = np.float64(np.iinfo(wide).min)
    return np.where(np.abs(x) < -least, x, least).astype(wide).astype(DstT)


def _converted(x: Number, dtype: DType) -> Number:
    if x.dtype.is_bool and dtype.is_inexact:  # A choice vectorises where a conversion does not.
        return select(x, Literal(1, dtype), 0)
    if x.dtype.is_inexact and dtype.is_integer:
        x = expressions.real_part(x)
        wide = dtypes.int64 if dtype is dtypes.int64 else dtypes.int32
        return select(fabs(x) < -float(wide.min), expressions.cast(x, wide), wide.min)
    return x


def _native_cast(writer: Writer, result: Spec, x: Grid, *, DstT: DType) -> Grid:
    return mapped(writer, result, lambda number: _converted(number, DstT), [x])


def _spell_cast(x: Spec, *, DstT: DType) -> str | None:
    if x.dtype.is_inexact and DstT.is_integer:
        return None
    return (
        "{0}.real.astype({DstT})"
        if x.dtype.is_complex and DstT.is_floating
        else "{0}.astype({DstT})"
    )


def _cast_form(sympy: Any, x: Any, *, DstT: DType, T: DType = dtypes.float64) -> Any:
    if T.is_bool != DstT.is_bool:
        return sympy.Piecewise((1, x), (0, True)) if T.is_bool else sympy.Ne(x, 0)
    x = sympy.re(x) if T.is_complex and not (DstT.is_complex or DstT.is_bool) else x
    return sympy.sign(x) * sympy.floor(sympy.Abs(x)) if DstT.is_integer and T.is_inexact else x


CAST = Primitive(
    "Cast",
    _infer_cast,
    numpy=float_to_integer,
    spell=_spell_cast,
    native=_native_cast,
    sympy=_cast_form,
    shortcut=lambda result, x, **_: 0 if result.dtype is x.dtype else None,
    elementwise=True,
    fresh=True,
    any_size=True,
)


@also_sparse
@public
def cast(x: Any, dtype: Any, name: str | None = None) -> Tensor:
    """Return the tensor in another dtype. Floats are cut toward 0, and a complex number that
    becomes a real one loses its imaginary part.

    Python's numbers are rounded only once, to `dtype`, and never to float32 on the way.

    >>> tf.cast([1.7, -1.7], tf.int32).eval().tolist()
    [1, -1]
    """
    dtype = dtypes.as_dtype(dtype)
    x = _with_all_digits(x, dtype, name)
    return x if x.dtype is dtype else CAST(x, DstT=dtype, name=name)


def _with_all_digits(value: Any, dtype: DType, name: str | None) -> Tensor:
    """A tensor that has lost nothing that a cast to `dtype` would keep."""
    if isinstance(value, TensorLike | Bundle) or hasattr(value, "__array__"):
        return as_tensor(value)
    if isinstance(value, list | tuple) and graph_of(value):
        return convert_to_tensor([cast(item, dtype) for item in value], name=name)
    kind = regular(value).dtype.kind
    if (dtype.is_inexact and kind in "fuO") or (dtype.is_complex and kind == "c"):
        return convert_to_tensor(value, dtype, name)
    return as_tensor(value, dtypes.float64 if kind == "f" else None)
