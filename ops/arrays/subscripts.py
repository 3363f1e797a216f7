"""Python's subscripts, `x[1:, i, None]`, as an op.

The op's `key` attribute is the subscript with `Given(k)` in place of each tensor, and the tensors
are its last inputs. So the NumPy form is the subscript as the user wrote it.
"""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import EllipsisType
from typing import Any

import numpy as np

from autodiff.base import dtypes, specs
from autodiff.base.shapes import Dimension
from autodiff.base.specs import Array, Spec
from autodiff.graph.op_types import Effect
from autodiff.graph.primitives import Primitive
from autodiff.graph.tensor import HOOKS, Tensor, TensorLike
from autodiff.loops.expressions import both, equal, select
from autodiff.loops.functions import is_within
from autodiff.loops.grids import Grid, Lazy, Stored
from autodiff.loops.memory import Index, Place
from autodiff.loops.writer import Writer
from autodiff.ops.base.arrays import brief
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.identities import checked_shape, with_shape
from autodiff.ops.base.shaping import same_shape_shortcut


@dataclass(frozen=True)
class Given:
    position: int


Bound = int | Given | None


@dataclass(frozen=True)
class Cut:
    start: Bound = None
    stop: Bound = None
    step: Bound = None
    span: int | None = None
    """The distance from start to stop, where both are tensors and it looks constant."""
    is_whole: bool = False
    """The compiler's guess that the cut has `span` elements. The op then checks that."""

    @property
    def bounds(self) -> tuple[Bound, Bound, Bound]:
        return self.start, self.stop, self.step


Entry = Bound | Cut | EllipsisType
Key = tuple[Entry, ...]


def full_key(key: Key, rank: int) -> list[Bound | Cut]:
    """The key with an entry for every axis, and no ellipsis."""
    spare = rank - sum(entry is not None and entry is not ... for entry in key)
    if spare < 0:
        raise ValueError(f"{rank - spare} indices are too many for rank {rank}")
    entries = key if ... in key else (*key, ...)
    return [e for entry in entries for e in ([Cut()] * spare if entry is ... else [entry])]


def _known(bound: Bound, given: Sequence[Spec]) -> Bound:
    integers = given[bound.position].integers if isinstance(bound, Given) else None
    return bound if integers is None else integers[0]


def _range(cut: Cut, size: int | None, given: Sequence[Spec]) -> range | None:
    bounds: list[Any] = [_known(bound, given) for bound in cut.bounds]
    if bounds[2] == 0:
        raise ValueError("a slice's step cannot be 0")
    is_fixed = not any(isinstance(bound, Given) for bound in bounds)
    return range(size)[slice(*bounds)] if is_fixed and size is not None else None


def _infer(x: Spec, *given: Spec, key: Key) -> Spec:
    for index in given:
        specs.same_dtype(index, among=dtypes.INTEGERS)
    if x.shape is None:
        return x.like(None)
    sizes: list[int | None] = []
    axes = iter(enumerate(x.shape))
    for entry in full_key(key, len(x.shape)):
        if entry is None:
            sizes.append(1)
            continue
        axis, size = next(axes)
        if isinstance(entry, Cut):
            steps = _range(entry, size, given)
            fits = entry.is_whole and size is not None and (entry.span or 0) <= size
            sizes.append(len(steps) if steps is not None else entry.span if fits else None)
            continue
        known = _known(entry, given)
        if isinstance(known, int) and size is not None and not -size <= known < size:
            raise ValueError(f"index {known} is out of bounds for axis {axis} with size {size}")
    return x.like(tuple(sizes))


def _source(key: Key, first_given: int) -> str:
    def text(entry: Entry) -> str:
        if isinstance(entry, Cut):
            bounds = ["" if bound is None else text(bound) for bound in entry.bounds]
            return ":".join(bounds).removesuffix(":")
        if isinstance(entry, Given):
            return f"{{{first_given + entry.position}}}"
        return "..." if entry is ... else repr(entry)

    return ", ".join(map(text, key)) or "()"


