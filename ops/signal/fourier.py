"""TensorFlow's Fourier transforms over the last one, two or three axes, and their shifts."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from autodiff.base import dtypes, specs
from autodiff.base.specs import Spec
from autodiff.graph.batches import on_first_input
from autodiff.graph.composites import Composite
from autodiff.graph.scopes import graph_of, name_scope
from autodiff.graph.tensor import Tensor
from autodiff.ops.arrays.indexing import gather
from autodiff.ops.arrays.padding import pad
from autodiff.ops.arrays.reordering import roll
from autodiff.ops.base import sources
from autodiff.ops.base.calling import public, published
from autodiff.ops.base.conversion import as_indices, as_tensor
from autodiff.ops.base.effects import require
from autodiff.ops.base.elementwise import cast, maximum
from autodiff.ops.base.joining import concat, stack
from autodiff.ops.base.shaping import rank, shape
from autodiff.ops.signal.transforms import (
    FOURIER,
    FOURIER_OF_REAL,
    FOURIER_TO_REAL,
    SINGLE_AND_DOUBLE,
    checked_length,
    with_last_sizes,
)

__all__ = [
    "fft",
    "fft2d",
    "fft3d",
    "fftshift",
    "ifft",
    "ifft2d",
    "ifft3d",
    "ifftshift",
    "irfft",
    "irfft2d",
    "irfft3d",
    "rfft",
    "rfft2d",
    "rfft3d",
]

_AXES_IN_WORDS = {1: "axis", 2: "two axes", 3: "three axes"}


def as_signal(value: Any, *, is_complex: bool) -> Tensor:
    """A tensor as it is. An array keeps its precision, and Python's real numbers get single."""
    if graph_of([value]):
        return as_tensor(value)
    own = as_tensor(value).dtype
    real = dtypes.float64 if own.real_dtype is dtypes.float64 else dtypes.float32
    return as_tensor(value, dtypes.complex_of(real) if is_complex or own.is_complex else real)


def resized(x: Tensor, sizes: Sequence[Tensor]) -> Tensor:
    """With its last axes cut to these sizes, or filled up to them with zeros."""
    cut = x[(..., *(slice(None, size) for size in sizes))]
    missing = [[0, size - shape(cut)[k - len(sizes)]] for k, size in enumerate(sizes)]
    return pad(cut, concat([sources.zeros([rank(x) - len(sizes), 2], dtypes.int32), missing], 0))


def _last_axes(count: int) -> tuple[int, ...]:
    return tuple(range(-count, 0))


def _publish(
    function: Callable[..., Tensor], op: Composite, count: int, summary: str, example: str
) -> Callable[..., Tensor]:
    """`summary` has a place for the axes. `example` is the dtype and the result for ones."""
    name, (dtype, size) = op.name.lower(), example.split()
    call = f"tf.signal.{name}(tf.ones({[4] * count}, tf.{dtype})).shape.as_list()"
    shown = f">>> {call}\n{[4] * (count - 1) + [int(size)]}\n"
    return published(function, name, f"{summary.format(_AXES_IN_WORDS[count])}\n\n{shown}")


def _op_type(stem: str, count: int) -> str:
    return stem if count == 1 else f"{stem}{count}D"


def _complex_transform(count: int, *, backward: bool) -> Callable[..., Tensor]:
    def infer(x: Spec) -> Spec:
        if x.dtype.is_floating:
            raise TypeError("it takes complex numbers. Use rfft, or convert them with tf.cast")
        return FOURIER.outputs([x], {"axes": _last_axes(count)})[0]

    expand = functools.partial(FOURIER, axes=_last_axes(count), backward=backward, scaled=backward)
    op = Composite(
        _op_type("IFFT" if backward else "FFT", count), expand, infer=infer, batching=on_first_input
    )

    def function(input: Any, name: str | None = None) -> Tensor:
        return op(as_signal(input, is_complex=True), name=name)

    summary = f"Return the {'inverse ' * backward}discrete Fourier transform over the last {{}}."
    return _publish(function, op, count, summary, "complex64 4")


def _known_lengths(lengths: Spec, count: int) -> list[int | None]:
    specs.same_dtype(lengths, among=dtypes.INDICES)
    if not specs.compatible(lengths.shape, (count,)):
        raise ValueError(f"fft_length must be a list of {count}, not {lengths}")
    return list(map(checked_length, lengths.entries or [None] * count))


def _lengths(lengths: Tensor, count: int) -> list[Tensor]:
    checked = require(lengths > 0, cast(lengths, dtypes.int32), "fft_length must be at least 1")
    return [
        (lengths if lengths.spec.is_known and lengths.dtype is dtypes.int32 else checked)[k]
        for k in range(count)
    ]


