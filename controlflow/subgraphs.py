"""The `While` and `Cond` ops."""

from __future__ import annotations

from autodiff.base.dtypes import is_differentiable
from autodiff.base.specs import Spec
from autodiff.graph.functions import FunctionOp
from autodiff.graph.op_types import Runs
from autodiff.graph.tensor import Tensor

WHILE = FunctionOp("While", Runs.REPEATEDLY)
COND = FunctionOp("Cond", Runs.EITHER)


def carried_spec(tensor: Tensor, like: Tensor | None = None) -> Spec:
    """What stays true of a loop variable that starts as this tensor, if it keeps its shape.

    A float may instead follow the shape of `like`.
    """
    spec = tensor.spec if like is None or not is_differentiable(tensor.dtype) else like.spec
    return Spec(tensor.dtype, None if spec.depth else spec.shape, depth=spec.depth)
