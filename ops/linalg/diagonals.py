"""Diagonals and bands of matrices.

Diagonal k holds the elements whose column is k more than their row. A band (low, high) of them is
packed as a matrix: one row for each diagonal, from the highest down, padded to the longest.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from autodiff.base import dtypes, specs
from autodiff.base.specs import Spec
from autodiff.graph.batches import on_first_input
from autodiff.graph.composites import Composite
from autodiff.graph.scopes import name_scope
from autodiff.graph.tensor import Tensor
from autodiff.ops.arrays.indexing import gather
from autodiff.ops.base import sources
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import as_indices, as_tensor, operands
from autodiff.ops.base.effects import require
from autodiff.ops.base.elementwise import cast, maximum, minimum
from autodiff.ops.base.joining import concat, stack
from autodiff.ops.base.logic import equal, where_v2
from autodiff.ops.base.shaping import rank, reshape, shape, size
from autodiff.ops.linalg.matrices import batched, element_count, matrix_sizes
from autodiff.ops.math.reductions import reduce_sum

__all__ = [
    "diag",
    "diag_part",
    "matrix_band_part",
    "matrix_diag",
    "matrix_diag_part",
    "matrix_set_diag",
    "trace",
]

_ALIGNMENTS = ("RIGHT_LEFT", "LEFT_RIGHT", "LEFT_LEFT", "RIGHT_RIGHT")


def _checked(condition: Tensor, x: Tensor, message: str) -> Tensor:
    """`require`, which raises at once if the condition is known to fail."""
    if False in (condition.spec.entries or ()):
        raise ValueError(message)
    return require(condition, x, message)


def _narrowed(count: Tensor) -> Tensor:
    """As int32. One that is far outside every matrix stays so, and does not wrap around."""
    if count.dtype is dtypes.int32:
        return count
    return cast(minimum(maximum(count, -(2**30)), 2**30), dtypes.int32)


def _offsets(rows: Tensor, columns: Tensor) -> Tensor:
    """The diagonal that each element of a matrix is on."""
    return sources.range(columns) - sources.range(rows)[:, None]


class _Band(NamedTuple):
    """Some diagonals of a matrix, and where the packed form keeps their elements."""

    low: Tensor
    high: Tensor
    rows: Tensor
    columns: Tensor
    align: str

    @property
    def longest(self) -> Tensor:
        return minimum(self.rows + minimum(self.high, 0), self.columns - maximum(self.low, 0))

    def length(self, k: Tensor) -> Tensor:
        return minimum(self.rows + minimum(k, 0), self.columns - maximum(k, 0))

    def start(self, k: Tensor) -> Tensor:
        """How much padding comes before diagonal k in its row."""
        above, below = (side == "RIGHT" for side in self.align.split("_"))
        return where_v2(where_v2(k >= 0, above, below), self.longest - self.length(k), 0)

    def packed_shape(self, x: Tensor) -> Tensor:
        """For the matrices `x`. A band of one diagonal has no axis that counts them."""
        sizes = stack([self.high - self.low + 1, self.longest])
        return concat([shape(x)[:-2], sizes[1 - minimum(self.high - self.low, 1) :]], 0)

    def inside(self, x: Tensor) -> Tensor:
        fits = (self.low > -maximum(self.rows, 1)) & (self.high < maximum(self.columns, 1))
        return _checked(fits, x, "k names a diagonal outside the matrix")

    def unpacked(self, packed: Tensor, batch: Tensor, elsewhere: Tensor) -> Tensor:
        k, count = _offsets(self.rows, self.columns), (self.high - self.low + 1) * self.longest
        along = sources.range(self.rows)[:, None] + minimum(k, 0)
        places = (self.high - k) * self.longest + self.start(k) + along
        is_in_band = (self.low <= k) & (k <= self.high)
        # The places outside the band read a spare element, since there may be no other.
        spare = sources.zeros(concat([batch, [1]], 0), packed.dtype)
        table = concat([reshape(packed, concat([batch, [count]], 0)), spare], -1)
        elements = gather(table, where_v2(is_in_band, places, count), axis=-1)
        return where_v2(is_in_band, elements, elsewhere)


def _ends(k: Tensor, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The lowest and the highest diagonal, and `x` once they are checked."""
    specs.same_dtype(k.spec, among=dtypes.INDICES)
    ends = reshape(_narrowed(k), [-1])
    is_pair = (rank(k) <= 1) & (size(k) >= 1) & (size(k) <= 2)
    x = _checked(is_pair, x, "k must be one integer, or a pair (low, high)")
    low = ends[0]
    if k.spec.size == 1:
        return low, low, x
    high = ends[-1]
    return low, high, _checked(low <= high, x, "in k = (low, high), low must not be above high")


