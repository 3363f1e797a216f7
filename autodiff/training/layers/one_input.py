"""What the standard layers have in common."""

from __future__ import annotations

from typing import Any

from autodiff.graph.tensor import Tensor
from autodiff.ops.base.conversion import as_tensor
from autodiff.training.layers.base import Layer


class OneInput(Layer):
    """A layer that takes one tensor, which may be given as lists of numbers."""

    def _as_inputs(self, inputs: Any) -> Tensor:
        return as_tensor(inputs, self._dtype)

    def _known_size(self, shape: Any, axis: int) -> int:
        size: int | None = None if shape.rank is None else shape[axis].value
        if size is None:
            raise ValueError(
                f"To make its variables, the layer '{self.name}' needs the size of axis {axis} of "
                f"its input, but the shape is {shape}. Give it with set_shape."
            )
        return size
