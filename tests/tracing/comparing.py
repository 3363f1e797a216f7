"""Holds a transformed function to the function itself, and its gradient to differences."""

import copy
import inspect
import warnings

import numpy as np

import autodiff as ad


def leaves(value):
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, tuple | list):
        return [leaf for item in value for leaf in leaves(item)]
    return [value]


def assert_same(got, wanted, *, tolerance=1e-9, types=True):
    if isinstance(wanted, tuple | list | dict):
        assert type(got) is type(wanted)
        assert len(got) == len(wanted)
    for own, other in zip(leaves(got), leaves(wanted), strict=True):
        if types:
            assert type(own) is type(other)
        if other is None or isinstance(other, str | np.dtype):
            assert own == other
            continue
        is_narrow = np.asarray(other).dtype in (np.float32, np.complex64)
        bound = 2e-5 if is_narrow else tolerance
        np.testing.assert_allclose(own, other, bound, bound / 100, strict=types)
        assert np.shape(own) == np.shape(other)


def plainly(f, *args):
    """The result, and the arguments as the call leaves them."""
    own = copy.deepcopy(args)
    with warnings.catch_warnings(action="ignore"):
        return f(*own), own


def weighed(value):
    """One real number, in which every finite element of the result counts."""
    total = 0.0
    for leaf in leaves(value):
        if np.asarray(leaf).dtype in (np.float64, np.complex128):
            x = np.ravel(leaf)
            weights = np.cos(1 + np.arange(len(x)) * 2.3) * (1 + 0.5j if x.dtype.kind == "c" else 1)
            total = total + np.real(np.sum(np.where(np.isfinite(x), x, 0) * weights))
    return total


def is_inexact(x):
    return np.asarray(x).dtype in (np.float64, np.complex128) and not isinstance(x, list | tuple)


def assert_slopes(f, *args, backend="numpy", step=1e-6, tolerance=2e-6):
    positions = tuple(k for k, x in enumerate(args) if is_inexact(x))
    if not positions:
        return
    slopes = ad.grad(lambda *given: weighed(f(*given)), positions, backend=backend)(*args)
    rng = np.random.default_rng(0)
    for k, slope in zip(positions, slopes, strict=True):
        way = rng.normal(size=np.shape(args[k]))
        way = way + 1j * rng.normal(size=way.shape) if np.iscomplexobj(args[k]) else way
        way = way if isinstance(args[k], np.ndarray) else type(args[k])(way)
        ends = [
            weighed(plainly(f, *args[:k], args[k] + sign * step * way, *args[k + 1 :])[0])
            for sign in (1, -1)
        ]
        along = np.vdot(slope, way).real
        np.testing.assert_allclose(along, (ends[0] - ends[1]) / (2 * step), tolerance, tolerance)


def assert_agrees(f, *args, backend="numpy", tolerance=1e-9, types=True):
    """In values, classes, dtypes, shapes, writes to the arguments, and slopes."""
    jitted = ad.jit(f, backend=backend)
    wanted = plainly(f, *args)
    for _ in range(2):
        own = copy.deepcopy(args)
        got = jitted(*own)
        assert_same(got, wanted[0], tolerance=tolerance, types=types)
        assert_same(own, wanted[1], tolerance=tolerance, types=types)
    assert_slopes(f, *args, backend=backend, tolerance=max(2e-6, 100 * tolerance))
    return jitted


def assert_staged(f, *args, backend="numpy", **options):
    """It also makes one graph, which holds for any values."""
    explanation = assert_agrees(f, *args, backend=backend, **options).explain(*args)
    assert (explanation.unstaged, explanation.guards, explanation.single_use) == ({}, 0, None)


_rng = np.random.default_rng(7)


def _normal(*sizes):
    return _rng.normal(size=sizes)


_factor = _normal(3, 3)
SAMPLES = {
    "s": 0.7,
    "t": np.float64(-1.3),
    "v": _normal(5),
    "w": _normal(5),
    "u": _normal(3),
    "p": _rng.uniform(0.1, 0.9, 5),
    "rising": np.cumsum(_rng.uniform(0.2, 1, 5)) - 1.5,
    "m": _normal(3, 5),
    "n": _normal(5, 3),
    "a": _normal(3, 3) + 2 * np.eye(3),
    "spd": _factor @ _factor.T + np.eye(3),
    "cube": _normal(2, 3, 5),
    "long": _normal(50),
    "z": _normal(5) + 1j * _normal(5),
    "c": _normal(3, 3) + 1j * _normal(3, 3),
    "single": _normal(5).astype(np.float32),
    "i": np.array([2, 0, 2, 4, 1]),
    "small": np.array([100, -7, 50, 3, 90], np.int8),
    "mask": np.array([True, False, True, True, False]),
    "gaps": np.array([[0.3, np.nan, -1.1], [np.nan, 0.8, 2.0]]),
}
"""A row of a table is a function whose parameters have these names."""


def samples_for(f):
    return [SAMPLES[name] for name in inspect.signature(f).parameters]


def title(f):
    return inspect.getsource(f).strip().partition(": ")[2].rstrip(",")[:70].split("\n")[0]