def _band_of(x: Tensor, k: Tensor, align: str) -> tuple[_Band, Tensor]:
    """The band `k` of the matrices `x`, and `x` once the band is checked."""
    low, high, x = _ends(k, x)
    band = _Band(low, high, shape(x)[-2], shape(x)[-1], align)
    return band, band.inside(x)


def _check_options(x: Spec, k: Spec, align: str, padding: Spec | None = None) -> None:
    if align not in _ALIGNMENTS:
        raise ValueError(f"align must be one of {', '.join(_ALIGNMENTS)}, not {align!r}")
    specs.same_dtype(k, among=dtypes.INDICES)
    if padding is not None:
        specs.same_dtype(x, padding)
        specs.with_rank(padding, 0, "padding_value")


def _by_expansion(composite: Composite, *inputs: Spec, **attributes: Any) -> Spec:
    """A graph has no named sizes, so the expansion checks those in the run."""
    shapes = (x.shape and tuple(n if isinstance(n, int) else None for n in x.shape) for x in inputs)
    plain = [x._replace(shape=shape) for x, shape in zip(inputs, shapes, strict=True)]
    return composite.expansion(plain, attributes).results[0].spec


def _infer_diag_part(x: Spec, k: Spec, padding: Spec, *, align: str) -> Spec:
    matrix_sizes(x, dtypes.ALL)
    _check_options(x, k, align, padding)
    return _by_expansion(MATRIX_DIAG_PART, x, k, padding, align=align)


def _expand_diag_part(x: Tensor, k: Tensor, padding: Tensor, *, align: str) -> Tensor:
    band, x = _band_of(x, k, align)
    flat = reshape(x, concat([shape(x)[:-2], [band.rows * band.columns]], 0))
    is_single = band.low is band.high
    k = band.low if is_single else sources.range(band.high, band.low - 1, -1)[:, None]
    along = sources.range(band.longest) - band.start(k)
    places = (along - minimum(k, 0)) * band.columns + along + maximum(k, 0)
    if is_single:
        return gather(flat, places, axis=-1)
    exists = (along >= 0) & (along < band.length(k))
    packed = where_v2(exists, gather(flat, where_v2(exists, places, 0), axis=-1), padding)
    return reshape(packed, band.packed_shape(x))


MATRIX_DIAG_PART = Composite(
    "MatrixDiagPartV3", _expand_diag_part, infer=_infer_diag_part, batching=on_first_input
)


def _infer_diag(packed: Spec, k: Spec, *others: Spec, align: str) -> Spec:
    rows, columns, padding = others
    _check_options(packed, k, align, padding)
    for count, what in [(rows, "num_rows"), (columns, "num_cols")]:
        specs.same_dtype(count, among=dtypes.INDICES)
        specs.with_rank(count, 0, what)
    if packed.rank == 0:
        raise ValueError("the diagonal must have rank 1 or more")
    return _by_expansion(MATRIX_DIAG, packed, k, *others, align=align)


def _given_or(count: Tensor, default: Tensor) -> Tensor:
    if count.spec.is_known:
        return default if count.spec.integers == (-1,) else count
    return where_v2(equal(count, -1), default, count)


