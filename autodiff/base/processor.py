"""What the generated C assumes of the processor. A wrong guess costs speed, never a result."""

from __future__ import annotations

import numpy as np

FEATURES: list[str] = sorted(
    name
    for name, has in np._core._multiarray_umath.__cpu_features__.items()  # type: ignore[attr-defined]  # noqa: SLF001
    if has
)
VECTOR_BYTES = 64 if "AVX512F" in FEATURES else 32 if "AVX" in FEATURES else 16
VECTOR_REGISTERS = 32 if "AVX512F" in FEATURES or "ASIMD" in FEATURES else 16


def vector_width(item_bytes: int, extent: int) -> int:
    """The most numbers that one vector holds and that fit in `extent`: a power of two."""
    return min(VECTOR_BYTES // item_bytes, 1 << (extent.bit_length() - 1))
