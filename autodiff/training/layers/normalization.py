"""Batch normalization, with moving statistics for use after training."""

from __future__ import annotations

from typing import Any

from autodiff.base import dtypes, nest
from autodiff.base.shapes import TensorShape
from autodiff.graph.tensor import Tensor
from autodiff.ops.base import identities, shaping
from autodiff.ops.base.conversion import as_tensor, is_tensor
from autodiff.ops.base.elementwise import cast, maximum
from autodiff.ops.base.logic import where_v2
from autodiff.ops.nn import normalization
from autodiff.ops.state.variable_writes import blend
from autodiff.training.layers.arguments import by_phase
from autodiff.training.layers.base import OneInput
from autodiff.training.signatures import as_function
from autodiff.training.variables.initializers import Ones, Zeros
from autodiff.training.variables.sharing import no_partitioner

__all__ = ["BatchNormalization", "batch_normalization"]


class BatchNormalization(OneInput):
    """Gives `gamma * (x - mean) / sqrt(variance + epsilon) + beta`, for each feature along `axis`.

    With `training`, the mean and variance are the batch's, and ops in `UPDATE_OPS` move
    `moving_mean` and `moving_variance` toward them. Without, they are the moving ones.
    """

    gamma: Any = None
    beta: Any = None

    def __init__(
        self,
        axis: Any = -1,
        momentum: Any = 0.99,
        epsilon: float = 1e-3,
        center: bool = True,
        scale: bool = True,
        beta_initializer: Any = Zeros,
        gamma_initializer: Any = Ones,
        moving_mean_initializer: Any = Zeros,
        moving_variance_initializer: Any = Ones,
        beta_regularizer: Any = None,
        gamma_regularizer: Any = None,
        beta_constraint: Any = None,
        gamma_constraint: Any = None,
        renorm: bool = False,
        renorm_clipping: Any = None,
        renorm_momentum: float = 0.99,
        fused: bool | None = None,
        trainable: bool = True,
        virtual_batch_size: int | None = None,
        adjustment: Any = None,
        name: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(trainable, name, **kwargs)
        if renorm or virtual_batch_size is not None or adjustment is not None:
            raise NotImplementedError("renorm, virtual_batch_size and adjustment are left out.")
        self.axis, self.momentum, self.epsilon, self.fused = axis, momentum, epsilon, fused
        self.center, self.scale = center, scale
        self._gamma_options = gamma_initializer, gamma_regularizer, None, gamma_constraint
        self._beta_options = beta_initializer, beta_regularizer, None, beta_constraint
        self._moving_initializers = moving_mean_initializer, moving_variance_initializer

    def build(self, input_shape: Any) -> None:
        shape = TensorShape(input_shape)
        self._rank, self._axes = shape.rank or 0, self._feature_axes(shape)
        self._sizes = [
            self._known_size(shape, axis) if axis in self._axes else 1 for axis in range(self._rank)
        ]
        sizes = [self._sizes[self._axes[0]]] if len(self._axes) == 1 else self._sizes
        dtype = dtypes.float32 if self.dtype is dtypes.float16 else self.dtype
        if self.scale:
            self.gamma = self.add_weight("gamma", sizes, dtype, *self._gamma_options)
        if self.center:
            self.beta = self.add_weight("beta", sizes, dtype, *self._beta_options)
        # The statistics stay whole under a partitioner, as TensorFlow's checkpoints have them.
        mean, variance = self._moving_initializers
        how: dict[str, Any] = {"trainable": False, "partitioner": no_partitioner}
        self.moving_mean = self.add_weight("moving_mean", sizes, dtype, mean, **how)
        self.moving_variance = self.add_weight("moving_variance", sizes, dtype, variance, **how)
        self.built = True

    def _feature_axes(self, shape: TensorShape) -> list[int]:
        rank, given = shape.rank or 0, nest.flatten(self.axis)
        axes = sorted({axis % rank for axis in given if -rank <= axis < rank})
        if not axes or len(axes) != len(given):
            raise ValueError(f"The layer '{self.name}' cannot use axis={self.axis} for {shape}.")
        return axes

    def call(self, inputs: Tensor, training: Any = False) -> Tensor:
        if not inputs.dtype.is_floating:
            raise TypeError(f"The layer '{self.name}' takes floats, not {inputs!r}. Use tf.cast.")
        known = [size if axis in self._axes else None for axis, size in enumerate(self._sizes)]
        x = cast(identities.ensure_shape(inputs, known), self.moving_mean.dtype)
        others = [axis for axis in range(self._rank) if axis not in self._axes]
        mean, variance = by_phase(
            training,
            lambda: normalization.moments(x, others, keepdims=len(self._axes) > 1),
            lambda: (as_tensor(self.moving_mean), as_tensor(self.moving_variance)),
        )
        if self.trainable and (is_tensor(training) or training):
            self._add_updates(x, mean, variance, training)
        center, spread, beta, gamma = [
            None if part is None else shaping.reshape(part, self._sizes)
            for part in (mean, variance, self.beta, self.gamma)
        ]
        return normalization.batch_normalization(inputs, center, spread, beta, gamma, self.epsilon)

    def _add_updates(self, x: Tensor, mean: Tensor, variance: Tensor, training: Any) -> None:
        count = cast(shaping.size(x, out_type=dtypes.int64) // mean.shape.num_elements(), x.dtype)
        if self._is_fused():
            variance = variance * (count / maximum(count - 1, 1))
        # An empty batch has no statistics, and must not leave NaN in the moving ones.
        learns = cast(training, dtypes.bool) & (count > 0)
        share = where_v2(learns, cast(as_tensor(1 - self.momentum, x.dtype), x.dtype), 0)
        for moving, value in [(self.moving_mean, mean), (self.moving_variance, variance)]:
            self.add_update(blend(moving, where_v2(learns, value, 0), share))

    def _is_fused(self) -> bool:
        """Where TensorFlow uses its fused kernel, it averages the unbiased variance."""
        fits = self._rank in (4, 5) and self._axes in ([1], [self._rank - 1])
        return self.fused in (None, True) and fits and self.dtype is not dtypes.float64


batch_normalization = as_function(
    BatchNormalization,
    "batch_normalization",
    """Return each feature normalized: by the batch if `training`, else by its moving statistics.

    Those learn only in runs that include the ops of the collection `UPDATE_OPS`.

    >>> y = tf.layers.batch_normalization([[1.0], [5.0]], epsilon=0.0, training=True)
    >>> tf.global_variables_initializer().run()
    >>> y.eval().tolist(), len(tf.get_collection(tf.GraphKeys.UPDATE_OPS))
    ([[-1.0], [1.0]], 2)
    """,
    last="training trainable name reuse renorm renorm_clipping renorm_momentum fused "
    "virtual_batch_size adjustment",
)
