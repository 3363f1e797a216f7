"""Random numbers. A generator that the function seeds is plain data. Any other is outside."""

from __future__ import annotations

import random
from typing import Any

import numpy as np

from autodiff.tracing import effects
from autodiff.tracing.numpy.operands import is_plain, plain
from autodiff.tracing.outside import outside
from autodiff.tracing.plain import call_plainly, will_change
from autodiff.tracing.python.objects import is_outside
from autodiff.tracing.staging.rows import open_within
from autodiff.tracing.trace import current

_GLOBAL = np.random.rand.__self__  # type: ignore[attr-defined]
_OF_PYTHON = random.random.__self__  # type: ignore[attr-defined]
_MAKERS = (
    np.random.default_rng,
    np.random.RandomState,
    random.Random,
    np.random.Generator,
    np.random.PCG64,
    np.random.MT19937,
    np.random.SeedSequence,
)
OF_MODULES = (*_MAKERS, np.random.seed)


def drawn(generator: Any, function: Any, args: Any, kwargs: Any) -> Any:
    open_within((args, kwargs))
    if function in _MAKERS:
        return _generator(function, args, kwargs)
    if (
        function.__name__ in _SHIFTED
        and not is_plain(args, kwargs)
        and not isinstance(generator, random.Random)
    ):
        return _SHIFTED[function.__name__](generator, *args, **kwargs)
    if (
        generator is None
        or generator is _GLOBAL
        or generator is _OF_PYTHON
        or is_outside(generator)
    ):
        outside().pin(generator)
        return effects.draw(_GLOBAL if generator is None else generator, function, *args, **kwargs)
    will_change(generator)
    effects.refuse_differentiated(function, args, kwargs)
    return call_plainly(function, args, kwargs)


def _generator(function: Any, args: Any, kwargs: Any) -> Any:
    """One with no seed gives other numbers in each call, so the calls may as well share it."""
    given = [*args, *kwargs.values()]
    if given and is_outside(given[0]):
        return effects.unknown_call(function, *args, **kwargs)
    new = call_plainly(function, args, kwargs)
    if not given or given[0] is None:
        outside().adopt_object(new)
    return current().made(new)


def _size(size: Any, *parameters: Any) -> Any:
    return (
        np.broadcast_shapes(*(plain(np.shape(x)) for x in parameters)) or None
        if size is None
        else size
    )


def _normal(generator: Any, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
    if not np.all(np.greater_equal(scale, 0)):
        raise ValueError("scale < 0")
    return loc + scale * drawn(generator, generator.standard_normal, (_size(size, loc, scale),), {})


def _uniform(generator: Any, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
    return low + np.subtract(high, low) * drawn(
        generator, generator.random, (_size(size, low, high),), {}
    )


_SHIFTED: dict[str, Any] = {"normal": _normal, "uniform": _uniform}
"""NumPy makes these by shifting and scaling a standard draw, so they have derivatives."""
