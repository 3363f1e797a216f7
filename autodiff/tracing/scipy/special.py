"""`scipy.special`."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from autodiff.graph.tensor import Tensor
from autodiff.ops.base.identities import stop_gradient
from autodiff.ops.base.joining import stack
from autodiff.ops.base.logic import equal, where_v2
from autodiff.ops.base.sources import zeros_like
from autodiff.ops.math import bessel, gaussian, guarded, incomplete, transcendental, zero_products
from autodiff.ops.math.exponential_integral import expint
from autodiff.ops.math.polynomials import polyval
from autodiff.ops.math.reductions import reduce_logsumexp
from autodiff.ops.math.special import digamma, erf, erfc, lbeta, lgamma, polygamma
from autodiff.ops.math.zeta import zeta
from autodiff.ops.nn.activations import softplus
from autodiff.tracing.dispatch import implements
from autodiff.tracing.numpy.operands import (
    array,
    axes_of,
    broadcast,
    dtype_of,
    fresh,
    inexact,
    plain,
    result,
    tensor,
    tensors,
    unsupported,
)
from autodiff.tracing.numpy.ufuncs import FORMS, elementwise_rule, gamma, gamma_sign

_EXPREL_SERIES = [1 / math.factorial(k + 1) for k in reversed(range(20))]


def _log_beta(a: Tensor, b: Tensor) -> Tensor:
    return where_v2(
        (a > 0) & (b > 0), lbeta(stack(broadcast(a, b), -1)), lgamma(a) + lgamma(b) - lgamma(a + b)
    )


def _beta(a: Tensor, b: Tensor) -> Tensor:
    return gamma_sign(a) * gamma_sign(b) * gamma_sign(a + b) * transcendental.exp(_log_beta(a, b))


def _relative_entropy(x: Tensor, y: Tensor) -> Tensor:
    inside = guarded.xlogy(x, x) - guarded.xlogy(x, y)
    return where_v2((x < 0) | (y < 0), math.inf + zeros_like(inside), inside)


def _exprel(x: Tensor) -> Tensor:
    return where_v2(abs(x) < 1, polyval(_EXPREL_SERIES, x), transcendental.expm1(x) / x)


def _boxcox(log: Tensor, power: Tensor) -> Tensor:
    return where_v2(equal(log, -math.inf) & (power > 0), -1 / power, log * _exprel(log * power))


def _of_low_order(
    first: Callable[..., Tensor], second: Callable[..., Tensor]
) -> Callable[..., Tensor]:
    def form(order: Tensor, x: Tensor) -> Tensor:
        if order.spec.entries not in ((0,), (1,)):
            raise TypeError("only the orders 0 and 1 are traced")
        return (second if order.spec.entries[0] else first)(x)

    return form


_KINDS = ("i0", "i1", "i0e", "i1e", "j0", "j1", "y0", "y1", "k0", "k1", "k0e", "k1e")
_BESSELS = {name: getattr(bessel, f"bessel_{name}") for name in _KINDS}
_BY_NAME: dict[str, Any] = {
    **_BESSELS,
    **{
        name: getattr(gaussian, name)
        for name in ("erfcx", "erfinv", "ndtr", "log_ndtr", "ndtri", "dawsn")
    },
    **{name: FORMS[getattr(np, name)] for name in ("log1p", "expm1", "cbrt", "exp2")},
    **{f"{x}v": _of_low_order(_BESSELS[f"{x}0"], _BESSELS[f"{x}1"]) for x in "ijyk"},
    **{f"{x}ve": _of_low_order(_BESSELS[f"{x}0e"], _BESSELS[f"{x}1e"]) for x in "ik"},
    "expit": transcendental.sigmoid,
    "log_expit": transcendental.log_sigmoid,
    "logit": lambda p: where_v2(
        abs(p - 0.5) < 0.2, 2 * transcendental.atanh(2 * p - 1), transcendental.log(p / (1 - p))
    ),
    "exp10": lambda x: 10**x,
    "exprel": _exprel,
    "erf": erf,
    "erfc": erfc,
    "erfi": lambda x: 2 / math.sqrt(math.pi) * transcendental.exp(x * x) * gaussian.dawsn(x),
    "erfcinv": lambda x: -gaussian.ndtri(x / 2) / math.sqrt(2),
    "gammaln": lgamma,
    "loggamma": lambda x: where_v2(x < 0, math.nan + zeros_like(x), lgamma(x)),
    "gamma": gamma,
    "gammasgn": gamma_sign,
    "psi": digamma,
    "betaln": _log_beta,
    "beta": _beta,
    "betainc": incomplete.betainc,
    "gammainc": incomplete.igamma,
    "gammaincc": incomplete.igammac,
    "expi": expint,
    "exp1": lambda x: where_v2(x < 0, math.nan + zeros_like(x), -expint(-x)),
    "xlogy": guarded.xlogy,
    "xlog1py": zero_products.xlog1py,
    "entr": lambda x: where_v2(x < 0, -math.inf + zeros_like(x), -guarded.xlogy(x, x)),
    "rel_entr": _relative_entropy,
    "kl_div": lambda x, y: _relative_entropy(x, y) - x + y,
    "huber": lambda d, r: where_v2(
        d < 0, math.inf + zeros_like(r), where_v2(abs(r) <= d, r * r / 2, d * (abs(r) - d / 2))
    ),
    "boxcox": lambda x, power: _boxcox(transcendental.log(x), power),
    "boxcox1p": lambda x, power: _boxcox(transcendental.log1p(x), power),
}


def _in_floats(form: Callable[..., Tensor]) -> Callable[..., Any]:
    return lambda *given: result(
        form(*tensors(*given, dtype=inexact(np.result_type(*map(dtype_of, given))))), *given
    )


for _name, _form in _BY_NAME.items():
    if isinstance(_function := getattr(special, _name), np.ufunc):
        elementwise_rule(_function, _form)
    else:
        implements(_function)(_in_floats(_form))

implements(special.polygamma)(lambda n, x: fresh(polygamma(*tensors(n, x, dtype=float))))
implements(special.zeta)(lambda x, q=None: _in_floats(zeta)(x, 1 if q is None else q))
implements(getattr(special, "softplus", None))(_in_floats(softplus))


@implements(special.multigammaln)
def _multigammaln(a: Any, d: Any) -> Any:
    unsupported(a=np.any(array(a) <= (d - 1) / 2))
    terms = (special.gammaln(array(a) - k / 2) for k in range(plain(d)))
    return sum(terms, d * (d - 1) / 4 * math.log(math.pi))


@implements(special.logsumexp)
def logsumexp(
    a: Any, axis: Any = None, b: Any = None, keepdims: bool = False, return_sign: bool = False
) -> Any:
    x = array(a).astype(inexact(dtype_of(a)))
    if b is None and not return_sign:
        return result(reduce_logsumexp(x.tensor, axes_of(axis, x.ndim), keepdims), x)
    x, weights = np.broadcast_arrays(x, array(1 if b is None else b))
    peak = np.where(weights == 0, -np.inf, x).max(axis, keepdims=True)
    peak = result(stop_gradient(tensor(np.where(np.isfinite(peak), peak, 0))))
    total = np.sum(weights * np.exp(x - peak), axis, keepdims=keepdims)
    peak = array(peak).reshape(total.shape)[()]
    return (np.log(abs(total)) + peak, np.sign(total)) if return_sign else np.log(total) + peak


@implements(special.log_softmax)
def _log_softmax(x: Any, axis: Any = None) -> Any:
    shifted = array(x) - result(stop_gradient(tensor(np.max(array(x), axis, keepdims=True))))
    return shifted - logsumexp(shifted, axis, keepdims=True)


implements(special.softmax)(lambda x, axis=None: np.exp(_log_softmax(x, axis)))
