"""Candidate samplers: a few classes out of very many, and how often each is expected among them."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from autodiff.base import dtypes
from autodiff.base.specs import Array
from autodiff.controlflow.while_loop import while_loop
from autodiff.graph.scopes import name_scope
from autodiff.graph.tensor import Tensor
from autodiff.ops.arrays.indexing import gather
from autodiff.ops.arrays.scattering import scatter_nd
from autodiff.ops.arrays.sorting import argsort, searchsorted
from autodiff.ops.base import sources
from autodiff.ops.base.conversion import as_tensor, convert_to_tensor
from autodiff.ops.base.effects import require
from autodiff.ops.base.elementwise import cast, minimum
from autodiff.ops.base.identities import with_shape
from autodiff.ops.base.joining import concat
from autodiff.ops.base.logic import equal, not_equal, where_v2
from autodiff.ops.math.cumulative import cumsum
from autodiff.ops.math.transcendental import expm1, log1p
from autodiff.ops.random.random import random_uniform
from autodiff.training.signatures import framed

__all__ = [
    "fixed_unigram_candidate_sampler",
    "log_uniform_candidate_sampler",
    "uniform_candidate_sampler",
]


class Candidates(NamedTuple):
    sampled_candidates: Tensor
    true_expected_count: Tensor
    sampled_expected_count: Tensor


class _Distribution(NamedTuple):
    classes: int
    possible: int
    """How many of the classes have a chance above 0."""
    class_at: Callable[[Tensor], Tensor]
    """The class at each fraction of the way through the distribution."""
    chance_of: Callable[[Tensor], Tensor]


def class_matrix(classes: Any, num_true: int) -> Tensor:
    """The true classes as int64, checked to be a row of `num_true` for each example."""
    given = as_tensor(classes, dtypes.int64)
    if not given.dtype.is_integer:
        raise TypeError(f"The true classes must be integers, not {given!r}.")
    if not given.shape.is_compatible_with([None, num_true]):
        raise ValueError(
            f"The true classes must have the shape [batch_size, num_true], which is "
            f"[?, {num_true}], not {given.shape}."
        )
    return with_shape(cast(given, dtypes.int64), (None, num_true))


def _positive(name: str, value: Any) -> int:
    if operator.index(value) < 1:
        raise ValueError(f"{name} must be at least 1, not {value}.")
    return operator.index(value)


def _first_distinct(draw: Callable[[], Tensor], count: int) -> tuple[Tensor, Tensor]:
    """The first `count` different classes that are drawn, and the number of draws that took.

    It draws `count` at a time, so that every shape is static. -1 marks a place not yet filled.
    """
    unfilled = sources.fill([1], np.int64(-1))

    def add_draws(chosen: Tensor, tries: Tensor) -> tuple[Tensor, Tensor]:
        seen = concat([chosen, draw()], 0)
        order = argsort(seen, stable=True)
        in_order = gather(seen, order)
        is_new = not_equal(in_order, concat([unfilled, in_order[:-1]], 0))
        found_by = cumsum(scatter_nd(order[:, None], cast(is_new, dtypes.int32), [2 * count]))
        places = searchsorted(found_by, sources.range(1, count + 1))
        used = minimum(places[-1] + 1 - count, count)
        return gather(concat([seen, unfilled], 0), places), tries + used

    start = sources.fill([count], np.int64(-1)), convert_to_tensor(0)
    chosen, tries = while_loop(lambda chosen, _: chosen[-1] < 0, add_draws, start)
    return chosen, tries


def _sampled(
    distribution_of: Callable[..., _Distribution],
    kind: str,
    /,
    true_classes: Any,
    num_true: int,
    num_sampled: int,
    unique: bool,
    *own: Any,
    seed: int | None = None,
    name: str | None = None,
) -> Candidates:
    distribution = distribution_of(*own)
    with name_scope(name, kind):
        true, count = class_matrix(true_classes, num_true), _positive("num_sampled", num_sampled)
        return _sample(distribution, true, count, unique, seed)


def _sample(
    distribution: _Distribution, true: Tensor, count: int, unique: bool, seed: Any
) -> Candidates:
    if unique and count > distribution.possible:
        raise ValueError(f"Cannot draw {count} different classes from {distribution.possible}.")
    in_range = (true >= 0) & (true < distribution.classes)
    true = require(in_range, true, f"a true class is not in [0, {distribution.classes})")

    def draw() -> Tensor:
        fractions = random_uniform([count], dtype=dtypes.float64, seed=seed)
        return minimum(cast(distribution.class_at(fractions), dtypes.int64), last)

    def expected_count(classes: Tensor) -> Tensor:
        chance = distribution.chance_of(classes)
        at_least_once = -expm1(cast(tries, dtypes.float64) * log1p(-chance))
        return cast(where_v2(equal(tries, count), count * chance, at_least_once), dtypes.float32)

    last = distribution.classes - 1
    sampled, tries = _first_distinct(draw, count) if unique else (draw(), as_tensor(count))
    return Candidates(sampled, expected_count(true), expected_count(sampled))


@framed(_sampled, "UniformCandidateSampler")
def uniform_candidate_sampler(range_max: int) -> _Distribution:
    """Return classes drawn evenly from [0, range_max), and the expected counts of both kinds.

    With `unique`, a class that was drawn before is drawn again.

    >>> sorted(tf.nn.uniform_candidate_sampler([[0]], 1, 3, True, 3)[0].eval().tolist())
    [0, 1, 2]
    """
    classes = _positive("range_max", range_max)
    return _Distribution(
        classes,
        classes,
        lambda fractions: fractions * classes,
        lambda drawn: cast(drawn < classes, dtypes.float64) / classes,
    )


@framed(_sampled, "LogUniformCandidateSampler")
def log_uniform_candidate_sampler(range_max: int) -> _Distribution:
    """Return what `uniform_candidate_sampler` does, for classes sorted from common to rare.

    Class k has the chance log((k + 2) / (k + 1)) / log(range_max + 1).

    >>> tf.nn.log_uniform_candidate_sampler([[0]], 1, 8, False, 3)[1].eval().tolist()
    [[4.0]]
    """
    classes = _positive("range_max", range_max)
    span = math.log1p(classes)
    return _Distribution(
        classes,
        classes,
        lambda fractions: expm1(fractions * span),
        lambda drawn: log1p(1 / cast(drawn + 1, dtypes.float64)) / span,
    )


@framed(_sampled, "FixedUnigramCandidateSampler")
def fixed_unigram_candidate_sampler(
    range_max: int,
    vocab_file: str | Path = "",
    distortion: float = 1.0,
    num_reserved_ids: int = 0,
    num_shards: int = 1,
    shard: int = 0,
    unigrams: Sequence[float] = (),
) -> _Distribution:
    """Return what `uniform_candidate_sampler` does, with chances as `unigrams ** distortion`.

    The reserved ids come first, and are never drawn. In a `vocab_file`, each line ends in a comma
    and a weight.

    >>> tf.nn.fixed_unigram_candidate_sampler([[0]], 1, 2, False, 2, unigrams=[0, 5])[0].eval()
    array([1, 1])
    """
    if not 0 <= shard < num_shards:
        raise ValueError(f"shard must be in [0, num_shards), but they are {shard}, {num_shards}.")
    weights = _given_weights(vocab_file, unigrams) ** distortion
    weights = np.concatenate([np.zeros(num_reserved_ids), weights])[shard::num_shards]
    if len(weights) != range_max:
        raise ValueError(f"range_max is {range_max}, but there are {len(weights)} classes.")
    if not (np.isfinite(weights).all() and (weights >= 0).all() and weights.any()):
        raise ValueError("The weights must be finite, at least 0, and not all 0.")
    ends = np.cumsum(weights)
    ends, chances = ends / ends[-1], weights / ends[-1]
    return _Distribution(
        len(weights),
        int(np.count_nonzero(np.diff(ends, prepend=0))),
        lambda fractions: searchsorted(ends, fractions, side="right"),
        lambda drawn: gather(chances, drawn),
    )


def _given_weights(vocab_file: str | Path, unigrams: Sequence[float]) -> Array:
    if bool(vocab_file) == bool(len(unigrams)):
        raise ValueError("Give exactly one of vocab_file and unigrams.")
    if vocab_file:
        lines = filter(None, Path(vocab_file).read_bytes().splitlines())
        unigrams = [float(line.rpartition(b",")[2]) for line in lines]
    return np.asarray(unigrams, np.float64)
