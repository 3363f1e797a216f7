"""Activation functions, element by element."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from autodiff.base import dtypes, specs
from autodiff.base.dtypes import FLOATS, REALS
from autodiff.graph.composites import Composite
from autodiff.graph.tensor import Tensor
from autodiff.ops.base.calling import public, with_example
from autodiff.ops.base.conversion import as_tensor, is_tensor
from autodiff.ops.base.elementwise import cast, maximum, minimum, sign
from autodiff.ops.base.logic import equal, where_v2
from autodiff.ops.base.pointwise import composed
from autodiff.ops.math.guarded import MUL_NO_NAN
from autodiff.ops.math.transcendental import exp, expm1, log1p, sigmoid

__all__ = ["elu", "leaky_relu", "relu", "relu6", "selu", "silu", "softplus", "softsign", "swish"]

SELU_SCALE = 1.0507009873554805
SELU_ALPHA = 1.6732632423543772
"""With these two, `selu` of a standard normal has mean 0 and variance 1."""


def _elu_form(sympy: Any, x: Any, alpha: float = 1) -> Any:
    return sympy.Piecewise((alpha * (sympy.exp(x) - 1), x < 0), (x, True))


RELU = composed("Relu", REALS, lambda x: maximum(x, 0), lambda sympy, x: sympy.Max(x, 0))
RELU6 = composed(
    "Relu6",
    REALS,
    lambda x: minimum(maximum(x, 0), 6),
    lambda sympy, x: sympy.Piecewise((0, x <= 0), (x, x < 6), (6, True)),
)
LEAKY_RELU = Composite(
    "LeakyRelu",
    lambda x, *, alpha: where_v2(x > 0, x, alpha * x),
    infer=lambda x, *, alpha: specs.Spec(specs.same_dtype(x, among=FLOATS), x.shape),
    sympy=lambda sympy, x, *, alpha: sympy.Piecewise((x, x > 0), (alpha * x, True)),
    elementwise=True,
)
ELU = composed("Elu", FLOATS, lambda x: where_v2(x < 0, expm1(x), x), _elu_form)
SELU = composed(
    "Selu",
    FLOATS,
    lambda x: SELU_SCALE * where_v2(x < 0, SELU_ALPHA * expm1(x), x),
    lambda sympy, x: SELU_SCALE * _elu_form(sympy, x, SELU_ALPHA),
)
SOFTPLUS = composed(
    "Softplus",
    FLOATS,
    lambda x: maximum(x, 0) + log1p(exp(-abs(x))),
    lambda sympy, x: sympy.log(1 + sympy.exp(x)),
)
SOFTSIGN = composed(
    "Softsign",
    FLOATS,
    lambda x: where_v2(equal(abs(x), math.inf), sign(x), x / (1 + abs(x))),
    lambda sympy, x: x / (1 + sympy.Abs(x)),
)


def _published(definition: Composite, *example: str) -> Callable[..., Tensor]:
    def function(features: Any, name: str | None = None) -> Tensor:
        return definition(as_tensor(features), name=name)

    return with_example(function, *example)


relu = _published(
    RELU, "Return max(features, 0). The slope at 0 is 0.", "nn.relu([-1.0, 2.0])", "[0.0, 2.0]"
)
relu6 = _published(
    RELU6,
    "Return the features held within [0, 6]. The slope at either end is 0.",
    "nn.relu6([-1.0, 2.0, 7.0])",
    "[0.0, 2.0, 6.0]",
)
elu = _published(
    ELU,
    "Return exp(x) - 1 where x < 0, and x elsewhere. Derivatives at 0 are those from the right.",
    "nn.elu([-100.0, 2.0])",
    "[-1.0, 2.0]",
)
selu = _published(
    SELU,
    "Return `elu` scaled on each side so that it keeps a mean of 0 and a variance of 1.\n\n"
    "Derivatives at 0 are those from the right.",
    "nn.selu(1.0)",
    "1.050701",
)
softplus = _published(
    SOFTPLUS,
    "Return log(1 + exp(x)), without overflow.",
    "nn.softplus([-1000.0, 1000.0])",
    "[0.0, 1000.0]",
)
softsign = _published(
    SOFTSIGN,
    "Return x / (1 + |x|). Each derivative at 0 is the mean of those from the two sides.",
    "nn.softsign([-1.0, 3.0])",
    "[-0.5, 0.75]",
)


@public
def leaky_relu(features: Any, alpha: Any = 0.2, name: str | None = None) -> Tensor:
    """Return x where x > 0, and alpha * x elsewhere. The slope at 0 is alpha.

    Integers become float32. `alpha` may be a tensor, and then gets a gradient.

    >>> tf.nn.leaky_relu([-2.0, 2.0], 0.25).eval().tolist()
    [-0.5, 2.0]
    """
    x = as_tensor(features)
    x = cast(x, dtypes.float32) if x.dtype.is_integer else x
    if is_tensor(alpha) or np.ndim(alpha) > 0:
        return where_v2(x > 0, x, x * alpha, name=name or "LeakyRelu")
    return LEAKY_RELU(x, alpha=float(alpha), name=name)


@public
def swish(features: Any, beta: Any = 1.0) -> Tensor:
    """Return x * sigmoid(beta * x). `beta` may be a tensor, and then gets a gradient.

    >>> tf.nn.swish([-np.inf, 0.0, 100.0]).eval().tolist()
    [0.0, 0.0, 100.0]
    """
    x = as_tensor(features)
    return MUL_NO_NAN(x, sigmoid(cast(beta, x.dtype) * x), name="swish")


silu = swish
