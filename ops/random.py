"""Random draws, as a pure function of a key.

Each random op owns a `RandomKey`, whose value comes from the seeds and from how many runs have
used it; inside loops the compiler mixes in each iteration. The generator is SplitMix64, whose n-th
output needs no earlier one, so both back ends give the same numbers.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from autodiff.graph import dtypes, specs
from autodiff.graph.composites import Composite
from autodiff.graph.definitions import Definition, Effect
from autodiff.graph.dtypes import DType
from autodiff.graph.graph import get_default_graph
from autodiff.graph.primitives import Primitive
from autodiff.graph.specs import Array, Spec
from autodiff.graph.tensor import Tensor
from autodiff.graph.writer import Grid, Place, Writer, flat_index
from autodiff.ops.calling import public
from autodiff.ops.conversion import as_indices, convert_to_tensor
from autodiff.ops.effects import require
from autodiff.ops.elementwise import ADD, cast
from autodiff.ops.pointwise import pointwise

__all__ = ["random_uniform", "set_random_seed"]

KEY = Spec(dtypes.int64, ())
RANDOM_KEY = Definition("RandomKey", lambda *, seeds: KEY, effect=Effect.READ)


def split_mix(key: Any, counter: Any) -> Any:
    """Output number `counter` of SplitMix64 started at `key`."""
    state = key.astype(np.uint64) + (counter.astype(np.uint64) + 1) * 0x9E3779B97F4A7C15
    state = (state ^ (state >> 30)) * 0xBF58476D1CE4E5B9
    state = (state ^ (state >> 27)) * 0x94D049BB133111EB
    return (state ^ (state >> 31)).astype(np.int64)


_SPLIT_MIX = """\
static inline int64_t split_mix(uint64_t key, uint64_t counter) {
    uint64_t state = key + (counter + 1) * 0x9E3779B97F4A7C15u;
    state = (state ^ (state >> 30)) * 0xBF58476D1CE4E5B9u;
    state = (state ^ (state >> 27)) * 0x94D049BB133111EBu;
    return (int64_t)(state ^ (state >> 31));
}
"""

MIX_KEY = pointwise(
    "MixKey", (dtypes.int64,), split_mix, "split_mix({0}, {1})", support=[_SPLIT_MIX]
)
"""A new key, from a key and a counter."""


def random_bits(shape: Array, key: Array) -> Any:
    counters = np.arange(np.prod(shape, dtype=np.int64)).reshape(np.empty(shape, "V0").shape)
    return split_mix(key, counters) & np.int64(2**63 - 1)


def _native_bits(writer: Writer, result: Spec, _: Grid, key: Grid) -> Grid:
    def element(place: Place) -> Any:
        counter = flat_index(place, result.static_shape)
        return writer.compute(dtypes.int64, "split_mix({0}, {1}) & INT64_MAX", key[()], counter)

    writer.include(_SPLIT_MIX)
    return writer.computed(result, element, key)


RANDOM_BITS = Primitive(
    "RandomBits",
    lambda shape, key: key.like(specs.sizes_from(shape)),
    numpy=random_bits,
    native=_native_bits,
    fresh=True,
    can_fail=lambda shape, key: not shape.is_known,
)
"""Integers spread evenly over [0, 2**63)."""


def _expand_uniform(shape: Tensor, key: Tensor, *, dtype: DType) -> Tensor:
    digits = np.finfo(dtype.numpy).nmant + 1
    return cast(RANDOM_BITS(shape, key) // 2 ** (63 - digits), dtype) * 2.0**-digits


RANDOM_UNIFORM = Composite("RandomUniform", _expand_uniform)


def _expand_integers(shape: Tensor, least: Tensor, limit: Tensor, key: Tensor) -> Tensor:
    low, high = cast(least, dtypes.int64), cast(limit, dtypes.int64)
    high = require(low < high, high, "minval must be below maxval")
    width = require(high - low > 0, high - low, "maxval - minval must be below 2**63")
    return cast(low + RANDOM_BITS(shape, key) % width, least.dtype)


RANDOM_UNIFORM_INT = Composite("RandomUniformInt", _expand_integers)


def new_key(seed: int | None) -> Tensor:
    """The key of one random op. With neither a graph seed nor its own, each session draws one."""
    graph = get_default_graph()
    if seed is None and graph.seed is None:
        return RANDOM_KEY(seeds=None)
    own = (0, graph.version) if seed is None else (1, int(seed))
    return RANDOM_KEY(seeds=(int(graph.seed or 0), *own))


def set_random_seed(seed: int | None) -> None:
    """Make the random ops built from now on give the same draws in every new session.

    >>> tf.set_random_seed(7)
    >>> x = tf.random_uniform([])
    >>> bool(tf.Session().run(x) == tf.Session().run(x))
    True
    """
    get_default_graph().seed = seed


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

    >>> bool((tf.random_uniform([100], 2, 3).eval() >= 2).all())
    True
    """
    dtype = dtypes.as_dtype(dtype)
    if dtype not in dtypes.NUMBERS:
        raise ValueError(f"random_uniform gives numbers, not {dtype.name}.")
    if maxval is None and dtype.is_integer:
        raise ValueError(f"random_uniform needs a maxval for {dtype.name}.")
    low = convert_to_tensor(minval, dtype)
    high = convert_to_tensor(1 if maxval is None else maxval, dtype)
    name = name or "random_uniform"
    if dtype.is_integer:
        return RANDOM_UNIFORM_INT(as_indices(shape), low, high, new_key(seed), name=name)
    unit = RANDOM_UNIFORM(as_indices(shape), new_key(seed), dtype=dtype)
    return ADD(unit * (high - low), low, name=name)
