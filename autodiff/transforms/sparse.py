"""`sparse_jacobian` and `sparse_hessian`: find the pattern, colour it, and sweep once a colour.

`Sparsity`: a pattern with its colouring, as data, as text and as a picture.
"""

from __future__ import annotations

import html
from dataclasses import dataclass
from typing import Any

import numpy as np

from autodiff.base.origins import user_line
from autodiff.base.specs import Array
from autodiff.gradients.builder import UnconnectedGradients, gradients
from autodiff.gradients.sweep import Paths
from autodiff.graph.scopes import name_scope
from autodiff.graph.tensor import Tensor
from autodiff.ops.arrays.indexing import gather
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.identities import with_shape
from autodiff.ops.base.joining import concat
from autodiff.ops.base.shaping import reshape
from autodiff.ops.base.sources import zeros
from autodiff.ops.sparse.sparse_tensor import SparseTensor
from autodiff.transforms.arguments import (
    float_result,
    float_sources,
    refuse_complex_hessians,
    refuse_offshoots,
)
from autodiff.transforms.colouring import Colouring, colour
from autodiff.transforms.dependence import find_pattern
from autodiff.transforms.jacobians import (
    check_mode,
    entry_dtype,
    forward_sweeps,
    may_go_forward,
    reverse_sweeps,
)
from autodiff.transforms.patterns import Pattern

__all__ = ["Sparsity", "sparse_hessian", "sparse_jacobian"]

_PALETTE = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442")
"""Okabe and Ito's colours, which stay apart under colour blindness, on light and on dark."""
_GREY = "#8C8C8C"
_SYMBOLS = "0123456789abcdefghijklmnopqrstuvwxyz"
_MOST_CHARACTERS = 32
_MOST_CELLS = 100
_PIXELS = 400
_MARGIN = 8
_LEAST_PIXELS_FOR_A_NUMBER = 14
_BLANK, _SEVERAL = -1, -2


class SparseDerivative(SparseTensor):
    """A `SparseTensor` whose indices are constants, and which knows how it is computed."""

    def __init__(self, sparsity: Sparsity, values: Tensor) -> None:
        super().__init__(sparsity.indices, values, sparsity.shape)
        self.sparsity = sparsity


@public
def sparse_jacobian(
    y: Any,
    x: Any,
    mode: str = "auto",
    name: str | None = None,
    unconnected_gradients: Any = UnconnectedGradients.NONE,
) -> SparseDerivative:
    """Return the Jacobian as a `SparseTensor` of shape [size(y), size(x)], in row-major order.

    Its `sparsity` holds the pattern, which is found from the graph, and the sweeps that it takes.

    >>> x = tf.constant([1.0, 2.0, 3.0])
    >>> value = tf.sparse_jacobian(x[1:] * x[:-1], x).eval()
    >>> value.indices.tolist(), value.values.tolist()
    ([[0, 0], [0, 1], [1, 1], [1, 2]], [2.0, 1.0, 3.0, 2.0])
    """
    check_mode(mode)
    with name_scope(name, "sparse_jacobian"):
        result, source = _static(float_result(y), "y"), _only_source(x)
        refuse_offshoots([result], [source], unconnected_gradients)
        return _sparse(result, source, mode, f"Jacobian of {result.name} by {source.name}")


@public
def sparse_hessian(
    y: Any,
    x: Any,
    mode: str = "auto",
    name: str | None = None,
    unconnected_gradients: Any = UnconnectedGradients.NONE,
) -> SparseDerivative:
    """Return the Hessian of the sum of `y`, as a `SparseTensor` of shape [size(x), size(x)].

    It is the `sparse_jacobian` of the gradient, and holds both triangles.

    >>> x = tf.constant([1.0, 2.0, 3.0])
    >>> tf.sparse_hessian(x**3, x).values.eval().tolist()
    [6.0, 12.0, 18.0]
    """
    check_mode(mode)
    with name_scope(name, "sparse_hessian"):
        result, source = float_result(y), _only_source(x)
        refuse_offshoots([result], [source], unconnected_gradients)
        refuse_complex_hessians([source])
        (slope,) = gradients(result, [source], unconnected_gradients="zero")
        slope = with_shape(as_tensor(slope), source.spec.shape)
        return _sparse(slope, source, mode, f"Hessian of {result.name} by {source.name}")


