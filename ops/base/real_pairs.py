"""Complex tensors as real ones with a last axis of 2, for algorithms that are written for those."""

from __future__ import annotations

from autodiff.graph.tensor import Tensor
from autodiff.ops.base.complex_numbers import IMAG, PAIR, REAL
from autodiff.ops.base.joining import stack


def as_pairs(x: Tensor) -> Tensor:
    """A real tensor is returned as it is."""
    return stack([REAL(x), IMAG(x)], -1) if x.dtype.is_complex else x


def from_pairs(pairs: Tensor) -> Tensor:
    return PAIR(pairs[..., 0], pairs[..., 1])
