"""Cross entropies of labels with the probabilities that logits stand for.

A label of 0 adds nothing, even where the probability is 0: a logit of -inf rules a class out.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from autodiff.base import dtypes, specs
from autodiff.base.dtypes import FLOATS
from autodiff.base.specs import Spec, describe_shape
from autodiff.graph.batches import on_last_axes
from autodiff.graph.composites import Composite
from autodiff.graph.tensor import Tensor
from autodiff.ops.arrays.counting import never_crossed
from autodiff.ops.arrays.ranking import take_from_rows
from autodiff.ops.base import formulas
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import as_indices, as_tensor, is_tensor, operands
from autodiff.ops.base.effects import require
from autodiff.ops.base.elementwise import add, cast
from autodiff.ops.base.identities import stop_gradient
from autodiff.ops.base.joining import concat
from autodiff.ops.base.logic import equal, where_v2
from autodiff.ops.base.pointwise import composed
from autodiff.ops.base.shaping import expand_dims, rank, reshape, shape, size, squeeze
from autodiff.ops.math.reductions import reduce_sum
from autodiff.ops.math.transcendental import exp, log1p
from autodiff.ops.nn.activations import SOFTPLUS
from autodiff.ops.nn.softmax import (
    along_classes,
    less_largest,
    log_softmax_form,
    log_total,
    wide_floats,
)

__all__ = [
    "sigmoid_cross_entropy_with_logits",
    "softmax_cross_entropy_with_logits",
    "softmax_cross_entropy_with_logits_v2",
    "sparse_softmax_cross_entropy_with_logits",
    "weighted_cross_entropy_with_logits",
]

_MISMATCH = "the labels must have the shape of the logits"

WEIGHTED_COST = composed(
    "WeightedCost",
    FLOATS,
    lambda weight, cost: where_v2(equal(weight, 0) & equal(abs(cost), math.inf), 0, weight * cost),
    lambda sympy, weight, cost: weight * cost,
)
"""A product in which a weight of 0 beats an infinite cost. NaN stays NaN."""


def _require_both(function: str, labels: Any, logits: Any) -> None:
    if labels is None or logits is None:
        raise ValueError(f"{function} needs both labels and logits.")


def _infer_dense(logits: Spec, labels: Spec, *, axis: int) -> Spec:
    dtype = specs.same_dtype(logits, labels, among=FLOATS)
    sizes = specs.broadcast_shapes(logits.shape, labels.shape)
    if logits.rank is None or sizes is None:
        return Spec(dtype, None)
    own_axis = specs.normal_axis(axis, logits.rank)
    if axis >= 0 and len(sizes) > logits.rank:
        raise ValueError(f"axis {axis} is ambiguous: the labels have more axes than the logits")
    classes = logits.shape and logits.shape[own_axis]
    if classes == 1 and sizes[axis] not in (None, 1):
        raise ValueError(f"the logits have 1 class, and the labels {sizes[axis]}")
    place = axis % len(sizes)
    return Spec(dtype, sizes[:place] + sizes[place + 1 :])


def _expand_dense(logits: Tensor, labels: Tensor, *, axis: Any) -> Tensor:
    shifted = less_largest(logits, axis)
    costs = WEIGHTED_COST(wide_floats(labels), log_total(shifted, axis) - shifted)
    return cast(reduce_sum(costs, axis), logits.dtype)


def _dense_form(sympy: Any, logits: Any, labels: Any, *, axis: Any) -> Any:
    logs = log_softmax_form(sympy, logits, axis=axis)
    costs = formulas.each(lambda label, log: 0 if label == 0 else -label * log, labels, logs)
    return formulas.along(sympy.Add, costs, axis, False)


SOFTMAX_CROSS_ENTROPY = Composite(
    "SoftmaxCrossEntropyWithLogits", _expand_dense, infer=_infer_dense, sympy=_dense_form
)


def _pair_as_rows(logits: Tensor, labels: Tensor, axis: Any) -> bool:
    """Whether the ranks may differ. Broadcasting [n, 1, k] with [n, k] would pair each with all."""
    ranks = {logits.spec.rank, labels.spec.rank}
    is_last_axis = axis is None or (not is_tensor(axis) and np.array_equal(axis, -1))
    return is_last_axis and (None in ranks or (len(ranks) == 2 and not ranks & {0, 1}))


def _row_for_row(labels: Tensor, logits: Tensor) -> Tensor:
    """The labels, checked in the run: if the ranks agree, [n, m, k] must not meet [m, n, k]."""
    wanted = shape(logits)[:-1]
    found = concat([shape(labels), wanted], 0)[: size(wanted)]
    is_one_row = equal(size(labels), shape(labels)[-1])
    fits = equal(found, wanted) | is_one_row | ~equal(rank(labels), rank(logits))
    return require(fits, labels, _MISMATCH)


@public
def softmax_cross_entropy_with_logits_v2(
    labels: Any, logits: Any, axis: Any = None, name: str | None = None
) -> Tensor:
    """Return -sum(labels * log_softmax(logits)) along an axis. Both get a gradient.

    >>> print(tf.nn.softmax_cross_entropy_with_logits_v2([0.0, 1.0], [1000.0, 0.0]).eval())
    1000.0
    """
    _require_both("softmax_cross_entropy_with_logits_v2", labels, logits)
    logits = as_tensor(logits)
    labels = cast(as_tensor(labels, logits.dtype), logits.dtype)
    if not _pair_as_rows(logits, labels, axis):
        labels = never_crossed(labels, logits, _MISMATCH)
        return along_classes(SOFTMAX_CROSS_ENTROPY, logits, labels, axis=axis, name=name)
    if None in (logits.spec.rank, labels.spec.rank):
        labels = _row_for_row(labels, logits)
    scores, targets = (reshape(x, [-1, shape(x)[-1]]) for x in (logits, labels))
    losses = SOFTMAX_CROSS_ENTROPY(scores, never_crossed(targets, scores, _MISMATCH), axis=-1)
    return reshape(losses, shape(logits)[:-1], name)


@public
def softmax_cross_entropy_with_logits(
    labels: Any = None, logits: Any = None, axis: Any = None, name: str | None = None
) -> Tensor:
    """Return what `softmax_cross_entropy_with_logits_v2` does, but give the labels no gradient.

    >>> labels = tf.constant([0.0, 1.0])
    >>> tf.gradients(tf.nn.softmax_cross_entropy_with_logits(labels, [1.0, 2.0]), labels)
    [None]
    """
    _require_both("softmax_cross_entropy_with_logits", labels, logits)
    logits = as_tensor(logits)
    labels = stop_gradient(as_tensor(labels, logits.dtype))
    return softmax_cross_entropy_with_logits_v2(labels, logits, axis, name)


def _infer_sparse(logits: Spec, labels: Spec) -> Spec:
    dtype = specs.same_dtype(logits, among=FLOATS)
    specs.same_dtype(labels, among=dtypes.INTEGERS)
    if logits.shape == ():
        raise ValueError("the logits need an axis of classes, but are a scalar")
    rows = logits.shape and logits.shape[:-1]
    if not specs.compatible(rows, labels.shape):
        raise ValueError(
            f"the labels must have the shape {describe_shape(rows)} of the logits without their "
            f"classes, not {describe_shape(labels.shape)}"
        )
    return Spec(dtype, specs.merge_shapes(rows, labels.shape))


def _expand_sparse(logits: Tensor, labels: Tensor) -> Tensor:
    shifted = less_largest(logits, -1)
    costs = log_total(shifted, -1) - take_from_rows(shifted, expand_dims(labels, -1))
    return cast(squeeze(costs, -1), logits.dtype)


def _sparse_form(sympy: Any, logits: Any, labels: Any) -> Any:
    if ((labels < 0) | (labels >= logits.shape[-1])).any():
        raise ValueError(f"a label is not in [0, {logits.shape[-1]})")
    logs = log_softmax_form(sympy, logits, axis=-1)
    return -np.take_along_axis(logs, labels[..., None], -1)[..., 0]


SPARSE_SOFTMAX_CROSS_ENTROPY = Composite(
    "SparseSoftmaxCrossEntropyWithLogits",
    _expand_sparse,
    infer=_infer_sparse,
    sympy=_sparse_form,
    batching=on_last_axes,
)


@public
def sparse_softmax_cross_entropy_with_logits(
    labels: Any = None, logits: Any = None, name: str | None = None
) -> Tensor:
    """Return -log_softmax(logits) at the class that each label names.

    A label that is no class raises `InvalidArgumentError`.

    >>> tf.nn.sparse_softmax_cross_entropy_with_logits([1], [[1000.0, 0.0]]).eval().tolist()
    [1000.0]
    """
    _require_both("sparse_softmax_cross_entropy_with_logits", labels, logits)
    return SPARSE_SOFTMAX_CROSS_ENTROPY(as_tensor(logits), as_indices(labels), name=name)


def _expand_logistic_loss(x: Tensor, labels: Tensor) -> Tensor:
    return WEIGHTED_COST(where_v2(x > 0, 1 - labels, -labels), x) + log1p(exp(-abs(x)))


LOGISTIC_LOSS = composed(
    "LogisticLoss",
    FLOATS,
    _expand_logistic_loss,
    lambda sympy, x, labels: sympy.log(1 + sympy.exp(x)) - x * labels,
)


def _binary_operands(function: str, labels: Any, logits: Any) -> list[Tensor]:
    _require_both(function, labels, logits)
    logits, labels = operands(logits, labels)
    specs.same_dtype(logits.spec, labels.spec, among=FLOATS)
    if not specs.compatible(logits.spec.shape, labels.spec.shape):
        raise ValueError(
            f"{function} takes logits and labels of one shape, not {logits.shape} and "
            f"{labels.shape}."
        )
    return [logits, never_crossed(labels, logits, _MISMATCH)]


@public
def sigmoid_cross_entropy_with_logits(
    labels: Any = None, logits: Any = None, name: str | None = None
) -> Tensor:
    """Return -labels * log(p) - (1 - labels) * log(1 - p), where p is sigmoid(logits).

    >>> tf.nn.sigmoid_cross_entropy_with_logits([0.0, 1.0], [1000.0, 1000.0]).eval().tolist()
    [1000.0, 0.0]
    """
    inputs = _binary_operands("sigmoid_cross_entropy_with_logits", labels, logits)
    return LOGISTIC_LOSS(*inputs, name=name or "logistic_loss")


@public
def weighted_cross_entropy_with_logits(
    labels: Any = None, logits: Any = None, pos_weight: Any = None, name: str | None = None
) -> Tensor:
    """Return the sigmoid cross entropy, with its term for positive labels times `pos_weight`.

    >>> tf.nn.weighted_cross_entropy_with_logits([0.0, 1.0], [99.0, -99.0], 2).eval().tolist()
    [99.0, 198.0]
    """
    x, labels = _binary_operands("weighted_cross_entropy_with_logits", labels, logits)
    if pos_weight is None:
        raise ValueError("weighted_cross_entropy_with_logits needs a pos_weight.")
    positive = WEIGHTED_COST(labels * pos_weight, SOFTPLUS(-x))
    return add(positive, WEIGHTED_COST(1 - labels, SOFTPLUS(x)), name or "logistic_loss")