def _window(writer: Writer, x: Grid, given: Sequence[Grid], key: Key) -> Callable[[Place], Place]:
    """From a place in the result to the place in `x`. Indices are checked here and now."""
    starts: list[Index | int] = []
    moves: dict[int, tuple[int, int]] = {}
    result_axis = 0
    for entry in full_key(key, len(x.shape)):
        axis = len(starts)
        if isinstance(entry, Cut):
            steps = _range(entry, x.shape[axis], [index.spec for index in given])
            moves[axis] = result_axis, 1 if steps is None else steps.step
            starts.append(
                _whole_start(writer, entry, given, x.shape[axis]) if steps is None else steps.start
            )
        elif isinstance(entry, Given):
            starts.append(_wrapped(writer, given[entry.position], axis, x.shape[axis]))
        elif entry is not None:
            starts.append(entry % x.shape[axis])
        result_axis += entry is None or isinstance(entry, Cut)
    return lambda place: [
        start + place[moves[axis][0]] * moves[axis][1] if axis in moves else start
        for axis, start in enumerate(starts)
    ]


def _whole_start(writer: Writer, cut: Cut, given: Sequence[Grid], size: int) -> Index:
    assert isinstance(cut.start, Given) and isinstance(cut.stop, Given) and cut.span
    start, stop = (writer.index(given[bound.position][()]) for bound in (cut.start, cut.stop))
    inside = both(is_within(start, 0, size - cut.span + 1), equal(stop, start + cut.span))
    writer.require(inside, "the slice {}:{} is not whole", start, stop)
    return start


def _wrapped(writer: Writer, given: Grid, axis: int, size: int) -> Index:
    index = writer.index(given[()])
    writer.require(
        is_within(index, -size, size),
        f"index {{}} is out of bounds for axis {axis} with size {size}",
        index,
    )
    return writer.index(select(index < 0, index + size, index))


def _bounds_of_cuts(first_given: int) -> Callable[..., list[int]]:
    def positions(*, key: Key) -> list[int]:
        cuts = [entry for entry in key if isinstance(entry, Cut) and not entry.is_whole]
        bounds = [bound for cut in cuts for bound in cut.bounds]
        return [first_given + bound.position for bound in bounds if isinstance(bound, Given)]

    return positions


def _native(writer: Writer, result: Spec, x: Grid, *given: Grid, key: Key) -> Grid:
    window = _window(writer, x, given, key)
    return Lazy(result, lambda place: x[window(place)], x)


def _spell(x: Spec, *given: Spec, key: Key) -> str:
    part = f"{{0}}[{_source(key, 1)}]"
    is_guess = x.shape is not None and any(isinstance(e, Cut) and e.is_whole for e in key)
    return f"{{kernel}}({part}, shape={{result_shape}})" if is_guess else part


def _whole(result: Spec, x: Spec, *given: Spec, key: Key) -> int | None:
    forward = all(
        entry is ... or (isinstance(entry, Cut) and entry.step in (None, 1) and not entry.is_whole)
        for entry in key
    )
    return same_shape_shortcut(result, x) if forward else None


STRIDED_SLICE = Primitive(
    "StridedSlice",
    _infer,
    numpy=checked_shape,
    spell=_spell,
    native=_native,
    constant_inputs=_bounds_of_cuts(1),
    shortcut=_whole,
    moves=(0,),
    can_fail=lambda x, *given: bool(given),
)


def _infer_add(total: Spec, part: Spec, *given: Spec, key: Key) -> Spec:
    specs.merge_shapes(_infer(total, *given, key=key).shape, part.shape)
    return Spec(specs.same_dtype(total, part, among=dtypes.NUMBERS), total.shape)


def add_in_place(total: Array, key: Any, part: Array) -> Array:
    total = np.asarray(total)
    total[key] += part
    return total


def add_through(writer: Writer, total: Grid, part: Grid, window: Callable[[Place], Place]) -> Grid:
    """Add each element of `part` to the element of `total` that the window shows it."""
    assert isinstance(total, Stored)
    if part.size:
        with writer.each(part.shape) as place:
            target = total[window(place)]
            writer.assign(target, target + part[place])
    return total


STRIDED_SLICE_ADD = Primitive(
    "StridedSliceAdd",
    _infer_add,
    numpy=add_in_place,
    spell=lambda *_, key: f"{{kernel}}({{0}}, np.s_[{_source(key, 2)}], {{1}})",
    native=lambda writer, result, total, part, *given, key: add_through(
        writer, total, part, _window(writer, total, given, key)
    ),
    constant_inputs=_bounds_of_cuts(2),
    updates=True,
    can_fail=True,
    symbolic_inputs=(0, 1),
)
"""`total[key] += part`."""


