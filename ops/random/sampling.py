"""Random choices among given things: classes by their logits, and an order for rows."""

from __future__ import annotations

from typing import Any

import numpy as np

from autodiff.base import dtypes, specs
from autodiff.base.dtypes import DType
from autodiff.base.specs import Array, Spec
from autodiff.graph.batches import Batch, Blocks
from autodiff.graph.composites import Composite
from autodiff.graph.primitives import Primitive
from autodiff.graph.tensor import Tensor
from autodiff.loops.grids import Grid
from autodiff.loops.writer import Writer
from autodiff.ops.arrays.indexing import gather
from autodiff.ops.arrays.ranking import TOP_PLACES
from autodiff.ops.arrays.sorting import bisect
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import as_indices, as_tensor
from autodiff.ops.base.effects import require
from autodiff.ops.base.elementwise import cast
from autodiff.ops.base.identities import with_shape
from autodiff.ops.base.joining import stack
from autodiff.ops.base.logic import is_finite
from autodiff.ops.base.shaping import expand_dims, known_count, reshape, shape
from autodiff.ops.math.reductions import reduce_max
from autodiff.ops.math.transcendental import exp
from autodiff.ops.random.random import RANDOM_BITS, RANDOM_UNIFORM, new_key

__all__ = ["multinomial", "random_shuffle"]


def classes_at(weights: Array, fractions: Array) -> Array:
    """A bisection in all rows at once, which `np.searchsorted` cannot do."""
    ends = np.cumsum(weights, 1)
    found, count = np.zeros(fractions.shape, np.int64), ends.shape[1]
    targets = fractions * ends[:, -1:] if count else fractions
    while count > 1:
        half = count // 2
        found += half * (np.take_along_axis(ends, found + (half - 1), 1) <= targets)
        count -= half
    return found


def _native_classes_at(writer: Writer, result: Spec, weights: Grid, fractions: Grid) -> Grid:
    output = writer.allocate(result)
    (rows, draws), count = output.shape, weights.shape[1]
    ends = writer.allocate(weights.spec.like((count,)), addressable=True)
    with writer.loop(rows) as row:
        total = writer.compute(0, dtypes.float64)
        with writer.loop(count) as column:
            writer.assign(total, total + weights[row, column])
            writer.assign(ends[column,], total)
        with writer.loop(draws) as draw:
            target = fractions[row, draw] * total
            writer.assign(
                output[row, draw], bisect(ends.address(), 0, count - 1, target, right=True)
            )
    return output


def _batched_classes(batch: Batch, *inputs: Tensor) -> Blocks:
    weights, fractions = map(batch.block, inputs)
    return batch.unfolded(batch.again(batch.folded(weights), batch.folded(fractions))[0], fractions)


CLASSES_AT = Primitive(
    "ClassesAt",
    lambda weights, fractions: Spec(dtypes.int64, fractions.shape),
    numpy=classes_at,
    native=_native_classes_at,
    any_size=True,
    fresh=True,
    batching=_batched_classes,
)
"""With a row's float64 weights laid end to end, the class at each fraction of the way along."""


def _infer_multinomial(logits: Spec, count: Spec, key: Spec, *, output_dtype: DType) -> Spec:
    specs.same_dtype(logits, among=dtypes.FLOATS)
    draws = known_count(count, "num_samples")
    rows, classes = specs.with_rank(logits, 2, "the logits")
    if classes == 0:
        raise ValueError("there is no class to draw")
    if output_dtype not in dtypes.INDICES:
        raise ValueError(f"classes are int32 or int64, not {output_dtype.name}")
    return Spec(output_dtype, (rows, draws))


def _expand_multinomial(
    logits: Tensor, count: Tensor, key: Tensor, *, output_dtype: DType
) -> Tensor:
    logits = cast(with_shape(logits, (None, None)), dtypes.float64)
    top = reduce_max(logits, 1, keepdims=True)
    top = require(is_finite(top), top, "each row needs a finite logit, and no NaN or +inf")
    sizes = stack([shape(logits, out_type=count.dtype)[0], with_shape(count, ())])
    fractions = RANDOM_UNIFORM(sizes, key, dtype=dtypes.float64)
    return cast(CLASSES_AT(exp(logits - top), fractions), output_dtype)


MULTINOMIAL = Composite("Multinomial", _expand_multinomial, infer=_infer_multinomial)


@public
def categorical(
    logits: Any,
    num_samples: Any,
    dtype: Any = None,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Return `num_samples` classes for each row, drawn with the probabilities softmax(logits).

    A class whose logit is -inf is never drawn.

    >>> tf.random.categorical([[-np.inf, 0.0]], 3).eval().tolist()
    [[1, 1, 1]]
    """
    inputs = as_tensor(logits), as_indices(num_samples), new_key(seed)
    output_dtype = dtypes.int64 if dtype is None else dtypes.as_dtype(dtype)
    return MULTINOMIAL(*inputs, output_dtype=output_dtype, name=name)


@public
def multinomial(
    logits: Any,
    num_samples: Any,
    seed: int | None = None,
    name: str | None = None,
    output_dtype: Any = None,
) -> Tensor:
    """Return what `random.categorical` does. The arguments are in another order.

    >>> tf.multinomial([[0.0, -np.inf]], 2).eval().tolist()
    [[0, 0]]
    """
    return categorical(logits, num_samples, output_dtype, seed, name)


def _expand_shuffle(x: Tensor, key: Tensor) -> Tensor:
    """Sort the rows by random bits. With one more axis, a scalar too has a row."""
    rows = x if x.spec.rank else expand_dims(x, -1)
    count = shape(rows)[0]
    shuffled = gather(rows, TOP_PLACES(RANDOM_BITS(stack([count]), key), count))
    return shuffled if x.spec.rank else reshape(shuffled, shape(x))


RANDOM_SHUFFLE = Composite(
    "RandomShuffle", _expand_shuffle, infer=lambda x, key: x.without_entries()
)


@public
def random_shuffle(value: Any, seed: int | None = None, name: str | None = None) -> Tensor:
    """Return the rows in a random order. The gradient goes back by the same order.

    >>> sorted(tf.random_shuffle([1, 2, 3]).eval().tolist())
    [1, 2, 3]
    """
    return RANDOM_SHUFFLE(as_tensor(value), new_key(seed), name=name)
