"""Losses over very many classes that score only the true ones and a few drawn at random."""

from __future__ import annotations

from typing import Any, NamedTuple

from autodiff.base import dtypes
from autodiff.graph.scopes import name_scope
from autodiff.graph.tensor import Tensor
from autodiff.ops.base.broadcasting import broadcast_to
from autodiff.ops.base.calling import public
from autodiff.ops.base.casts import implicit_cast
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.effects import require
from autodiff.ops.base.elementwise import cast
from autodiff.ops.base.identities import stop_gradient, with_shape
from autodiff.ops.base.joining import concat
from autodiff.ops.base.logic import equal, where_v2
from autodiff.ops.base.shaping import shape
from autodiff.ops.base.sources import ones_like, zeros_like
from autodiff.ops.linalg.products import matmul
from autodiff.ops.math.reductions import reduce_any, reduce_sum
from autodiff.ops.math.transcendental import log
from autodiff.ops.nn.cross_entropies import (
    sigmoid_cross_entropy_with_logits,
    softmax_cross_entropy_with_logits_v2,
)
from autodiff.ops.nn.embedding import embedding_lookup
from autodiff.training.losses.candidates import class_matrix, log_uniform_candidate_sampler

__all__ = ["nce_loss", "sampled_softmax_loss"]


class _OutputLayer(NamedTuple):
    weights: Any
    biases: Any
    partition_strategy: str

    def rows(self, classes: Tensor, dtype: dtypes.DType) -> list[Tensor]:
        return [
            implicit_cast(embedding_lookup(table, classes, self.partition_strategy), dtype)
            for table in (self.weights, self.biases)
        ]


def _true_classes(labels: Any, num_true: int) -> Tensor:
    """Unlike the samplers, TensorFlow's losses take a tensor of floats too."""
    return class_matrix(cast(as_tensor(labels, dtypes.int64), dtypes.int64), num_true)


def _scores(
    layer: _OutputLayer, true: Tensor, inputs: Any, candidates: Any, without_hits: bool
) -> tuple[Tensor, Tensor]:
    """Labels and logits, with a column for each true class and then for each sampled one.

    Taking away the log of the expected count corrects for the way that the classes were drawn.
    """
    inputs = with_shape(as_tensor(inputs), (None, None))
    true = require(
        equal(shape(true)[0], shape(inputs)[0]), true, "labels needs a row for each row of inputs"
    )
    sampled, true_count, sampled_count = (stop_gradient(x) for x in candidates)
    sampled = with_shape(cast(sampled, dtypes.int64), (None,))

    weights, biases = layer.rows(true, inputs.dtype)
    true_logits = reduce_sum(inputs[:, None] * weights, 2) + with_shape(biases, (None, None))
    true_logits -= log(broadcast_to(cast(true_count, inputs.dtype), shape(true)))
    weights, biases = layer.rows(sampled, inputs.dtype)
    sampled_logits = matmul(inputs, weights, transpose_b=True) + with_shape(biases, (None,))
    sampled_logits -= log(broadcast_to(cast(sampled_count, inputs.dtype), shape(sampled)))
    if without_hits:
        is_hit = reduce_any(equal(true[:, :, None], sampled), 1)
        sampled_logits = where_v2(is_hit, inputs.dtype.min, sampled_logits)
    shares = ones_like(true_logits) / true.shape.as_list()[1]
    labels = concat([shares, zeros_like(sampled_logits)], 1)
    return labels, concat([true_logits, sampled_logits], 1)


@public
def nce_loss(
    weights: Any,
    biases: Any,
    labels: Any,
    inputs: Any,
    num_sampled: int,
    num_classes: int,
    num_true: int = 1,
    sampled_values: Any = None,
    remove_accidental_hits: bool = False,
    partition_strategy: str = "mod",
    name: str | None = "nce_loss",
) -> Tensor:
    """Return each example's loss at telling its true classes from sampled ones, one by one.

    `weights` has a row for each class, and only the scored rows get a gradient. `sampled_values`
    is a candidate sampler's result. By default the classes are log-uniform and distinct.

    >>> noise = [1], [[1.0]], [1.0]
    >>> loss = tf.nn.nce_loss(tf.zeros([2, 1]), tf.zeros([2]), [[0]], [[1.0]], 1, 2, 1, noise)
    >>> print(np.exp(loss.eval()).round(3))
    [4.]
    """
    with name_scope(name, "nce_loss"):
        true = _true_classes(labels, num_true)
        if sampled_values is None:
            sampled_values = log_uniform_candidate_sampler(
                true, num_true, num_sampled, True, num_classes
            )
        layer = _OutputLayer(weights, biases, partition_strategy)
        labels, logits = _scores(layer, true, inputs, sampled_values, remove_accidental_hits)
        return reduce_sum(sigmoid_cross_entropy_with_logits(labels=labels, logits=logits), 1)


@public
def sampled_softmax_loss(
    weights: Any,
    biases: Any,
    labels: Any,
    inputs: Any,
    num_sampled: int,
    num_classes: int,
    num_true: int = 1,
    sampled_values: Any = None,
    remove_accidental_hits: bool = True,
    partition_strategy: str = "mod",
    name: str | None = "sampled_softmax_loss",
    seed: int | None = None,
) -> Tensor:
    """Return each example's softmax cross entropy among its true classes and the sampled ones.

    The arguments are those of `nce_loss`. An accidental hit is a sampled class that is a true one.

    >>> noise = [0, 1, 2], [[1.0]], [1.0, 1.0, 1.0]
    >>> layer = tf.zeros([3, 1]), tf.zeros([3])
    >>> print(np.exp(tf.nn.sampled_softmax_loss(*layer, [[0]], [[1.0]], 3, 3, 1, noise).eval()))
    [3.]
    """
    with name_scope(name, "sampled_softmax_loss"):
        true = _true_classes(labels, num_true)
        if sampled_values is None:
            sampled_values = log_uniform_candidate_sampler(
                true, num_true, num_sampled, True, num_classes, seed
            )
        layer = _OutputLayer(weights, biases, partition_strategy)
        labels, logits = _scores(layer, true, inputs, sampled_values, remove_accidental_hits)
        return softmax_cross_entropy_with_logits_v2(labels, logits)