def _only_source(x: Any) -> Tensor:
    if isinstance(x, list | tuple):
        raise TypeError(f"x must be one tensor or variable, not {x!r}.\n  at {user_line()}")
    return _static(float_sources(x)[0], "x")


def _static(tensor: Tensor, what: str) -> Tensor:
    if not tensor.spec.is_static:
        raise ValueError(
            f"A sparsity pattern needs known shapes, but that of {what}, {tensor!r}, is unknown. "
            f"Give it in full, with set_shape if need be, or use tf.jacobian.\n  at {user_line()}"
        )
    return tensor


def _sparse(y: Tensor, x: Tensor, mode: str, title: str) -> SparseDerivative:
    pattern = find_pattern(y, x)
    colouring = colouring_for(y, x, pattern, mode)
    return SparseDerivative(Sparsity(title, pattern, colouring), entries(y, x, pattern, colouring))


def colouring_for(y: Tensor, x: Tensor, pattern: Pattern, mode: str = "auto") -> Colouring:
    is_reverse = mode == "auto" and not may_go_forward(Paths([x], [y], ()))
    return colour(pattern, "reverse" if is_reverse else mode)


def entries(y: Tensor, x: Tensor, pattern: Pattern, colouring: Colouring) -> Tensor:
    """Each entry of the pattern, in row-major order, picked from the result of its sweep."""
    sparsity, results = Sparsity("", pattern, colouring), []
    if count := colouring.reverse_sweeps:
        results += reverse_sweeps(y, [x], as_tensor(colouring.rows), as_tensor(count))
    if count := colouring.forward_sweeps:
        results.append(forward_sweeps(y, x, as_tensor(colouring.columns), as_tensor(count)))
    if not results:
        return zeros([0], entry_dtype(y, x))
    (height, width), (rows, columns) = sparsity.shape, sparsity.indices.T
    sweep, reverse = sparsity.colours.astype(np.int64), colouring.reverse_sweeps
    forward_places = reverse * width + (sweep - reverse) * height + rows
    places = np.where(sweep < reverse, sweep * width + columns, forward_places)
    return gather(concat([reshape(result, [-1]) for result in results], 0), places)


