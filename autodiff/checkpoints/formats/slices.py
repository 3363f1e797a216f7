"""Where a slice lies in its whole, and how slices that were cut differently share elements."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

Shape = tuple[int, ...]


class Region(NamedTuple):
    """A box of elements."""

    start: Shape
    shape: Shape

    @staticmethod
    def all_of(shape: Sequence[int]) -> Region:
        return Region((0,) * len(shape), tuple(shape))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def stop(self) -> Shape:
        return tuple(start + size for start, size in zip(self.start, self.shape, strict=True))

    def lies_in(self, whole: Shape) -> bool:
        return len(self.start) == len(self.shape) == len(whole) and all(
            stop <= size for stop, size in zip(self.stop, whole, strict=True)
        )

    def shared_with(self, other: Region) -> Region:
        start = tuple(map(max, self.start, other.start))
        stop = map(min, self.stop, other.stop)
        return Region(start, tuple(max(b - a, 0) for a, b in zip(start, stop, strict=True)))

    def index_in(self, outer: Region) -> tuple[slice, ...]:
        """What picks this region out of an array that holds `outer`."""
        axes = zip(self.start, self.stop, outer.start, strict=True)
        return tuple(slice(start - origin, stop - origin) for start, stop, origin in axes)

    def __str__(self) -> str:
        return f"[{','.join(map('{}:{}'.format, self.start, self.stop))}]"


class Slice(NamedTuple):
    whole: Shape
    region: Region


def parse_slice(slice_spec: str, name: str) -> Slice | None:
    """The meaning of a spec such as "8 3 4,2:-". The spec "" of a whole gives None."""
    if not slice_spec:
        return None
    try:
        *sizes, extents = slice_spec.split()
        whole = tuple(map(int, sizes))
        spans = [
            (0, size) if extent == "-" else tuple(map(int, extent.split(",")))
            for extent, size in zip(extents.split(":"), whole, strict=True)
        ]
        start, shape = zip(*spans, strict=True)
        if min(*start, *shape) >= 0 and Region(start, shape).lies_in(whole):
            return Slice(whole, Region(start, shape))
    except ValueError:
        pass
    raise ValueError(
        f"'{slice_spec}' is not a slice of '{name}'. Write the whole's sizes, and then for each "
        "axis 'start,length' within them or '-', as in '8 3 4,2:-'."
    )


def overlapping(regions: Sequence[Region]) -> tuple[Region, Region] | None:
    """Two of the regions that share an element, if there are such."""
    if len(regions) < 2:
        return None
    axes = range(len(regions[0].start))
    if not axes:
        return regions[0], regions[1]
    axis = max(axes, key=lambda axis: len({region.start[axis] for region in regions}))
    still_open: list[Region] = []
    for region in sorted((r for r in regions if r.size), key=lambda r: r.start[axis]):
        still_open = [other for other in still_open if other.stop[axis] > region.start[axis]]
        for other in still_open:
            if other.shared_with(region).size:
                return other, region
        still_open.append(region)
    return None
