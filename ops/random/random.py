"""Random draws, as a pure function of a key.

Each random op owns a `RandomKey`, whose value comes from the seeds and from how many runs have
used it; inside loops each iteration is mixed in. The generator is SplitMix64, whose n-th
output needs no earlier one, so both back ends give the same numbers.
"""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import numpy as np

from autodiff.base import dtypes, specs
from autodiff.base.dtypes import DType
from autodiff.base.specs import Array, Spec
from autodiff.graph.building import at_top, open_function
from autodiff.graph.composites import Composite
from autodiff.graph.defaults import get_default_graph
from autodiff.graph.definitions import Definition
from autodiff.graph.op_types import Effect
from autodiff.graph.primitives import Primitive
from autodiff.graph.tensor import Tensor
from autodiff.loops.expressions import Number, equal
from autodiff.loops.functions import signed, unsigned_less, unsigned_remainder
from autodiff.loops.grids import Grid
from autodiff.loops.memory import Index, Place, flat_index
from autodiff.loops.procedures import Style, procedure
from autodiff.loops.writer import Writer
from autodiff.ops.base import shaping, sources
from autodiff.ops.base.calling import public, published
from autodiff.ops.base.conversion import as_indices, convert_to_tensor
from autodiff.ops.base.effects import require
from autodiff.ops.base.elementwise import ADD, cast, maximum, minimum
from autodiff.ops.base.identities import with_shape
from autodiff.ops.base.logic import where_v2
from autodiff.ops.base.pointwise import pointwise
from autodiff.ops.math.reductions import reduce_any, reduce_prod
from autodiff.ops.math.transcendental import cos, log, log1p, sqrt

__all__ = ["random_normal", "random_uniform", "set_random_seed", "truncated_normal"]

KEY = Spec(dtypes.int64, ())
RANDOM_KEY = Definition("RandomKey", lambda *, seeds: KEY, effect=Effect.READ)


def split_mix(key: Any, counter: Any) -> Any:
    """Output number `counter` of SplitMix64 started at `key`."""
    state = key.astype(np.uint64) + (counter.astype(np.uint64) + 1) * 0x9E3779B97F4A7C15
    state = (state ^ (state >> 30)) * 0xBF58476D1CE4E5B9
    state = (state ^ (state >> 27)) * 0x94D049BB133111EB
    return (state ^ (state >> 31)).astype(np.int64)


@procedure(Style.INLINE)
def _split_mix(writer: Writer, key: Index, counter: Index) -> Number:
    state = writer.compute(key + (counter + 1) * signed(0x9E3779B97F4A7C15))
    writer.assign(state, (state ^ state >> 30) * signed(0xBF58476D1CE4E5B9))
    writer.assign(state, (state ^ state >> 27) * signed(0x94D049BB133111EB))
    return state ^ state >> 31


MIX_KEY = pointwise("MixKey", (dtypes.int64,), split_mix, _split_mix)
"""A new key, from a key and a counter."""


def random_bits(shape: Array, key: Array) -> Any:
    counters = np.arange(np.prod(shape, dtype=np.int64)).reshape(np.empty(shape, "V0").shape)
    return split_mix(key, counters) & np.int64(2**63 - 1)


def _native_bits(writer: Writer, result: Spec, _: Grid, key: Grid) -> Grid:
    def element(place: Place) -> Any:
        counter = flat_index(place, result.static_shape)
        return writer.compute(_split_mix(key[()], counter) & dtypes.int64.max)

    return writer.computed(result, element, key)


def _infer_bits(shape: Spec, key: Spec) -> Spec:
    specs.with_rank(shape, 1, "the shape")
    return key.like(specs.sizes_from(shape))


def _bits_by_mixing(shape: Tensor, key: Tensor) -> Tensor:
    """The same numbers, from ops that take a different key for each element."""
    places = sources.range(reduce_prod(cast(shape, dtypes.int64)))
    bits = MIX_KEY(key, shaping.reshape(places, shape))
    return where_v2(bits < 0, bits + dtypes.int64.max + 1, bits)


RANDOM_BITS = Primitive(
    "RandomBits",
    _infer_bits,
    batching=lambda batch, shape, key: batch.through(_bits_by_mixing, shape, key),
    numpy=random_bits,
    native=_native_bits,
    any_size=True,
    size_inputs=(0,),
    fresh=True,
    can_fail=lambda shape, key: not shape.is_known,
)
"""Integers spread evenly over [0, 2**63)."""