@dataclass(frozen=True, eq=False, repr=False)
class Sparsity:
    """The entries of a Jacobian that may be nonzero, and the sweep that computes each.

    It prints with each entry's sweep in its place, and a notebook draws it.

    >>> x = tf.placeholder(tf.float64, [4], name="x")
    >>> print(tf.sparse_jacobian(tf.multiply(x[1:], x[:-1], name="y"), x).sparsity)
    Jacobian of y:0 by x:0
    3 x 4, 6 entries, 2 reverse sweeps
    0 0 . .
    . 1 1 .
    . . 0 0
    """

    _title: str
    pattern: Pattern
    """A `scipy.sparse.csr_array` of booleans."""
    _colouring: Colouring

    @property
    def shape(self) -> tuple[int, int]:
        rows, columns = self.pattern.shape
        return int(rows), int(columns)

    @property
    def indices(self) -> Array:
        """The row and column of each entry, in row-major order."""
        rows = np.repeat(np.arange(self.shape[0]), np.diff(self.pattern.indptr))
        return np.stack([rows, self.pattern.indices], 1).astype(np.int64)

    @property
    def sweeps(self) -> int:
        return self._colouring.sweeps

    @property
    def colours(self) -> Array:
        """The sweep of each entry. The reverse sweeps come first."""
        rows, columns = self.indices.T
        by_row, by_column = self._colouring.rows[rows], self._colouring.columns[columns]
        return np.asarray(np.where(by_row >= 0, by_row, self._colouring.reverse_sweeps + by_column))

    def to_scipy(self, values: Any) -> Any:
        """Return a `scipy.sparse.csr_array` with these values, one for each entry."""
        import scipy.sparse

        array, pattern = np.asarray(values), self.pattern
        if array.shape != (pattern.nnz,):
            raise ValueError(f"Expected {pattern.nnz} values, but got the shape {array.shape}.")
        return scipy.sparse.csr_array(
            (array, pattern.indices, pattern.indptr), self.shape, copy=True
        )

    def _cells(self, most: int) -> tuple[Array, list[str]]:
        """The sweep in each cell of a picture of bounded size, and the lines of its caption."""
        steps = [max(1, -(-size // most)) for size in self.shape]
        sizes = [-(-size // step) for size, step in zip(self.shape, steps, strict=True)]
        places, colours = tuple((self.indices // steps).T), self.colours
        cells = np.full(sizes, _BLANK)
        cells[places] = colours
        differs = cells[places] != colours
        cells[places[0][differs], places[1][differs]] = _SEVERAL
        caption = [self._title, self._summary()]
        if steps != [1, 1]:
            caption.append(f"Each cell stands for {steps[0]} x {steps[1]} elements.")
        return cells, caption

    def _summary(self) -> str:
        counts = {
            "reverse": self._colouring.reverse_sweeps,
            "forward": self._colouring.forward_sweeps,
        }
        kinds = " and ".join(f"{count:,} {kind}" for kind, count in counts.items() if count)
        entries = f"{self.pattern.nnz:,} {'entry' if self.pattern.nnz == 1 else 'entries'}"
        sweeps = f"{kinds or 'no'} sweep{'' if self.sweeps == 1 else 's'}"
        return f"{self.shape[0]:,} x {self.shape[1]:,}, {entries}, {sweeps}"

    def __repr__(self) -> str:
        cells, caption = self._cells(_MOST_CHARACTERS)
        symbols = {_BLANK: ".", **dict(enumerate(_SYMBOLS))}
        rows = [" ".join(symbols.get(cell, "#") for cell in row) for row in cells.tolist()]
        return "\n".join([*caption, *rows])

    def _repr_svg_(self) -> str:
        cells, caption = self._cells(_MOST_CELLS)
        side = min(24, _PIXELS // max(*cells.shape, 1))
        top, (height, width) = 18 * len(caption) + 14, (side * size for size in cells.shape)
        lines = [
            f'<text x="{_MARGIN}" y="{20 + 18 * k}" fill="currentColor">{_escaped(line)}</text>'
            for k, line in enumerate(caption)
        ]
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" role="img" width="{_PIXELS + 80}" '
            f'height="{top + height + _MARGIN}" font-family="sans-serif" font-size="12">'
            f"<title>{_escaped(caption[1])}</title>"
            # A notebook may show this as an image, which cannot see the theme: so bring a ground.
            f'<rect width="100%" height="100%" fill="#FFFFFF"/><g color="#202020">{"".join(lines)}'
            f'</g><g transform="translate({_MARGIN} {top})">{_squares(cells, side)}'
            f'<rect width="{width}" height="{height}" fill="none" stroke="{_GREY}"/></g></svg>'
        )


def _escaped(line: str) -> str:
    return html.escape(line if len(line) <= 70 else line[:67] + "...")


def _squares(cells: Array, side: int) -> str:
    """One path for each colour. Where there is room, a number tells the sweep too."""
    paths: dict[str, list[str]] = {}
    numbers = []
    for row, column in np.argwhere(cells != _BLANK).tolist():
        sweep, x, y = int(cells[row, column]), column * side, row * side
        fill = _GREY if sweep == _SEVERAL else _PALETTE[sweep % len(_PALETTE)]
        paths.setdefault(fill, []).append(f"M{x} {y}h{side}v{side}h-{side}z")
        if side >= _LEAST_PIXELS_FOR_A_NUMBER and sweep >= 0:
            ink = "#FFFFFF" if fill == _PALETTE[0] else "#000000"
            numbers.append(
                f'<text x="{x + side / 2}" y="{y + side / 2 + 4}" fill="{ink}">{sweep}</text>'
            )
    squares = "".join(
        f'<path fill="{fill}" d="{"".join(steps)}"/>' for fill, steps in paths.items()
    )
    return f'{squares}<g text-anchor="middle" font-size="10">{"".join(numbers)}</g>'
