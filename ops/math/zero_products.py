"""`xlog1py` and `xdivy`, which like `xlogy` are 0 wherever x is."""

from __future__ import annotations

from typing import Any

from autodiff.base.dtypes import INEXACT
from autodiff.graph.tensor import Tensor
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import operands
from autodiff.ops.base.logic import equal, where_v2
from autodiff.ops.base.pointwise import binary, composed
from autodiff.ops.math.guarded import XDIVY
from autodiff.ops.math.transcendental import log1p

__all__ = ["xdivy", "xlog1py"]

XLOG1PY = composed(
    "Xlog1py",
    INEXACT,
    lambda x, y: where_v2(equal(x, 0), 0, x * log1p(y)),
    lambda sympy, x, y: x * sympy.log(1 + y),
    factors=(0,),
)

xlog1py = binary(
    XLOG1PY, "Return x * log1p(y), and 0 where x is 0.", "math.xlog1py(0.0, -1.0)", "0.0"
)


@public
def xdivy(x: Any, y: Any, name: str | None = None) -> Tensor:
    """Return x / y, and 0 where x is 0. Its slope by x is 1 / y there too.

    >>> tf.math.xdivy([0.0, 3.0], [0.0, 2.0]).eval().tolist()
    [0.0, 1.5]
    """
    x, y, scale = operands(x, y, 1)
    return XDIVY(scale, x, y, power=1, name=name)
