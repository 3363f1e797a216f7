"""Losses over sequences, and a decoder, from `contrib.seq2seq` and `contrib.legacy_seq2seq`."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any

from autodiff.graph.scopes import name_scope
from autodiff.graph.tensor import Tensor
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.effects import require
from autodiff.ops.base.elementwise import add_n, cast
from autodiff.ops.base.logic import equal
from autodiff.ops.base.shaping import reshape, shape
from autodiff.ops.math.guarded import div_no_nan
from autodiff.ops.math.reductions import count_nonzero, reduce_sum
from autodiff.ops.nn.cross_entropies import sparse_softmax_cross_entropy_with_logits
from autodiff.training.variables.scopes import variable_scope

LossFunction = Callable[..., Any]


def _losses(function: LossFunction | None, labels: Any, logits: Any) -> Tensor:
    """TensorFlow 1.0 passed the two by position, and its later releases by name."""
    if function is None:
        return sparse_softmax_cross_entropy_with_logits(labels=reshape(labels, [-1]), logits=logits)
    try:
        inspect.signature(function).bind(labels=labels, logits=logits)
    except TypeError:
        return as_tensor(function(labels, logits))
    return as_tensor(function(labels=labels, logits=logits))


@public
def sequence_loss(
    logits: Any,
    targets: Any,
    weights: Any,
    average_across_timesteps: bool = True,
    average_across_batch: bool = True,
    sum_over_timesteps: bool = False,
    sum_over_batch: bool = False,
    softmax_loss_function: LossFunction | None = None,
    name: str | None = None,
) -> Tensor:
    """Return the weighted cross entropy of `[batch, time, classes]` logits, less the chosen axes.

    An average divides by the weights' sum, and a "sum" by the number of weights that are not 0.

    >>> loss = tf.contrib.seq2seq.sequence_loss(tf.zeros([1, 2, 4]), [[3, 0]], [[1.0, 0.0]])
    >>> print(np.exp(loss.eval()).round(3))
    4.0
    """
    averaged = [k for k, on in enumerate([average_across_batch, average_across_timesteps]) if on]
    summed = [k for k, on in enumerate([sum_over_batch, sum_over_timesteps]) if on]
    if averaged and summed:
        raise ValueError("To use a sum_over_ option, set both average_across_ options to False.")
    with name_scope(name, "sequence_loss"):
        logits, targets = as_tensor(logits), as_tensor(targets)
        weights = as_tensor(weights, logits.dtype)
        message = "logits must be [batch, time, classes], and targets and weights [batch, time]"
        steps = logits.shape[:2]
        if logits.shape.rank not in (None, 3) or not all(
            steps.is_compatible_with(x.shape) for x in (targets, weights)
        ):
            raise ValueError(
                f"The {message}, not {logits.shape}, {targets.shape}, {weights.shape}."
            )
        sizes = shape(logits)[:2]
        labels = require(equal(shape(targets), sizes), reshape(targets, [-1]), message)
        weights = require(equal(shape(weights), sizes), weights, message)
        rows = reshape(logits, [-1, shape(logits)[2]])
        losses: Tensor = reshape(_losses(softmax_loss_function, labels, rows), sizes) * weights
        if averaged:
            return div_no_nan(reduce_sum(losses, averaged), reduce_sum(weights, averaged))
        if summed:
            counts = cast(count_nonzero(weights, summed), losses.dtype)
            return div_no_nan(reduce_sum(losses, summed), counts)
        return losses


@public
def sequence_loss_by_example(
    logits: Sequence[Any],
    targets: Sequence[Any],
    weights: Sequence[Any],
    average_across_timesteps: bool = True,
    softmax_loss_function: LossFunction | None = None,
    name: str | None = None,
) -> Tensor:
    """Return each example's weighted cross entropy, from lists with an entry for each step.

    >>> steps = [tf.zeros([1, 4])], [[3]], [[0.5]]
    >>> print(np.exp(tf.contrib.legacy_seq2seq.sequence_loss_by_example(*steps).eval()).round(3))
    [4.]
    """
    if not len(logits) == len(targets) == len(weights):
        raise ValueError(
            f"logits, targets and weights must have an entry for each step, but have "
            f"{len(logits)}, {len(targets)} and {len(weights)}."
        )
    with name_scope(name, "sequence_loss_by_example"):
        steps = zip(logits, targets, weights, strict=True)
        total = add_n([_losses(softmax_loss_function, y, x) * weight for x, y, weight in steps])
        if not average_across_timesteps:
            return total
        return div_no_nan(total, add_n([as_tensor(weight, total.dtype) for weight in weights]))


@public
def listed_sequence_loss(
    logits: Sequence[Any],
    targets: Sequence[Any],
    weights: Sequence[Any],
    average_across_timesteps: bool = True,
    average_across_batch: bool = True,
    softmax_loss_function: LossFunction | None = None,
    name: str | None = None,
) -> Tensor:
    """Return the sum of `sequence_loss_by_example` over the batch, or its mean.

    >>> steps = [tf.zeros([2, 4])], [[3, 1]], [[1.0, 1.0]]
    >>> print(np.exp(tf.contrib.legacy_seq2seq.sequence_loss(*steps).eval()).round(3))
    4.0
    """
    with name_scope(name, "sequence_loss"):
        losses = sequence_loss_by_example(
            logits, targets, weights, average_across_timesteps, softmax_loss_function
        )
        total = reduce_sum(losses)
        return total / cast(shape(targets[0])[0], total.dtype) if average_across_batch else total


@public
def rnn_decoder(
    decoder_inputs: Sequence[Any],
    initial_state: Any,
    cell: Any,
    loop_function: Callable[[Any, int], Any] | None = None,
    scope: Any = None,
) -> tuple[list[Any], Any]:
    """Return the cell's output for each step, and its last state.

    With a `loop_function(last_output, step)`, that gives every input but the first.

    >>> cell, steps = tf.nn.rnn_cell.GRUCell(5), [tf.ones([2, 3])] * 4
    >>> outputs, _ = tf.contrib.legacy_seq2seq.rnn_decoder(steps, tf.zeros([2, 5]), cell)
    >>> print(len(outputs), outputs[0].shape)
    4 (2, 5)
    """
    outputs: list[Any] = []
    state = initial_state
    with variable_scope(scope or "rnn_decoder") as opened:
        for step, inputs in enumerate(decoder_inputs):
            if loop_function is not None and outputs:
                with variable_scope("loop_function", reuse=True):
                    inputs = loop_function(outputs[-1], step)
            output, state = cell(inputs, state)
            outputs.append(output)
            opened.reuse_variables()
    return outputs, state
