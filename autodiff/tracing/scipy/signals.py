"""`scipy.fft`, and the filters of `scipy.signal`."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
from scipy import fft, signal

from autodiff.ops.signal.cosine import INVERSE_KINDS, dct
from autodiff.tracing.dispatch import implements
from autodiff.tracing.numpy.fourier import RULES
from autodiff.tracing.numpy.looping import staged
from autodiff.tracing.numpy.operands import array, fresh, inexact, plain, tensor, unsupported
from autodiff.tracing.numpy.products import convolved


def _with_hints(
    rule: Any, *args: Any, overwrite_x: bool = False, workers: Any = None, **kwargs: Any
) -> Any:
    unsupported(overwrite_x=len(args) > 4)
    return rule(*args, **kwargs)


def _cosine(
    is_inverse: bool, x: Any, type: int = 2, n: Any = None, axis: Any = -1, norm: Any = None
) -> Any:
    lines = np.moveaxis(array(x), axis, -1)
    unsupported(norm=norm not in (None, "backward", "ortho"), x=lines.dtype.kind == "c")
    kind = INVERSE_KINDS[type] if is_inverse else type
    found = fresh(
        dct(
            tensor(lines, inexact(lines.dtype)),
            kind,
            plain(n),
            norm="ortho" if norm == "ortho" else None,
        )
    )
    if is_inverse and norm != "ortho":
        found = found / (2 * (found.shape[-1] - (type == 1)))
    return np.moveaxis(found, -1, axis)


def _cosines(is_inverse: bool, x: Any, type: int = 2, *, axes: Any = None, norm: Any = None) -> Any:
    along = range(array(x).ndim) if axes is None else np.atleast_1d(plain(axes)).tolist()
    return functools.reduce(
        lambda y, axis: _cosine(is_inverse, y, type, None, axis, norm), along, x
    )


for _name, _rule in RULES.items():
    implements(getattr(fft, _name))(functools.partial(_with_hints, _rule))
for _prefix in ("", "i"):
    implements(getattr(fft, f"{_prefix}dct"))(functools.partial(_cosine, bool(_prefix)))
    implements(getattr(fft, f"{_prefix}dctn"))(functools.partial(_cosines, bool(_prefix)))
implements(fft.fftshift)(lambda x, axes=None: np.fft.fftshift(array(x), axes))
implements(fft.ifftshift)(lambda x, axes=None: np.fft.ifftshift(array(x), axes))


def _flipped(taps: Any) -> Any:
    return np.conj(np.flip(array(taps)))


implements(signal.convolve)(lambda in1, in2, mode="full", method="auto": convolved(in1, in2, mode))
implements(signal.fftconvolve, signal.oaconvolve)(
    lambda in1, in2, mode="full": convolved(in1, in2, mode)
)
implements(signal.correlate)(
    lambda in1, in2, mode="full", method="auto": convolved(in1, _flipped(in2), mode)
)


@implements(signal.convolve2d)
def _convolve2d(
    in1: Any,
    in2: Any,
    mode: str = "full",
    boundary: str = "fill",
    fillvalue: Any = 0,
    *,
    shift: int = 1,
) -> Any:
    x, taps = array(in1), array(in2)
    unsupported(in1=x.ndim != 2, mode=mode not in ("full", "same", "valid"))
    if mode != "valid":
        widths = [
            (m - 1, m - 1) if mode == "full" else (m - 1 - (m - shift) // 2, (m - shift) // 2)
            for m in plain(taps.shape)
        ]
        how: Any = {
            "fill": {"constant_values": fillvalue},
            "wrap": {"mode": "wrap"},
            "symm": {"mode": "symmetric"},
        }
        x = np.pad(x, widths, **how[boundary])
    return convolved(x, taps, "valid")


implements(signal.correlate2d)(
    lambda in1, in2, *args, **kwargs: _convolve2d(in1, _flipped(in2), *args, **kwargs, shift=0)
)


def _feed_back(y: Any, taps: Any) -> None:
    for k in range(len(taps), y.shape[0]):
        y[k] -= np.tensordot(taps, y[k - len(taps) : k], 1)


@implements(signal.lfilter)
def _lfilter(b: Any, a: Any, x: Any, axis: Any = -1) -> Any:
    forward, back = (np.atleast_1d(array(taps)) for taps in (b, a))
    lines = np.moveaxis(array(x), axis, 0)
    others = [(0, 0)] * (lines.ndim - 1)
    y = convolved(lines, (forward / back[0]).reshape(-1, *[1] * len(others)), "full")[: len(lines)]
    y = np.pad(y, [(len(back) - 1, 0), *others])
    staged(_feed_back, y, back[:0:-1] / back[0])
    return np.moveaxis(y[len(back) - 1 :], 0, axis).copy()
