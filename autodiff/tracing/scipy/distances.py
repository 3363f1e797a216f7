"""`scipy.spatial.distance`."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from scipy.spatial import distance

from autodiff.tracing.dispatch import implements
from autodiff.tracing.numpy.methods import as_python
from autodiff.tracing.numpy.operands import array, plain, unsupported

_ORDERS = {"euclidean": 2, "cityblock": 1, "chebyshev": math.inf}


def _between(u: Any, v: Any, metric: str, **options: Any) -> Any:
    """Over the last axes."""
    unsupported(
        XB=u.shape[-1] != v.shape[-1],
        metric=not options.keys() <= ({"p"} if metric == "minkowski" else set()),
    )
    u, v = u.astype(float), v.astype(float)
    if metric == "sqeuclidean":
        return ((u - v) ** 2).sum(-1)
    if metric == "cosine":
        return 1 - (u * v).sum(-1) / (np.linalg.norm(u, axis=-1) * np.linalg.norm(v, axis=-1))
    return np.linalg.norm(
        u - v, options.get("p", 2) if metric == "minkowski" else _ORDERS[metric], -1
    )


@implements(distance.cdist)
def _cdist(XA: Any, XB: Any, metric: str = "euclidean", **options: Any) -> Any:
    unsupported(XA=array(XA).ndim != 2 or array(XB).ndim != 2)
    return _between(array(XA)[:, None], array(XB)[None], metric, **options)


@implements(distance.pdist)
def _pdist(X: Any, metric: str = "euclidean", **options: Any) -> Any:
    unsupported(X=array(X).ndim != 2)
    first, second = np.triu_indices(len(X), 1)
    return _between(array(X)[first], array(X)[second], metric, **options)


@implements(distance.squareform)
def _squareform(X: Any) -> Any:
    x = array(X)
    unsupported(X=x.ndim != 1)
    return np.pad(x, (1, 0))[distance.squareform(np.arange(1, plain(x.size) + 1))]


implements(distance.euclidean)(lambda u, v: as_python(_between(array(u), array(v), "euclidean")))
for _name in ("cityblock", "chebyshev", "sqeuclidean", "cosine"):
    implements(getattr(distance, _name))(
        lambda u, v, *, metric=_name: _between(array(u), array(v), metric)
    )
