"""Comparisons, logic, and the choice between two tensors."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from autodiff.base import dtypes, specs
from autodiff.base.dtypes import ALL, INEXACT, REALS, DType
from autodiff.base.specs import Spec
from autodiff.graph.composites import Composite
from autodiff.graph.primitives import Primitive
from autodiff.graph.tensor import Tensor
from autodiff.loops import expressions, functions
from autodiff.loops.expressions import Number, Operator, bit_and, bit_or, bit_xor
from autodiff.loops.grids import Grid
from autodiff.loops.mapping import mapped
from autodiff.loops.memory import most
from autodiff.loops.writer import Writer
from autodiff.ops.base.broadcasting import align_leading
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import as_tensor, operands
from autodiff.ops.base.pointwise import BOOL, binary, pointwise, unary

__all__ = [
    "equal",
    "greater",
    "greater_equal",
    "is_finite",
    "is_inf",
    "is_nan",
    "less",
    "less_equal",
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "not_equal",
    "where",
    "where_v2",
]


def _comparison(name: str, element: Operator, among: tuple[DType, ...] = REALS) -> Primitive:
    def formula(sympy: Any, x: Any, y: Any) -> Any:
        return sympy.Rel(x, y, element.name)

    form = f"{{0}} {element.name} {{1}}"
    return pointwise(name, among, form, element, formula, result=dtypes.bool)


LESS = _comparison("Less", expressions.less)
LESS_EQUAL = _comparison("LessEqual", expressions.less_equal)
GREATER = _comparison("Greater", expressions.greater)
GREATER_EQUAL = _comparison("GreaterEqual", expressions.greater_equal)
EQUAL = _comparison("Equal", expressions.equal, ALL)
NOT_EQUAL = _comparison("NotEqual", expressions.not_equal, ALL)

AND = pointwise("LogicalAnd", BOOL, "{0} & {1}", bit_and, "And")
OR = pointwise("LogicalOr", BOOL, "{0} | {1}", bit_or, "Or")
XOR = pointwise("LogicalXor", BOOL, "{0} ^ {1}", bit_xor, "Xor")
NOT = pointwise("LogicalNot", BOOL, "~{0}", lambda x: ~x, "Not")


def _kind_of_number(name: str, test: np.ufunc, element: Callable[[Number], Number]) -> Primitive:
    def form(sympy: Any, x: Any, *, T: dtypes.DType = dtypes.float64) -> Any:
        """For what is a number or can be shown to be finite, and for a real dtype also real."""
        is_finite = x.is_complex if T.is_complex else x.is_real
        if is_finite or x in (sympy.nan, sympy.oo, -sympy.oo):
            return sympy.S(bool(test(0.0 if is_finite else float(x))))
        raise NotImplementedError("its input may not be a finite number")

    return pointwise(name, INEXACT, f"np.{test.__name__}({{0}})", element, form, result=dtypes.bool)


IS_NAN = _kind_of_number("IsNan", np.isnan, functions.is_nan)
IS_INF = _kind_of_number("IsInf", np.isinf, functions.is_infinite)
IS_FINITE = _kind_of_number("IsFinite", np.isfinite, functions.is_finite)

less = binary(LESS, "Return x < y.", "less(1, 2)", "True")
less_equal = binary(LESS_EQUAL, "Return x <= y.", "less_equal(2, 2)", "True")
greater = binary(GREATER, "Return x > y.", "greater(1, 2)", "False")
greater_equal = binary(GREATER_EQUAL, "Return x >= y.", "greater_equal(2, 2)", "True")
equal = binary(EQUAL, "Return whether x equals y.", "equal(1, 2)", "False")
not_equal = binary(NOT_EQUAL, "Return whether x and y differ.", "not_equal(1, 2)", "True")
logical_and = binary(AND, "Return x and y.", "logical_and(True, False)", "False")
logical_or = binary(OR, "Return x or y.", "logical_or(True, False)", "True")
logical_xor = binary(XOR, "Return whether just one holds.", "logical_xor(True, True)", "False")
logical_not = unary(NOT, "Return not x.", "logical_not(True)", "False")
is_nan = unary(IS_NAN, "Return whether x is NaN.", "is_nan(np.nan)", "True")
is_inf = unary(IS_INF, "Return whether x is infinite.", "is_inf(-np.inf)", "True")
is_finite = unary(
    IS_FINITE, "Return whether x is neither infinite nor NaN.", "is_finite(np.nan)", "False"
)


def _infer_select_v2(condition: Spec, x: Spec, y: Spec) -> Spec:
    if not condition.dtype.is_bool:
        raise TypeError(f"the condition must be bool, not {condition.dtype.name}")
    return Spec(specs.same_dtype(x, y), specs.broadcast_shapes(condition.shape, x.shape, y.shape))


def _known_choice(result: Spec, condition: Spec, *sides: Spec) -> int | None:
    if condition.integers is None or len(set(condition.integers)) != 1:
        return None
    side = 0 if condition.integers[0] else 1
    fits = result.is_static and sides[side].shape == result.shape
    return side + 1 if fits or condition.shape == sides[1 - side].shape == () else None


SELECT_V2 = Primitive(
    "SelectV2",
    _infer_select_v2,
    numpy="np.where({0}, {1}, {2})",
    native=lambda writer, result, *inputs: mapped(writer, result, expressions.select, inputs),
    sympy=lambda sympy, condition, x, y: sympy.Piecewise((x, condition), (y, True)),
    shortcut=_known_choice,
    elementwise=True,
    fresh=True,
    any_size=True,
)


def _infer_select(condition: Spec, x: Spec, y: Spec) -> Spec:
    dtype = _infer_select_v2(condition.like(()), x.like(()), y.like(())).dtype
    try:
        shape = specs.merge_shapes(x.shape, y.shape)
        if condition.shape and len(condition.shape) == 1 and shape != ():
            shape = shape and specs.merge_shapes(shape, condition.shape + shape[1:])
        elif condition.shape:
            shape = specs.merge_shapes(shape, condition.shape)
    except ValueError as error:
        raise ValueError(f"{error}; tf.where_v2 broadcasts, and tf.where does not") from None
    return Spec(dtype, shape)


SELECT = Composite(
    "Select",
    lambda condition, x, y: SELECT_V2(align_leading(condition, x), x, y),
    infer=_infer_select,
)


def _native_where(writer: Writer, result: Spec, condition: Grid) -> Grid:
    rank = len(condition.shape)
    places = writer.allocate(result.like((condition.size + 1, rank)), addressable=True)
    count = writer.variable(0)
    with writer.loops(condition.shape) as place:  # Writing every place saves a branch.
        for axis, index in enumerate(place):
            writer.assign(places[[count, axis]], index)
        writer.assign(
            count,
            count + expressions.cast(expressions.cast(condition[place], dtypes.bool), dtypes.int64),
        )
    return places.viewed(result.like((writer.bounded(count, most(condition.size)), rank)))  # type: ignore[arg-type]


WHERE = Primitive(
    "Where",
    lambda condition: Spec(dtypes.int64, (None, condition.rank)),
    numpy="np.argwhere({0}).astype(np.int64)",
    native=_native_where,
    any_size=True,
    most_size=lambda condition: condition.size,
    fresh=True,
)


def _choose(
    select: Composite | Primitive, condition: Any, x: Any, y: Any, name: str | None
) -> Tensor:
    if x is None and y is None:
        return WHERE(as_tensor(condition), name=name)
    if x is None or y is None:
        raise ValueError("where takes both x and y, or neither.")
    return select(as_tensor(condition, dtypes.bool), *operands(x, y), name=name)


@public
def where(condition: Any, x: Any = None, y: Any = None, name: str | None = None) -> Tensor:
    """Return x where the condition holds and y elsewhere; with neither, where it holds.

    x and y have one shape, and a vector condition chooses whole rows. An element that is not
    chosen adds exactly zero to a gradient, even if it is NaN.

    >>> tf.where([True, False], [[1, 2], [3, 4]], [[0, 0], [0, 0]]).eval().tolist()
    [[1, 2], [0, 0]]
    """
    return _choose(SELECT, condition, x, y, name)


@public
def where_v2(condition: Any, x: Any = None, y: Any = None, name: str | None = None) -> Tensor:
    """Return what `where` does, but with all three arguments broadcast together.

    >>> tf.where_v2([True, False], [[1, 2], [3, 4]], 0).eval().tolist()
    [[1, 0], [3, 0]]
    """
    return _choose(SELECT_V2, condition, x, y, name)