def _cut(start: Bound, stop: Bound, step: Bound, given: list[Tensor]) -> Cut:
    if not (isinstance(start, Given) and isinstance(stop, Given) and step in (None, 1)):
        return Cut(start, stop, step)
    span = constant_offset(given[start.position], given[stop.position])
    return Cut(start, stop, step, span if span and span > 0 else None)


def _is_never_an_index(item: Any) -> bool:
    return item is None or item is ... or isinstance(item, slice)


@public
def subscript(tensor: Any, key: Any, name: str | None = "strided_slice") -> Tensor:
    """`tensor[key]`, where integers, slices, None, `...` and a lone mask work as in NumPy."""
    if isinstance(key, bool) or getattr(key, "dtype", None) == np.bool_:
        return HOOKS.boolean_mask(tensor, key)
    if isinstance(key, list) and not any(map(_is_never_an_index, key)):
        raise TypeError(
            f"A list of indices, as in x[{brief(key)}], is ambiguous: NumPy takes those rows, and "
            "TensorFlow one index for each axis. Write tf.gather(x, [i, j]) for rows, x[i, j] for "
            "an element, or tf.boolean_mask for a mask."
        )
    given: list[Tensor] = []

    def bound(value: Any) -> Bound:
        if isinstance(value, TensorLike) and value.dtype.is_integer and not value.shape.rank:
            given.append(with_shape(as_tensor(value), ()))
            return Given(len(given) - 1)
        if value is None:
            return None
        is_integer = isinstance(value, int | np.integer | Dimension) or (
            isinstance(value, np.ndarray) and value.shape == () and value.dtype.kind in "iu"
        )
        if not is_integer or isinstance(value, bool):
            raise TypeError(
                f"Only integers, slices, None, ... and integer scalar tensors can index a tensor, "
                f"not {value!r}. Use tf.gather for several indices."
            )
        return operator.index(value)

    def entry(item: Any) -> Entry:
        if isinstance(item, slice):
            return _cut(bound(item.start), bound(item.stop), bound(item.step), given)
        return ... if item is ... else bound(item)

    entries = tuple(map(entry, key if isinstance(key, tuple | list) else [key]))
    if entries.count(...) > 1:
        raise ValueError("A subscript may hold only one ellipsis.")
    return STRIDED_SLICE(as_tensor(tensor), *given, key=entries, name=name)


_DEEPEST = 6
_SAME_VALUE = ("Capture", "Cast", "EnsureShape", "Identity")


def constant_offset(start: Tensor, stop: Tensor) -> int | None:
    """stop - start, if they seem to differ by a constant, as in `x[i * 4 : (i + 1) * 4]`.

    It is a guess, which a feed or an overflow can make wrong.
    """
    terms = _terms(stop, _DEEPEST)
    terms.subtract(_terms(start, _DEEPEST))
    offset = terms.pop(None, 0)
    return None if any(terms.values()) else offset


def _terms(x: Tensor, depth: int) -> Counter[Any]:
    """The tensor as a sum: the factor of each term, with the constant under None."""
    op = x.op
    if x.spec.integers is not None and x.dtype.is_integer and x.spec.rank == 0:
        return Counter({None: x.spec.integers[0]})
    if (
        not depth
        or not op.inputs
        or op.definition.effect is not Effect.NONE
        or op.definition.owns_functions
    ):
        return Counter({x: 1})
    first, *rest = parts = [_terms(operand, depth - 1) for operand in op.inputs[:3]]
    if op.type in _SAME_VALUE:
        return first
    if op.type in ("AddV2", "Sub"):
        (first.update if op.type == "AddV2" else first.subtract)(rest[0])
        return first
    if op.type == "Mul" and any(part.keys() == {None} for part in parts):
        other, factor = parts if rest[0].keys() == {None} else parts[::-1]
        return Counter({term: count * factor[None] for term, count in other.items()})
    # Two ops that are built alike count as one term.
    return Counter({(op.type, x.value_index, *(frozenset(part.items()) for part in parts)): 1})