def _expand_diag(
    packed: Tensor, k: Tensor, rows: Tensor, columns: Tensor, padding: Tensor, *, align: str
) -> Tensor:
    longest = shape(packed)[-1]
    if (k.spec.integers, rows.spec.integers, columns.spec.integers) == ((0,), (-1,), (-1,)):
        return where_v2(equal(_offsets(longest, longest), 0), packed[..., None], padding)
    low, high, packed = _ends(k, packed)
    rows, columns = _narrowed(rows), _narrowed(columns)
    least_rows, least_columns = longest - minimum(high, 0), longest + maximum(low, 0)
    square = where_v2(equal(rows, -1) & equal(columns, -1), maximum(least_rows, least_columns), 0)
    rows = _given_or(rows, maximum(least_rows, square))
    columns = _given_or(columns, maximum(least_columns, square))
    band = _Band(low, high, rows, columns, align)
    message = "num_rows and num_cols do not fit k and the length of the diagonals"
    packed = _checked(equal(band.longest, longest), packed, message)
    batch = shape(packed)[:-1]
    if low is not high:
        count = concat([[1], batch], 0)[-1]
        message = "the band must have one row for each diagonal of k"
        packed = _checked(equal(low, high) | equal(count, high - low + 1), packed, message)
        batch = batch[: size(batch) - minimum(high - low, 1)]
    return band.unpacked(packed, batch, padding)


MATRIX_DIAG = Composite("MatrixDiagV3", _expand_diag, infer=_infer_diag, batching=on_first_input)


def _infer_set_diag(x: Spec, packed: Spec, k: Spec, *, align: str) -> Spec:
    specs.same_dtype(x, packed)
    wanted = _infer_diag_part(x, k, x.like(()), align=align)
    if not specs.compatible(wanted.shape, packed.shape):
        raise ValueError(f"the diagonal must be {wanted}, not {packed}")
    if x.shape is not None and k.size == 1 and packed.shape is not None:
        return batched(x, specs.merge_shapes(x.shape[:-2], packed.shape[:-1]), *x.shape[-2:])
    return x.like(x.shape)


def _expand_set_diag(x: Tensor, packed: Tensor, k: Tensor, *, align: str) -> Tensor:
    band, x = _band_of(x, k, align)
    if not (k.spec.is_known and x.spec.is_static and packed.spec.is_static):
        wanted, message = band.packed_shape(x), "the diagonal does not have the shape that k gives"
        packed = require(equal(size(wanted), rank(packed)), packed, message)
        packed = require(equal(wanted, shape(packed)), packed, message)
    return band.unpacked(packed, shape(x)[:-2], x)


MATRIX_SET_DIAG = Composite(
    "MatrixSetDiagV3",
    _expand_set_diag,
    infer=_infer_set_diag,
    batching=lambda batch, x, packed, k, **_: batch.again(
        batch.block(x), batch.block(packed), batch.shared(k)
    ),
)


def _with_padding(x: Any, padding_value: Any) -> list[Tensor]:
    x = as_tensor(x)
    if type(padding_value) is int and padding_value == 0:  # The default must suit every dtype.
        return [x, sources.zeros([], x.dtype)]
    return operands(x, padding_value)


@public
def matrix_diag(
    diagonal: Any,
    name: str | None = "diag",
    k: Any = 0,
    num_rows: Any = -1,
    num_cols: Any = -1,
    padding_value: Any = 0,
    align: str = "RIGHT_LEFT",
) -> Tensor:
    """Return matrices with the last axis on diagonal `k`, or the last two on the band (low, high).

    `align` says to which side the short diagonals of a band lie: those above the main one, then
    those below. A size of -1 is the least that fits, and with both the matrices are square.

    >>> tf.matrix_diag([1, 2], k=1).eval().tolist()
    [[0, 1, 0], [0, 0, 2], [0, 0, 0]]
    """
    packed, padding = _with_padding(diagonal, padding_value)
    sizes = [as_indices(-1 if count is None else count) for count in (num_rows, num_cols)]
    return MATRIX_DIAG(packed, as_indices(k), *sizes, padding, align=align, name=name)


@public
def matrix_diag_part(
    input: Any,
    name: str | None = "diag_part",
    k: Any = 0,
    padding_value: Any = 0,
    align: str = "RIGHT_LEFT",
) -> Tensor:
    """Return diagonal `k` of each matrix, or the band (low, high) packed as `matrix_diag` takes it.

    >>> tf.matrix_diag_part([[1, 2], [3, 4]], k=(0, 1)).eval().tolist()
    [[0, 2], [1, 4]]
    """
    x, padding = _with_padding(input, padding_value)
    return MATRIX_DIAG_PART(x, as_indices(k), padding, align=align, name=name)


