"""Metrics that add up over batches, in local variables.

Each gives a pair. The first is the metric so far. The second adds a batch, and then gives the same.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from autodiff.base import dtypes
from autodiff.base.specs import Array
from autodiff.graph.scopes import GraphKeys
from autodiff.graph.tensor import Tensor
from autodiff.ops.arrays.counting import labels_and_predictions, without_spare_axis
from autodiff.ops.base.calling import public
from autodiff.ops.base.casts import implicit_cast
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.effects import require
from autodiff.ops.base.elementwise import abs, cast, maximum, minimum, square
from autodiff.ops.base.identities import identity
from autodiff.ops.base.joining import concat
from autodiff.ops.base.logic import equal, where_v2
from autodiff.ops.base.shaping import expand_dims, rank, reshape, shape
from autodiff.ops.math.guarded import div_no_nan
from autodiff.ops.math.reductions import reduce_sum
from autodiff.ops.math.transcendental import sqrt
from autodiff.ops.state.variables import Variable
from autodiff.training.losses.weighting import spread_weights
from autodiff.training.signatures import framed
from autodiff.training.variables.scopes import variable_scope

__all__ = [
    "accuracy",
    "auc",
    "mean",
    "mean_absolute_error",
    "mean_squared_error",
    "precision",
    "recall",
    "root_mean_squared_error",
]

Pair = tuple[Tensor, Tensor]

_HEIGHTS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "trapezoidal": lambda left, right: (left + right) / 2,
    "minoring": minimum,
    "majoring": maximum,
}
# TensorFlow's guards against 0 / 0, and against a prediction that equals an outer threshold.
_SMALL_COUNT, _MARGIN = 1e-6, 1e-7


class Metric(NamedTuple):
    weights: Any
    value_collections: Any
    update_collections: Any

    def weights_for(self, values: Tensor) -> Tensor:
        weights = implicit_cast(1.0 if self.weights is None else self.weights, dtypes.float32)
        return spread_weights(_in_rank_of(values, weights), values)

    def of_sums(self, formula: Callable[..., Tensor], batch: dict[str, Tensor]) -> Pair:
        """The formula of some running sums, before and after `batch` is added to them."""
        keys = [GraphKeys.LOCAL_VARIABLES, GraphKeys.METRIC_VARIABLES]
        sums = [
            Variable(np.zeros(part.shape.as_list(), np.float32), False, keys, name=name)
            for name, part in batch.items()
        ]
        value = identity(formula(*map(as_tensor, sums)), "value")
        updated = map(Variable.assign_add, sums, batch.values())
        update = identity(formula(*updated), "update_op")
        value.graph.add_to_collections(self.value_collections or [], value)
        value.graph.add_to_collections(self.update_collections or [], update)
        return value, update

    def mean(self, values: Any, then: Callable[[Tensor], Tensor] = as_tensor) -> Pair:
        values = implicit_cast(values, dtypes.float32)
        weights = self.weights_for(values)
        batch = {"total": reduce_sum(values * weights), "count": reduce_sum(weights)}
        return self.of_sums(lambda total, count: then(div_no_nan(total, count)), batch)

    def share_right(self, labels: Any, predictions: Any, wrong_kind: str) -> Pair:
        """The true positives, as a share of them and one kind of mistake."""
        truth, guess = (
            implicit_cast(x, dtypes.bool) for x in labels_and_predictions(labels, predictions)
        )
        outcomes, weights = outcomes_of(truth, guess), self.weights_for(guess)
        batch = {
            f"{kind}/count": reduce_sum(cast(outcomes[kind], dtypes.float32) * weights)
            for kind in ("true_positives", wrong_kind)
        }
        return self.of_sums(lambda right, wrong: div_no_nan(right, right + wrong), batch)


def _in_rank_of(values: Tensor, weights: Tensor) -> Tensor:
    """The weights, which may lack the last axis of the values, or have a spare one of size 1."""
    if weights.spec.rank == 0:
        return weights
    if weights.spec.rank is None or values.spec.rank is None:
        axes = where_v2(equal(rank(weights), 0), 0, rank(values))
        return reshape(weights, concat([shape(weights), [1]], 0)[:axes])
    if values.spec.rank == weights.spec.rank + 1:
        return expand_dims(weights, -1)
    return without_spare_axis(weights, values)


def outcomes_of(truth: Tensor, guess: Tensor) -> dict[str, Tensor]:
    return {
        "true_positives": truth & guess,
        "false_negatives": truth & ~guess,
        "true_negatives": ~truth & ~guess,
        "false_positives": ~truth & guess,
    }


def _errors(labels: Any, predictions: Any) -> Tensor:
    labels, predictions = labels_and_predictions(labels, predictions)
    dtype = predictions.dtype if predictions.dtype.is_floating else dtypes.float64
    return implicit_cast(predictions, dtype) - implicit_cast(labels, dtype)


def _measured(
    measure: Callable[..., Pair],
    /,
    *own: Any,
    weights: Any = None,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> Pair:
    with variable_scope(name, measure.__name__):
        return measure(Metric(weights, metrics_collections, updates_collections), *own)


@framed(_measured)
def mean(metric: Metric, /, values: Any) -> Pair:
    """Return the weighted mean of all the values so far, and its update.

    >>> x = tf.placeholder(tf.float32)
    >>> value, update = tf.metrics.mean(x)
    >>> tf.local_variables_initializer().run()
    >>> print(update.eval({x: [1, 2]}), update.eval({x: 6}), value.eval())
    1.5 3.0 3.0
    """
    return metric.mean(values)


@framed(_measured)
def accuracy(metric: Metric, /, labels: Any, predictions: Any) -> Pair:
    """Return the share of predictions so far that equal their labels, and its update.

    >>> _, update = tf.metrics.accuracy([1, 2], [1, 0])
    >>> tf.local_variables_initializer().run()
    >>> print(update.eval())
    0.5
    """
    labels, predictions = labels_and_predictions(labels, predictions)
    if labels.dtype is not predictions.dtype:
        labels, predictions = (implicit_cast(x, dtypes.float64) for x in (labels, predictions))
    return metric.mean(equal(labels, predictions))


@framed(_measured)
def mean_absolute_error(metric: Metric, /, labels: Any, predictions: Any) -> Pair:
    """Return the mean size of the errors so far, and its update.

    >>> _, update = tf.metrics.mean_absolute_error([1.0, 2.0], [0.0, 4.0])
    >>> tf.local_variables_initializer().run()
    >>> print(update.eval())
    1.5
    """
    return metric.mean(abs(_errors(labels, predictions)))


@framed(_measured)
def mean_squared_error(metric: Metric, /, labels: Any, predictions: Any) -> Pair:
    """Return the mean square of the errors so far, and its update.

    >>> _, update = tf.metrics.mean_squared_error([1.0, 2.0], [0.0, 4.0])
    >>> tf.local_variables_initializer().run()
    >>> print(update.eval())
    2.5
    """
    return metric.mean(square(_errors(labels, predictions)))


@framed(_measured)
def root_mean_squared_error(metric: Metric, /, labels: Any, predictions: Any) -> Pair:
    """Return the root of `mean_squared_error`, and its update.

    >>> _, update = tf.metrics.root_mean_squared_error([1.0, 7.0], [0.0, 0.0])
    >>> tf.local_variables_initializer().run()
    >>> print(update.eval())
    5.0
    """
    return metric.mean(square(_errors(labels, predictions)), sqrt)


@framed(_measured)
def precision(metric: Metric, /, labels: Any, predictions: Any) -> Pair:
    """Return the share of positive predictions so far that were right, and its update.

    >>> _, update = tf.metrics.precision([1, 0], [1, 1])
    >>> tf.local_variables_initializer().run()
    >>> print(update.eval())
    0.5
    """
    return metric.share_right(labels, predictions, "false_positives")


@framed(_measured)
def recall(metric: Metric, /, labels: Any, predictions: Any) -> Pair:
    """Return the share of positive labels so far that were predicted, and its update.

    >>> _, update = tf.metrics.recall([1, 1], [1, 0])
    >>> tf.local_variables_initializer().run()
    >>> print(update.eval())
    0.5
    """
    return metric.share_right(labels, predictions, "false_negatives")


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
        scores = reshape(implicit_cast(predictions, dtypes.float32), [-1])
        scores = require((scores >= 0) & (scores <= 1), scores, "predictions must be in [0, 1]")
        outcomes = outcomes_of(reshape(implicit_cast(labels, dtypes.bool), [-1]), scores > levels)
        weights = reshape(metric.weights_for(predictions), [-1])
        batch = {k: reduce_sum(cast(x, dtypes.float32) * weights, 1) for k, x in outcomes.items()}
        return metric.of_sums(area, batch)
