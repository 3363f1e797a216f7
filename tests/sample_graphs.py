"""Turns a row of the table into a graph, and into the numbers that the graph must give."""

import functools
from typing import NamedTuple

import numpy as np

import autodiff as tf
from autodiff.compiler.executable import Executable
from autodiff.compiler.patterns import Pattern
from tests import differences
from tests.samples import complex_numbers, listed, numbers

SHAPE_KINDS = {
    "known": lambda array: array.shape,
    "none_dimensions": lambda array: [None] * array.ndim,
    "unknown_rank": lambda array: None,
}
PARTS = ("values", "float32", "first", "second")
_NARROW = {np.dtype(np.float64): np.float32, np.dtype(np.complex128): np.complex64}
_KINDS_FOR_NEED = {"": list(SHAPE_KINDS), "rank": ["known", "none_dimensions"], "shape": ["known"]}


def kinds_of(sample):
    return _KINDS_FOR_NEED[sample.needs]


def is_float(array):
    return array.dtype in _NARROW


def like(array, **how):
    """Numbers in the array's shape, which are complex if it is."""
    return (complex_numbers if array.dtype.kind == "c" else numbers)(*array.shape, **how)


def narrowed(arrays):
    with np.errstate(over="ignore"):
        return [array.astype(_NARROW.get(array.dtype, array.dtype)) for array in arrays]


def placeholders(module, arrays, kind):
    dtypes = [module.string if a.dtype == object else module.as_dtype(a.dtype) for a in arrays]
    return list(map(module.placeholder, dtypes, map(SHAPE_KINDS[kind], arrays)))


def _weights(sample):
    """For each float result, the weights of a loss. It is quadratic, so every order counts."""
    results = enumerate(sample.expected())
    return {
        k: (like(y, seed=10 + k), like(y, low=-0.5, high=0.5, seed=20 + k))
        for k, y in results
        if is_float(y)
    }


def directions_of(sample):
    arrays = enumerate(sample.arrays)
    return [like(x, low=-1, high=1, seed=30 + k) if is_float(x) else None for k, x in arrays]


def differentiated(sample):
    if not sample.order or not _weights(sample):
        return []
    return [k for k, array in enumerate(sample.arrays) if is_float(array)]


class Built(NamedTuple):
    feeds: dict
    fetches: dict
    """A list of tensors for each of the `PARTS` that were asked for."""


def build(sample, kind, parts=PARTS):
    inputs = placeholders(tf, sample.arrays, kind)
    feeds = dict(zip(inputs, sample.arrays, strict=True))
    values = listed(sample.build(tf, *inputs))
    fetches = {"values": values, "float32": [], "first": [], "second": []}
    if "float32" in parts and any(map(is_float, sample.arrays)):
        arrays = narrowed(sample.arrays)
        narrow = placeholders(tf, arrays, kind)
        feeds.update(zip(narrow, arrays, strict=True))
        fetches["float32"] = listed(sample.build(tf, *narrow))
    if ("first" in parts or "second" in parts) and (positions := differentiated(sample)):
        xs = [inputs[k] for k in positions]
        weights = _weights(sample).items()
        terms = [tf.real((a + b * values[k]) * values[k]) for k, (a, b) in weights]
        fetches["first"] = first = _dense_gradients(terms, xs)
        if "second" in parts and sample.order > 1:
            directions = directions_of(sample)
            pairs = zip(first, positions, strict=True)
            along = [tf.real(g * directions[k].conj()) for g, k in pairs]
            fetches["second"] = _dense_gradients(along, xs)
    return Built(feeds, {part: fetches[part] for part in parts})


def _dense_gradients(ys, xs):
    return [tf.convert_to_tensor(g) for g in tf.gradients(ys, xs, unconnected_gradients="zero")]


@functools.cache
def expected(sample, part):
    if part == "values":
        return sample.expected()
    if part == "float32":
        pairs = zip(narrowed(sample.arrays), sample.arrays, strict=True)
        rounded = [x.astype(y.dtype) for x, y in pairs]
        return narrowed(sample.expected(rounded)) if any(map(is_float, sample.arrays)) else []
    if part == "second" and sample.order < 2:
        return []
    weights, directions = _weights(sample), directions_of(sample)

    def loss(*arrays):
        ys = sample.expected(arrays)
        return sum(np.sum((a + b * ys[k]) * ys[k]).real for k, (a, b) in weights.items())

    def slope(*arrays):
        return differences.directional(loss, arrays, directions)

    function = loss if part == "first" else slope
    return [differences.gradient(function, sample.arrays, k) for k in differentiated(sample)]


_TOLERANCES = {"values": 1e-11, "float32": 2e-5, "first": 1e-7, "second": 1e-5}


def assert_same(got, want, part="values"):
    """Equal in shape and dtype, and for floats close, measured against the largest element."""
    got = np.asarray(got, object if isinstance(got, bytes) else None)
    assert (got.shape, got.dtype) == (want.shape, want.dtype), part
    if want.dtype.kind not in "fc":
        np.testing.assert_array_equal(got, want, part)
        return
    tolerance = max(_TOLERANCES[part], 16 * float(np.finfo(want.dtype).eps))
    largest = float(np.abs(want[np.isfinite(want)]).max(initial=0))
    floor = tolerance * (max(largest, 1) if part in ("first", "second") else min(largest, 1))
    np.testing.assert_allclose(got, want, tolerance, floor, err_msg=part)


def check(sample, results):
    for part, arrays in results.items():
        for got, want in zip(arrays, expected(sample, part), strict=True):
            assert_same(got, want, part)


def name_sizes(monkeypatch, *, shared):
    """From the first call on, compile for any size wherever a feed's shape has None.

    With `shared`, equal sizes have one name, as after many calls in which they changed together.
    """

    def version(self, shapes):
        declared = [feed.spec.shape for feed in self.program.feeds]
        pairs = list(zip(shapes, declared, strict=False))
        if shared:
            other = [tuple(n if m else 2 * n + 1 for n, m in zip(*x, strict=True)) for x in pairs]
            declared = Pattern([(*other, *shapes[len(other) :])], shapes).shapes[: len(other)]
        return self._version_for((*declared, *shapes[len(declared) :]))

    monkeypatch.setattr(Executable, "version", version)