@public
def matrix_set_diag(
    input: Any, diagonal: Any, name: str | None = "set_diag", k: Any = 0, align: str = "RIGHT_LEFT"
) -> Tensor:
    """Return the matrices with diagonal `k`, or the band (low, high), replaced.

    >>> tf.matrix_set_diag([[1, 2], [3, 4]], [0, 0]).eval().tolist()
    [[0, 2], [3, 0]]
    """
    return MATRIX_SET_DIAG(*operands(input, diagonal), as_indices(k), align=align, name=name)


def _infer_band_part(x: Spec, below: Spec, above: Spec) -> Spec:
    _, rows, columns = matrix_sizes(x, dtypes.ALL)
    for count, most, what in [(below, rows, "num_lower"), (above, columns, "num_upper")]:
        specs.same_dtype(count, among=dtypes.INDICES)
        specs.with_rank(count, 0, what)
        if count.integers and most is not None and count.integers[0] > most:
            raise ValueError(f"{what} must be negative or at most {most}, not {count.integers[0]}")
    return x.like(x.shape)


def _expand_band_part(x: Tensor, below: Tensor, above: Tensor) -> Tensor:
    k = _offsets(shape(x)[-2], shape(x)[-1])
    below, above = _narrowed(below), _narrowed(above)
    is_kept = ((below < 0) | (k >= -below)) & ((above < 0) | (k <= above))
    return where_v2(is_kept, x, sources.zeros([], x.dtype))


MATRIX_BAND_PART = Composite(
    "MatrixBandPart", _expand_band_part, infer=_infer_band_part, batching=on_first_input
)


@public
def matrix_band_part(input: Any, num_lower: Any, num_upper: Any, name: str | None = None) -> Tensor:
    """Return the matrices with zeros outside a band. A negative count keeps its whole triangle.

    >>> tf.matrix_band_part([[1, 2], [3, 4]], -1, 0).eval().tolist()
    [[1, 0], [3, 4]]
    """
    return MATRIX_BAND_PART(
        as_tensor(input), as_indices(num_lower), as_indices(num_upper), name=name
    )


@public
def trace(x: Any, name: str | None = None) -> Tensor:
    """Return the sum of the main diagonal of each matrix.

    >>> print(tf.trace([[1, 2], [3, 4]]).eval())
    5
    """
    with name_scope(name, "Trace") as scope:
        return reduce_sum(matrix_diag_part(x), -1, name=scope)


def _infer_tensor_diag(x: Spec) -> Spec:
    if x.rank == 0:
        raise ValueError("the diagonal must have rank 1 or more")
    return x.like(None if x.shape is None else x.shape * 2)


def _expand_tensor_diag(x: Tensor) -> Tensor:
    return reshape(matrix_diag(reshape(x, [size(x)])), concat([shape(x), shape(x)], 0))


DIAG = Composite("Diag", _expand_tensor_diag, infer=_infer_tensor_diag)


@public
def diag(diagonal: Any, name: str | None = None) -> Tensor:
    """Return a tensor of twice the rank, with `diagonal[i, j]` at `[i, j, i, j]` and else zeros.

    >>> tf.diag([1, 2]).eval().tolist()
    [[1, 0], [0, 2]]
    """
    return DIAG(as_tensor(diagonal), name=name)


def _infer_tensor_diag_part(x: Spec) -> Spec:
    if x.shape is None:
        return x.like(None)
    half, is_odd = divmod(len(x.shape), 2)
    if is_odd or not half or not specs.compatible(x.shape[:half], x.shape[half:]):
        raise ValueError(f"the shape must be the same sizes twice, as (2, 3, 2, 3) is, not {x}")
    return x.like(specs.merge_shapes(x.shape[:half], x.shape[half:]))


def _expand_tensor_diag_part(x: Tensor) -> Tensor:
    half = shape(x)[: rank(x) // 2]
    return reshape(reshape(x, [size(x)])[:: element_count(half) + 1], half)


DIAG_PART = Composite("DiagPart", _expand_tensor_diag_part, infer=_infer_tensor_diag_part)


@public
def diag_part(input: Any, name: str | None = None) -> Tensor:
    """Return the elements that `diag` would have placed, in a tensor of half the rank.

    >>> tf.diag_part([[1, 2], [3, 4]]).eval().tolist()
    [1, 4]
    """
    return DIAG_PART(as_tensor(input), name=name)
