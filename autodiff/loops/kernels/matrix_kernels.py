"""The C that multiplies a matrix by a panel: a few adjacent columns of another matrix.

A tile of the result stays in vector registers while the kernel runs down the panel. Each step
loads one row of the panel, and one number from each of the tile's rows on the left. Where the
panel is no whole number of vectors wide, the last vector overlaps the one before.
"""

from __future__ import annotations

from typing import NamedTuple

from autodiff.base import processor
from autodiff.base.dtypes import DType, float32

_PANEL_BYTES = 16_384
"""So much of a panel stays in the first cache beside the rows that meet it."""
_MOST_ROWS = 8
_MOST_VECTORS = 3

_TEMPLATE = """\
/* c = a b + plus, for {columns} columns. A `_down` or `_across` is a distance between elements. */
KERNEL {name}({real} *c, int64_t c_down, const {real} *plus, int64_t plus_down,
        const {real} *a, int64_t a_down, int64_t a_across, const {real} *b, int64_t b_down,
        int64_t rows, int64_t depth) {{
    FUSE_MULTIPLY_ADDS
    enum {{ HEIGHT = {height}, COLUMNS = {columns}, WIDTH = {width}, BLOCK = {block} }};
    enum {{ VECTORS = (COLUMNS + WIDTH - 1) / WIDTH }};
    typedef {real} vector __attribute__((vector_size(WIDTH * sizeof *c), aligned(sizeof *c)));
#define AT(row, v) (*(vector *)((row) + LESSER(v * WIDTH, COLUMNS - WIDTH)))
    _Alignas(64) {real} packed[BLOCK * COLUMNS];
    for (int64_t done = 0; done < depth; done += BLOCK, plus = c, plus_down = c_down) {{
        int64_t steps = LESSER(BLOCK, depth - done), down = b_down;
        const {real} *panel = b + done * b_down;
        if (b_down > 2 * COLUMNS && rows > 2 * HEIGHT) {{ /* Far apart, rows evict one another. */
            for (int64_t k = 0; k < steps; k++) {{
                __builtin_prefetch(panel + (k + 16) * b_down + COLUMNS - 1);
                UNROLLED(v, VECTORS) AT(packed + k * COLUMNS, v) = AT(panel + k * b_down, v);
            }}
            panel = packed, down = COLUMNS;
        }}
        for (int64_t top = 0; top < rows; top += HEIGHT) {{
            const {real} *left[HEIGHT];
            vector sums[HEIGHT][VECTORS];
            UNROLLED(r, HEIGHT) {{
                left[r] = a + LESSER(top + r, rows - 1) * a_down + done * a_across;
                UNROLLED(v, VECTORS) sums[r][v] = (vector){{0}};
            }}
            for (int64_t k = 0; k < steps; k++) {{
                __builtin_prefetch(left[HEIGHT - 1] + (k % 8 + 1) * a_down + k * a_across);
                UNROLLED(r, HEIGHT) UNROLLED(v, VECTORS)
                    sums[r][v] += left[r][k * a_across] * AT(panel + k * down, v);
            }}
            if (plus) UNROLLED(r, HEIGHT) UNROLLED(v, VECTORS)
                sums[r][v] += AT(plus + LESSER(top + r, rows - 1) * plus_down, v);
            UNROLLED(r, HEIGHT) UNROLLED(v, VECTORS)
                AT(c + LESSER(top + r, rows - 1) * c_down, v) = sums[r][v];
        }}
    }}
#undef AT
}}
"""


class Kernel(NamedTuple):
    dtype: DType
    height: int
    columns: int

    @staticmethod
    def fitting(dtype: DType, rows: int, columns: int) -> Kernel:
        """The tallest tile that the registers hold, or a lower one that wastes fewer rows."""
        vectors = -(-columns // processor.vector_width(dtype.size, columns))
        tallest = min(_MOST_ROWS, (processor.VECTOR_REGISTERS - 1) // vectors - 1)
        tiles = -(-rows // tallest)
        return Kernel(dtype, tallest if tiles > 4 else -(-rows // tiles), columns)

    @property
    def name(self) -> str:
        return f"multiply_{self.dtype.name}_{self.height}x{self.columns}"

    @property
    def source(self) -> str:
        return _TEMPLATE.format(
            name=self.name,
            real="float" if self.dtype is float32 else "double",
            height=self.height,
            columns=self.columns,
            width=processor.vector_width(self.dtype.size, self.columns),
            block=min(256, _PANEL_BYTES // (self.columns * self.dtype.size)),
        )


def panel_starts(dtype: DType, columns: int) -> range:
    """Where each panel begins. The last takes in a remainder that is no wider than a vector."""
    width = processor.VECTOR_BYTES // dtype.size
    return range(0, max(1, columns - (_MOST_VECTORS - 2) * width), 2 * width)
