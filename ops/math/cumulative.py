"""Running sums and products, and the linear recurrence that is the derivative of a product.

The public functions run along one axis. The primitives take several, and go through them in
row-major order, so the product of all the other elements needs no transposition and no division.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from autodiff.base import dtypes, specs
from autodiff.base.dtypes import INEXACT, NUMBERS, DType
from autodiff.base.specs import Array, Spec
from autodiff.graph.batches import along_axes
from autodiff.graph.primitives import Primitive
from autodiff.graph.tensor import Tensor
from autodiff.loops import expressions
from autodiff.loops.expressions import Literal, Register, select
from autodiff.loops.grids import Grid, uniform
from autodiff.loops.memory import Element, Index, Place, flat_index
from autodiff.loops.statements import Step
from autodiff.loops.writer import Writer
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import as_indices, as_tensor
from autodiff.ops.base.identities import with_shape
from autodiff.ops.math.reductions import reduced_spec

__all__ = ["cumprod", "cumsum"]


def _infer(x: Spec, axes: Spec, among: tuple[DType, ...]) -> Spec:
    reduced_spec(x, axes, True, among)
    return x.like(x.shape)


def along_lanes(run: Any, arrays: Any, axes: Array, reverse: bool) -> Any:
    """Call `run(result, *arrays)` on matrices in which each column is one run through the axes."""
    first = arrays[0]
    moved = sorted(np.lib.array_utils.normalize_axis_tuple(np.ravel(axes).tolist(), first.ndim))
    order = moved + [axis for axis in range(first.ndim) if axis not in moved]
    sizes = [first.shape[axis] for axis in order]
    length = int(np.prod(sizes[: len(moved)]))
    lanes = [x.transpose(order).reshape(length, first.size // max(length, 1)) for x in arrays]
    result = np.empty_like(lanes[0])
    if result.size:
        run(*(x[::-1] if reverse else x for x in (result, *lanes)))
    return result.reshape(sizes).transpose([order.index(axis) for axis in range(first.ndim)])


def accumulated(ufunc: Any, x: Array, axes: Array, exclusive: bool, reverse: bool) -> Any:
    def run(result: Array, lanes: Array) -> None:
        if exclusive:
            result[0] = ufunc.identity
            result, lanes = result[1:], lanes[:-1]
        wide = np.result_type(x, np.float64) if x.dtype.kind in "fc" else x.dtype
        ufunc.accumulate(lanes, 0, wide, result)

    return along_lanes(run, [x], axes, reverse)


def _scanned(
    writer: Writer,
    result: Spec,
    axes: Grid,
    start: Literal,
    advance: Callable[[Register | Element, Place, Index], None],
    *,
    exclusive: bool,
    reverse: bool,
) -> Grid:
    """The native form of a scan. `advance(running, place, step)` takes in one more element."""
    shape = result.static_shape
    moving = sorted(specs.normal_axes(axes.spec.integers or (), len(shape)))
    output = writer.allocate(result)
    if not output.size:
        return output
    # Walking in storage order, the axes after the first moving one run side by side.
    split = min(moving, default=len(shape))
    beside = [axis for axis in range(split, len(shape)) if axis not in moving]
    state = writer.allocate(Spec(start.dtype, tuple(shape[axis] for axis in beside)))
    last = max((axis for axis, size in enumerate(shape) if size != 1), default=None)
    with writer.loops(shape[:split]) as outer:
        writer.fill(state, uniform(state.spec, start.value))
        with writer.loops(shape[split:], independent=last in beside) as inner:
            place = [*outer, *inner]
            step = flat_index([place[axis] for axis in moving], [shape[axis] for axis in moving])
            for axis in moving if reverse else ():
                place[axis] = shape[axis] - 1 - place[axis]
            running = state[[place[axis] for axis in beside]]
            if exclusive:
                writer.assign(output[place], running)
            advance(running, place, step)
            if not exclusive:
                writer.assign(output[place], running)
    return output


def _cumulative(name: str, ufunc: str, step: Step, start: float) -> Primitive:
    def native(writer: Writer, result: Spec, x: Grid, axes: Grid, **how: bool) -> Grid:
        def advance(running: Register | Element, place: Place, _: Index) -> None:
            writer.assign(running, step(running, x[place]))

        # Floats run in float64, here and in NumPy, so that a long float32 sum does not drift.
        first = Literal(start, dtypes.in_double(x.dtype))
        return _scanned(writer, result, axes, first, advance, **how)

    return Primitive(
        name,
        lambda x, axes, **_: _infer(x, axes, NUMBERS),
        numpy=accumulated,
        spell=lambda *_, **__: f"{{kernel}}(np.{ufunc}, {{0}}, {{1}}, {{exclusive}}, {{reverse}})",
        native=native,
        constant_inputs=(1,),
        any_size=True,
        fresh=True,
        can_fail=lambda x, axes: not axes.is_known,
        symbolic_inputs=(0,),
        batching=along_axes,
    )


CUMSUM = _cumulative("Cumsum", "add", expressions.add, 0)
CUMPROD = _cumulative("Cumprod", "multiply", expressions.multiply, 1)


def _infer_recurrence(factors: Spec, terms: Spec, axes: Spec, *, reverse: bool) -> Spec:
    dtype = specs.same_dtype(factors, terms)
    return _infer(Spec(dtype, specs.merge_shapes(factors.shape, terms.shape)), axes, INEXACT)


def recurrence_steps(factors: Sequence[Any], terms: Sequence[Any]) -> list[Any]:
    import itertools

    pairs = zip(factors[1:-1], terms[1:-1], strict=True)
    return list(
        itertools.accumulate(pairs, lambda y, pair: pair[0] * y + pair[1], initial=terms[0])
    )


def linear_recurrence(factors: Array, terms: Array, axes: Array, *, reverse: bool) -> Any:
    # Doubling would take fewer NumPy calls, but its partial products overflow where these do not.
    def run(result: Array, a: Any, b: Any) -> None:
        result[0] = 0
        if len(result) == 1:
            return
        if result.shape[1] >= 8:
            wide = np.result_type(a, b, np.float64)  # SymPy's expressions stay objects.
            result[1:] = recurrence_steps(a.astype(wide), b.astype(wide))
            return
        # For a few lanes, Python's floats are quicker than NumPy's rows.
        for lane in range(result.shape[1]):
            result[1:, lane] = recurrence_steps(a[:, lane].tolist(), b[:, lane].tolist())

    return along_lanes(run, [factors, terms], axes, reverse)


def _native_recurrence(
    writer: Writer, result: Spec, factors: Grid, terms: Grid, axes: Grid, *, reverse: bool
) -> Grid:
    def advance(running: Register | Element, place: Place, step: Index) -> None:
        term = writer.compute(terms[place])
        later = writer.compute(factors[place] * running + term)
        writer.assign(running, select(expressions.equal(step, 0), term, later))

    start = Literal(0, dtypes.in_double(result.dtype))
    return _scanned(writer, result, axes, start, advance, exclusive=True, reverse=reverse)


LINEAR_RECURRENCE = Primitive(
    "LinearRecurrence",
    _infer_recurrence,
    numpy=linear_recurrence,
    native=_native_recurrence,
    constant_inputs=(2,),
    any_size=True,
    fresh=True,
    can_fail=lambda factors, terms, axes: not axes.is_known,
    sympy=lambda sympy, *inputs, reverse: linear_recurrence(*inputs, reverse=reverse),
    batching=along_axes,
)
"""y[i] is the sum over j < i of terms[j] times the factors strictly between j and i.