def _real_transform(count: int) -> Callable[..., Tensor]:
    def infer(x: Spec, lengths: Spec) -> Spec:
        dtype = dtypes.complex_of(specs.same_dtype(x, among=SINGLE_AND_DOUBLE))
        *others, last = _known_lengths(lengths, count)
        return with_last_sizes(x, dtype, *others, None if last is None else last // 2 + 1)

    def expand(x: Tensor, lengths: Tensor) -> Tensor:
        z = FOURIER_OF_REAL(resized(x, _lengths(lengths, count)), scaled=False)
        axes = _last_axes(count)[:-1]
        return FOURIER(z, axes=axes, backward=False, scaled=False) if axes else z

    op = Composite(_op_type("RFFT", count), expand, infer=infer)

    def function(input_tensor: Any, fft_length: Any = None, name: str | None = None) -> Tensor:
        x = as_signal(input_tensor, is_complex=False)
        lengths = stack(_own_sizes(x, count)) if fft_length is None else as_indices(fft_length)
        return op(x, lengths, name=name)

    summary = (
        "Return the Fourier transform of real numbers over the last {}.\n\n"
        "The input is first cut or padded with zeros to `fft_length`.\n"
        "For a last length of n, the first n // 2 + 1 terms are given."
    )
    return _publish(function, op, count, summary, "float32 3")


def _inverse_real_transform(count: int) -> Callable[..., Tensor]:
    def infer(z: Spec, lengths: Spec) -> Spec:
        dtype = specs.same_dtype(z, among=dtypes.COMPLEX).real_dtype
        return with_last_sizes(z, dtype, *_known_lengths(lengths, count))

    def expand(z: Tensor, lengths: Tensor) -> Tensor:
        *others, last = _lengths(lengths, count)
        z, axes = resized(z, [*others, last // 2 + 1]), _last_axes(count)[:-1]
        z = FOURIER(z, axes=axes, backward=True, scaled=True) if axes else z
        return FOURIER_TO_REAL(z, last, scaled=True)

    op = Composite(_op_type("IRFFT", count), expand, infer=infer)

    def function(input_tensor: Any, fft_length: Any = None, name: str | None = None) -> Tensor:
        z = as_signal(input_tensor, is_complex=True)
        if fft_length is None:
            *others, terms = _own_sizes(z, count)
            fft_length = [*others, 2 * (terms - 1)]
        return op(z, as_indices(fft_length), name=name)

    summary = (
        "Return the real numbers whose transform over the last {} this is.\n\n"
        "`fft_length` is their size. Without it, the last length is taken to be even."
    )
    return _publish(function, op, count, summary, "complex64 6")


def _own_sizes(x: Tensor, count: int) -> list[Tensor]:
    """Any number stands in for an axis that it lacks, which the op's shape rule then reports."""
    is_short = x.spec.rank is not None and x.spec.rank < count
    return [as_tensor(2) if is_short else shape(x)[axis] for axis in _last_axes(count)]


fft, fft2d, fft3d = (_complex_transform(count, backward=False) for count in (1, 2, 3))
ifft, ifft2d, ifft3d = (_complex_transform(count, backward=True) for count in (1, 2, 3))
rfft, rfft2d, rfft3d = map(_real_transform, (1, 2, 3))
irfft, irfft2d, irfft3d = map(_inverse_real_transform, (1, 2, 3))


def _shifted(value: Any, axes: Any, sign: int, name: str) -> Tensor:
    with name_scope(name) as scope:
        x = as_tensor(value)
        chosen = sources.range(rank(x)) if axes is None else as_indices(axes)
        sizes = gather(shape(x), chosen % cast(maximum(rank(x), 1), chosen.dtype))
        return roll(x, sign * (sizes // 2), chosen, name=scope)


@public
def fftshift(x: Any, axes: Any = None, name: str | None = None) -> Tensor:
    """Return a spectrum with its zero frequency moved to the middle of these axes, or of all.

    >>> tf.signal.fftshift([0, 1, 2, -2, -1]).eval().tolist()
    [-2, -1, 0, 1, 2]
    """
    return _shifted(x, axes, 1, name or "fftshift")


@public
def ifftshift(x: Any, axes: Any = None, name: str | None = None) -> Tensor:
    """Return what `fftshift` was given. For an odd length, the two shifts differ.

    >>> tf.signal.ifftshift([-2, -1, 0, 1, 2]).eval().tolist()
    [0, 1, 2, -2, -1]
    """
    return _shifted(x, axes, -1, name or "ifftshift")