def _expand_uniform(shape: Tensor, key: Tensor, *, dtype: DType) -> Tensor:
    digits = np.finfo(dtype.numpy).nmant + 1
    return cast(RANDOM_BITS(shape, key) // 2 ** (63 - digits), dtype) * 2.0**-digits


RANDOM_UNIFORM = Composite("RandomUniform", _expand_uniform)


def evenly_below(bits: Array, limit: Array) -> Any:
    width = limit.astype(np.uint64)
    # The first 2**64 % width numbers would favour the small remainders, so they are drawn again.
    unfair, first = -width % width, np.int64(0)
    bits = split_mix(bits, first)
    while (again := bits.astype(np.uint64) < unfair).any():
        bits = np.where(again, split_mix(bits, first), bits)
    return (bits.astype(np.uint64) % width).astype(np.int64)


@procedure(Style.INLINE)
def _evenly_below(writer: Writer, bits: Index, width: Index) -> Number:
    with writer.when(equal(width, 0)):
        writer.give(width)
    writer.assign(bits, _split_mix(bits, 0))
    with writer.repeat(unsigned_less(bits, unsigned_remainder(-width, width))):
        writer.assign(bits, _split_mix(bits, 0))
    return unsigned_remainder(bits, width)


EVENLY_BELOW = pointwise("EvenlyBelow", (dtypes.int64,), evenly_below, _evenly_below)
"""From random bits, an integer below a limit. The limit and the result are read as unsigned."""


def _expand_integers(shape: Tensor, least: Tensor, limit: Tensor, key: Tensor) -> Tensor:
    low, high = cast(least, dtypes.int64), cast(limit, dtypes.int64)
    is_sound = (low < high) | reduce_any(shape < 1)
    width = require(is_sound, high - low, "minval must be below maxval")
    return cast(low + EVENLY_BELOW(RANDOM_BITS(shape, key), width), least.dtype)


RANDOM_UNIFORM_INT = Composite("RandomUniformInt", _expand_integers)


def _working_dtype(dtype: DType) -> DType:
    """float16 is too coarse to compute a draw in."""
    return dtypes.float32 if dtype is dtypes.float16 else dtype


def _expand_normal(shape: Tensor, key: Tensor, *, dtype: DType) -> Tensor:
    """Box and Muller's transform. The radius takes all 63 bits, so the tails reach 9 deviations."""
    working = _working_dtype(dtype)
    first, second = (MIX_KEY(key, convert_to_tensor(k, dtypes.int64)) for k in (0, 1))
    above_zero = (cast(RANDOM_BITS(shape, first), working) + 0.5) * 2.0**-63
    angle = 2 * math.pi * RANDOM_UNIFORM(shape, second, dtype=working)
    return cast(sqrt(-2 * log(above_zero)) * cos(angle), dtype)


RANDOM_STANDARD_NORMAL = Composite("RandomStandardNormal", _expand_normal)

# sqrt(2) * erfinv(p) / p as a polynomial in -log(1 - p**2), highest power first: a Chebyshev fit
# that is within 3e-15 up to two deviations.
_QUANTILE_COEFFICIENTS = (
    -8.429872499893613e-12,
    2.0151080722059596e-10,
    -1.725613969760397e-09,
    3.816160290649996e-09,
    2.696922370161809e-08,
    -4.563562550656835e-08,
    -1.4387645012132202e-06,
    2.8612491092141837e-06,
    6.591645001858096e-05,
    -0.0001810799442820597,
    -0.0033023325218421405,
    0.016333236157389512,
    0.32811687386883237,
    1.2533141373155026,
)


def _expand_truncated_normal(shape: Tensor, key: Tensor, *, dtype: DType) -> Tensor:
    """By the inverse distribution function.

    With rejection, one rounding could make the two back ends keep different draws.
    """
    unit = RANDOM_UNIFORM(shape, key, dtype=_working_dtype(dtype))
    mass = (2 * unit - 1) * math.erf(math.sqrt(2))
    stretched = -log1p(-mass * mass)
    ratio: Any = _QUANTILE_COEFFICIENTS[0]
    for coefficient in _QUANTILE_COEFFICIENTS[1:]:
        ratio = ratio * stretched + coefficient
    return cast(minimum(maximum(mass * ratio, -2), 2), dtype)


TRUNCATED_NORMAL = Composite("TruncatedNormal", _expand_truncated_normal)


def _checked_seed(seed: Any) -> int | None:
    if seed is not None and not isinstance(seed, numbers.Integral):
        raise TypeError(f"A seed must be a Python or NumPy integer, or None, not {seed!r}.")
    return None if seed is None else int(seed)


def new_key(seed: int | None) -> Tensor:
    """The key of one random op. With neither a graph seed nor its own, each session draws one.

    In a loop it is a pure function of the iteration, so a replay draws the same and stacks nothing.
    """
    graph = get_default_graph()
    own = (0, graph.version) if seed is None else (1, _checked_seed(seed))
    is_seeded = seed is not None or graph.seed is not None
    loops = [body for body in open_function(graph).outward() if body.is_loop]
    with at_top(graph) if loops else nullcontext():
        key = RANDOM_KEY(seeds=(int(graph.seed or 0), *own) if is_seeded else None)
    for loop in reversed(loops):
        key = MIX_KEY(key, loop.counter)
    return key


def set_random_seed(seed: int | None) -> None:
    """Make the random ops built from now on give the same draws in every new session.

    >>> tf.set_random_seed(7)
    >>> x = tf.random_uniform([])
    >>> bool(tf.Session().run(x) == tf.Session().run(x))
    True
    """
    get_default_graph().seed = _checked_seed(seed)


@public
def random_uniform(
    shape: Any,
    minval: Any = 0,
    maxval: Any = None,
    dtype: Any = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Return numbers spread evenly over [minval, maxval), drawn anew for each run and iteration.

    With float bounds other than 0 and 1, rounding can give maxval itself.

    >>> bool((tf.random_uniform([100], 2, 3).eval() >= 2).all())
    True
    """
    dtype = dtypes.as_dtype(dtype)
    if dtype not in dtypes.REALS:
        raise ValueError(f"random_uniform gives real numbers, not {dtype.name}.")
    if maxval is None and dtype.is_integer:
        raise ValueError(f"random_uniform needs a maxval for {dtype.name}.")
    low = convert_to_tensor(0 if minval is None else minval, dtype)
    high = convert_to_tensor(1 if maxval is None else maxval, dtype)
    name = name or "random_uniform"
    if dtype.is_integer:
        if low.spec.rank or high.spec.rank:
            raise ValueError(f"Integer bounds must be scalars, not {low.spec} and {high.spec}.")
        low, high = with_shape(low, ()), with_shape(high, ())
        return RANDOM_UNIFORM_INT(as_indices(shape), low, high, new_key(seed), name=name)
    unit = RANDOM_UNIFORM(as_indices(shape), new_key(seed), dtype=dtype)
    return ADD(unit * (high - low), low, name=name)


def _scaled(standard: Composite, function_name: str, doc: str) -> Callable[..., Tensor]:
    def function(
        shape: Any,
        mean: Any = 0.0,
        stddev: Any = 1.0,
        dtype: Any = dtypes.float32,
        seed: int | None = None,
        name: str | None = None,
    ) -> Tensor:
        dtype = dtypes.as_dtype(dtype)
        if not dtype.is_floating:
            raise TypeError(f"Normal draws are floats, not {dtype.name}.")
        centre, spread = convert_to_tensor(mean, dtype), convert_to_tensor(stddev, dtype)
        draws = standard(as_indices(shape), new_key(seed), dtype=dtype)
        return ADD(draws * spread, centre, name=name or function_name)

    return published(function, function_name, doc)


random_normal = _scaled(
    RANDOM_STANDARD_NORMAL,
    "random_normal",
    """Return draws from a normal distribution. `mean` and `stddev` broadcast, and get gradients.

    >>> print(round(tf.random_normal([10000], mean=5, seed=1).eval().mean()))
    5
    """,
)
truncated_normal = _scaled(
    TRUNCATED_NORMAL,
    "truncated_normal",
    """Return normal draws, given that they lie within two `stddev` of the mean.

    >>> bool((abs(tf.truncated_normal([1000]).eval()) <= 2).all())
    True
    """,
)
