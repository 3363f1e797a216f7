"""`metrics.auc`: the area under a curve that is traced by moving a threshold."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from autodiff.base import dtypes
from autodiff.base.specs import Array
from autodiff.graph.tensor import Tensor
from autodiff.ops.arrays.pairing import labels_and_predictions
from autodiff.ops.base.calling import public
from autodiff.ops.base.effects import require
from autodiff.ops.base.elementwise import cast, maximum, minimum
from autodiff.ops.base.shaping import reshape
from autodiff.ops.math.reductions import reduce_sum
from autodiff.training.losses.metrics import Metric, Pair, outcomes_of
from autodiff.training.variables.scopes import variable_scope

__all__ = ["auc"]

_HEIGHTS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "trapezoidal": lambda left, right: (left + right) / 2,
    "minoring": minimum,
    "majoring": maximum,
}
# TensorFlow's guards against 0 / 0, and against a prediction that equals an outer threshold.
_SMALL_COUNT, _MARGIN = 1e-6, 1e-7


def _levels(count: int, thresholds: Sequence[float] | None) -> Array:
    if thresholds is None and count < 2:
        raise ValueError(f"num_thresholds must be at least 2, not {count}.")
    inner = np.linspace(0, 1, count)[1:-1] if thresholds is None else sorted(thresholds)
    if not all(0 <= level <= 1 for level in inner):
        raise ValueError(f"The thresholds must be in [0, 1], not {thresholds}.")
    return np.array([-_MARGIN, *inner, 1 + _MARGIN], np.float32)


@public
def auc(
    labels: Any,
    predictions: Any,
    weights: Any = None,
    num_thresholds: int = 200,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    curve: str = "ROC",
    name: str | None = None,
    summation_method: str = "trapezoidal",
    thresholds: Sequence[float] | None = None,
) -> Pair:
    """Return the area under the "ROC" or "PR" curve, from counts at thresholds, and its update.

    >>> _, update = tf.metrics.auc([0, 1, 0, 1], [0.1, 0.3, 0.5, 0.7])
    >>> tf.local_variables_initializer().run()
    >>> print(update.eval().round(3))
    0.75
    """
    if curve not in ("ROC", "PR") or summation_method not in _HEIGHTS:
        raise ValueError(
            f"curve must be 'ROC' or 'PR', and summation_method one of {list(_HEIGHTS)}, not "
            f"{curve!r} and {summation_method!r}."
        )
    levels = _levels(num_thresholds, thresholds)[:, None]

    def area(hits: Tensor, misses: Tensor, rejections: Tensor, alarms: Tensor) -> Tensor:
        found = (hits + _SMALL_COUNT) / (hits + misses + _SMALL_COUNT)
        if curve == "ROC":
            x, y = alarms / (alarms + rejections + _SMALL_COUNT), found
        else:
            x, y = found, (hits + _SMALL_COUNT) / (hits + alarms + _SMALL_COUNT)
        return reduce_sum((x[:-1] - x[1:]) * _HEIGHTS[summation_method](y[:-1], y[1:]))

    with variable_scope(name, "auc"):
        metric = Metric(weights, metrics_collections, updates_collections)
        labels, predictions = labels_and_predictions(labels, predictions)
        scores = reshape(cast(predictions, dtypes.float32), [-1])
        scores = require((scores >= 0) & (scores <= 1), scores, "predictions must be in [0, 1]")
        outcomes = outcomes_of(reshape(cast(labels, dtypes.bool), [-1]), scores > levels)
        weights = reshape(metric.weights_for(predictions), [-1])
        batch = {k: reduce_sum(cast(x, dtypes.float32) * weights, 1) for k, x in outcomes.items()}
        return metric.of_sums(area, batch)