So y[0] = 0 and y[i + 1] = factors[i] * y[i] + terms[i]. Its transpose is itself, reversed.
"""


def _along_one_axis(
    primitive: Primitive, x: Any, axis: Any, exclusive: bool, reverse: bool, name: str | None
) -> Tensor:
    axis = as_indices(axis)
    if axis.spec.rank not in (None, 0):
        raise ValueError(f"{primitive.name} takes one axis, as a scalar, not {axis!r}.")
    how = {"exclusive": bool(exclusive), "reverse": bool(reverse)}
    return primitive(as_tensor(x), with_shape(axis, ()), name=name, **how)


@public
def cumsum(
    x: Any, axis: Any = 0, exclusive: bool = False, reverse: bool = False, name: str | None = None
) -> Tensor:
    """Return the running sum along an axis. `exclusive` leaves out each element itself.

    >>> tf.cumsum([1, 2, 3]).eval().tolist(), tf.cumsum([1, 2, 3], 0, True, True).eval().tolist()
    ([1, 3, 6], [5, 3, 0])
    """
    return _along_one_axis(CUMSUM, x, axis, exclusive, reverse, name)


@public
def cumprod(
    x: Any, axis: Any = 0, exclusive: bool = False, reverse: bool = False, name: str | None = None
) -> Tensor:
    """Return the running product along an axis. Its derivatives are right at zeros too.

    >>> tf.cumprod([2, 3, 4]).eval().tolist()
    [2, 6, 24]
    """
    return _along_one_axis(CUMPROD, x, axis, exclusive, reverse, name)
