"""Rules that are loops. They are written in plain NumPy, and staged as a user's function is."""

from __future__ import annotations

from typing import Any

import numpy as np

from autodiff.tracing.conversion.functions import converted
from autodiff.tracing.dispatch import implements
from autodiff.tracing.numpy.operands import array, dtype_of, unsupported
from autodiff.tracing.trace import current


def staged(function: Any, *args: Any) -> Any:
    if (twin := converted(function)) is None:
        raise TypeError("our own source is not installed")
    return twin(*args)


def _fill(out: Any, function: Any, lines: list[Any]) -> None:
    for k in range(len(out)):
        out[k] = function(*[line[k].item() for line in lines])


@implements(np.vectorize.__call__, always=True)
def _vectorized(vectorizer: Any, /, *args: Any) -> Any:
    """As in NumPy, the first element decides the dtype, unless that is given."""
    trace, hooks = current(), current().hooks
    function, kinds, *others = (
        hooks.attribute(vectorizer, x) for x in ("pyfunc", "otypes", "signature", "excluded")
    )
    unsupported(signature=any(map(hooks.truth, others)))
    arrays = np.broadcast_arrays(*map(array, args))
    lines = [x.ravel() for x in arrays]
    if kinds is None:
        earlier, trace.has_promoted = trace.has_promoted, False
        first = hooks.call(function, *(line[0] for line in lines))
        unsupported(pyfunc=np.ndim(first) > 0)
        if trace.has_promoted:
            trace.take_care()
        kinds, trace.has_promoted = [dtype_of(first)], earlier
    (kind,) = kinds
    staged(_fill, out := trace.apply(np.zeros, lines[0].shape, kind), function, lines)
    return out.reshape(arrays[0].shape)
