"""Rules for the special functions. All work in float64, as their ops do."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from autodiff.gradients.registry import Grads, Slope, gradient_of
from autodiff.gradients.widening import in_float32, in_float64
from autodiff.graph.definitions import Definition
from autodiff.graph.tensor import Operation, Tensor, origin_of
from autodiff.ops.math import bessel, gaussian, incomplete, log_terms
from autodiff.ops.math.exponential_integral import EXPINT
from autodiff.ops.math.guarded import XDIVY
from autodiff.ops.math.incomplete import BETAINC_DERIVATIVE, IGAMMA_DERIVATIVE
from autodiff.ops.math.running_logsumexp import LARGEST_BEFORE
from autodiff.ops.math.scipy_calls import SCIPY_CALL
from autodiff.ops.math.series import POLYNOMIAL
from autodiff.ops.math.shape_derivatives import (
    MOST_SHAPE_ORDER,
    beta_density,
    gamma_density,
    only_where,
)
from autodiff.ops.math.smooth import Smooth
from autodiff.ops.math.tails import TAIL_MOMENT
from autodiff.ops.math.transcendental import exp, log1p
from autodiff.ops.math.zero_products import XLOG1PY
from autodiff.ops.math.zeta import ZETA, ZETA_DERIVATIVE
from autodiff.ops.random.gamma import GAMMA_QUANTILE


@gradient_of(SCIPY_CALL, POLYNOMIAL, TAIL_MOMENT, LARGEST_BEFORE)
def InnerPartGrad(op: Operation, grad: Tensor) -> Grads:
    """Declared not differentiable, these would silently cut a path that reached them."""
    raise LookupError(
        f"No gradient is known for the {origin_of(op)}\n"
        "It is only a part of a special function, which has a rule of its own."
    )


def _next_order_rules(slope: Slope, *functions: Smooth) -> None:
    def register(function: Smooth) -> None:
        def rule(op: Operation, grad: Tensor) -> Grads:
            return grad * function.derivative(*op.inputs, order=op.attributes.get("order", 0) + 1)

        rule.__name__ = f"{function.value.name}Grad"
        gradient_of(*function, slope=slope)(in_float64(rule))

    for function in functions:
        register(function)


_next_order_rules(Slope.SMOOTH, gaussian.NDTR, gaussian.LOG_NDTR, gaussian.DAWSN)
_next_order_rules(Slope.SINGULAR, gaussian.ERFCX, gaussian.NDTRI, gaussian.ERFINV, EXPINT)
_next_order_rules(Slope.SMOOTH, bessel.I0E, bessel.I1E, bessel.J0, bessel.J1)
_next_order_rules(Slope.SINGULAR, bessel.I0, bessel.I1, bessel.Y0, bessel.Y1)
_next_order_rules(Slope.SINGULAR, bessel.K0, bessel.K1, bessel.K0E, bessel.K1E)


@gradient_of(XLOG1PY)
@in_float32
def Xlog1pyGrad(op: Operation, grad: Tensor) -> Grads:
    x, y = op.inputs
    return grad * log1p(y), XDIVY(grad, x, 1 + y, power=1)


@gradient_of(ZETA, ZETA_DERIVATIVE)
@in_float64
def ZetaGrad(op: Operation, grad: Tensor) -> Grads:
    """By q, zeta(s, q) gives -s * zeta(s + 1, q). The product rule differentiates that by s."""
    (s, q), order = op.inputs, op.attributes.get("order", 0)

    def following(order: int) -> Tensor:
        return ZETA_DERIVATIVE(s + 1, q, order=order) if order else ZETA(s + 1, q)

    by_q = s * following(order) + order * following(order - 1) if order else s * following(0)
    # Below 1 the sum diverges, though that for s + 1 may not.
    return grad * ZETA_DERIVATIVE(s, q, order=order + 1), -grad * only_where(s >= 1, by_q)


@gradient_of(log_terms.LOG_POISSON)
def LogPoissonGrad(op: Operation, grad: Tensor) -> Grads:
    count, mean = op.inputs
    return grad * log_terms.poisson_score(count, mean), grad * ((count - mean) / mean)


@gradient_of(log_terms.LOG_BINOMIAL)
def LogBinomialGrad(op: Operation, grad: Tensor) -> Grads:
    a, b, x = op.inputs
    by_a, by_b = log_terms.binomial_scores(a, b, x)
    return grad * by_a, grad * by_b, grad * (a / x - b / (1 - x))


def _of_distribution(
    op: Operation, grad: Tensor, derivative: Definition, density: Callable[..., Tensor]
) -> Grads:
    """For a distribution function of some shapes and x, or a derivative of it by the shapes."""
    by = op.attributes.get("by", ())
    by_shapes = [
        grad * derivative(*op.inputs, by=tuple(sorted((*by, k))))
        if len(by) < MOST_SHAPE_ORDER
        else None
        for k in range(len(op.inputs) - 1)
    ]
    return *by_shapes, grad * density(*op.inputs, by)


def _refuse_higher_order(op: Operation, functions: str, wanted: Sequence[bool]) -> None:
    if len(op.attributes["by"]) == MOST_SHAPE_ORDER and any(wanted[:-1]):
        raise LookupError(
            f"Only {MOST_SHAPE_ORDER} orders of derivatives by a shape parameter are known for "
            f"{functions}, and one more is asked of the {origin_of(op)}\n"
            "Cut the path to the shape parameter with tf.stop_gradient."
        )


@gradient_of(incomplete.IGAMMA)
@in_float64
def IgammaGrad(op: Operation, grad: Tensor) -> Grads:
    return _of_distribution(op, grad, IGAMMA_DERIVATIVE, gamma_density)


@gradient_of(incomplete.IGAMMAC)
def IgammacGrad(op: Operation, grad: Tensor) -> Grads:
    return IgammaGrad(op, -grad)


@gradient_of(incomplete.BETAINC)
@in_float64
def BetaincGrad(op: Operation, grad: Tensor) -> Grads:
    return _of_distribution(op, grad, BETAINC_DERIVATIVE, beta_density)


# Masking calls a rule a second time for its slopes, and without `wanted`.
@gradient_of(IGAMMA_DERIVATIVE, takes_wanted=True)
def IgammaDerivativeGrad(op: Operation, grad: Tensor, wanted: Sequence[bool] = ()) -> Grads:
    _refuse_higher_order(op, "igamma, igammac and random_gamma", wanted)
    return IgammaGrad(op, grad)


@gradient_of(BETAINC_DERIVATIVE, takes_wanted=True)
def BetaincDerivativeGrad(op: Operation, grad: Tensor, wanted: Sequence[bool] = ()) -> Grads:
    _refuse_higher_order(op, "betainc", wanted)
    return BetaincGrad(op, grad)


@gradient_of(GAMMA_QUANTILE)
@in_float64
def GammaQuantileGrad(op: Operation, grad: Tensor) -> Grads:
    """igamma(alpha, x) stays equal to the mass. The density alone would overflow at a tiny x."""
    alpha, x = op.inputs[0], op.outputs[0]
    by_mass = grad * x / (alpha * exp(log_terms.LOG_POISSON(alpha, x)))
    return -by_mass * IGAMMA_DERIVATIVE(alpha, x, by=(0,)), by_mass
