"""Compares `scale * f(x, y, ...)` and two orders of its derivatives with their exact values.

The scale stands for the rest of a loss: it is the cotangent that the rule gets. Each element is
held to its own size, not to that of the largest. A point counts wherever the value, and each
derivative of a lower order, is a number that the dtype can hold.
"""

import functools
import itertools
from collections.abc import Callable
from dataclasses import dataclass

import mpmath
import numpy as np
import sympy

import autodiff as tf

SYMBOLS = sympy.symbols("x:4", real=True)
SCALES = {
    np.float16: [1, 2.0**-9, 2.0**10],
    np.float32: [1, 2.0**-50, 2.0**50],
    np.float64: [1, 2.0**-400, 2.0**400],
}


@dataclass(frozen=True, eq=False)
class Case:
    name: str
    build: Callable
    """From one vector for each argument, with an element for each point, to such a vector."""
    formula: sympy.Expr
    points: Callable
    """From `np.finfo` of the dtype to a list of tuples of arguments."""
    fades: bool = False
    """In float32 and float64, a slope that underflows is lost whatever the scale."""
    depth: float = 5
    """How many bits the exact formulas may lose to cancellation, in largest exponents."""
    exponent: Callable = lambda *point: 0
    """The size of the logarithms that the result is made from in float64, which rounds them."""
    mixes: bool = False
    """Terms of both signs meet in a factorisation. An error counts against the size of one."""

    def __str__(self):
        return self.name

    @property
    def symbols(self):
        return SYMBOLS[: len(self.points(np.finfo(np.float32))[0])]

    @property
    def orders(self):
        """For the value and each derivative, the arguments that it is taken by."""
        count = len(self.symbols)
        return [o for k in range(3) for o in itertools.product(range(count), repeat=k)]


@functools.cache
def _exact_function(case):
    found = {(): case.formula}
    for order in sorted(set(map(tuple, map(sorted, case.orders[1:]))), key=len):
        slope = found[order[:-1]].diff(case.symbols[order[-1]])
        found[order] = slope.replace(sympy.DiracDelta, lambda *_: sympy.S.Zero)
    formulas = [found[tuple(sorted(order))] for order in case.orders]
    return sympy.lambdify(case.symbols, formulas, "mpmath", cse=True)


def _exactly(case, point, limits):
    """None outside the domain, or where the op's own value is out of range."""
    with mpmath.workprec(int(case.depth * limits.maxexp) + 200):
        try:
            exact = [mpmath.mpmathify(x) for x in _exact_function(case)(*map(mpmath.mpf, point))]
        except (ZeroDivisionError, ValueError, OverflowError):
            return None
    is_real = isinstance(exact[0], mpmath.mpf)
    if not is_real or abs(exact[0]) > float(limits.max):
        return None
    return [x if isinstance(x, mpmath.mpf) else mpmath.nan for x in exact]


@functools.cache
def expected(case, dtype):
    """The arguments and the scale as rows, and for each column the exact results."""
    limits, columns, results = np.finfo(dtype), [], []
    points = [point for point in case.points(limits) if max(map(abs, point)) < float(limits.max)]
    for point in dict.fromkeys(map(tuple, np.array(points, dtype).tolist())):
        exact = _exactly(case, point, limits)
        for scale in SCALES[dtype] if exact else []:
            if abs(exact[0] * scale) < float(limits.max):
                columns.append([*point, scale])
                results.append([x * scale for x in exact])
    assert len(columns) > 5, case.name
    return np.array(columns, dtype).T, results


def built(case, dtype):
    """A placeholder for the rows of `expected`, and a tensor for each of the case's orders."""
    rows = tf.placeholder(dtype, expected(case, dtype)[0].shape)
    *xs, scale = tf.unstack(rows)
    found = {(): scale * case.build(*xs)}
    for order in case.orders[: 1 + len(xs)]:
        slopes = tf.gradients(found[order], xs, unconnected_gradients="zero")
        found |= {(*order, k): slope for k, slope in enumerate(slopes)}
    return rows, [found[order] for order in case.orders]


def _is_due(order, exact, largest):
    """Whether what the derivative is taken of fits, and in a reduction all that comes with it."""
    beside = [x for other, x in exact.items() if other and other[:-1] == order[:-1]]
    needed = [exact[order[:-1]], *(beside if len(beside) > 2 else [])]
    return not mpmath.isnan(exact[order]) and (not order or all(abs(x) < largest for x in needed))


def _allowance(case, order, exact, point, scale, limits):
    want, is_half = abs(exact[order]), limits.bits == 16
    # Rounding an exponent costs its power as many units as it is large. Float16 works in float32.
    units = 4 if is_half else 16 + abs(mpmath.log(want / scale or 1))
    if limits.bits == 64:
        units += case.exponent(*point)
    if case.mixes:
        want = max(want, abs(exact[()] / mpmath.fprod(point[k] for k in order)))
    has_faded = case.fades or abs(exact[()]) < scale * float(limits.tiny)
    floor = 4 * float(limits.smallest_subnormal if is_half else limits.tiny)
    is_scaled = not order or (has_faded and not is_half)
    return units * float(limits.eps) * want + floor * (max(scale, 1) if is_scaled else 1)


def faults(case, dtype, results):
    """A line for each result that is off. Near the largest number, a small factor may come last."""
    limits, (rows, wanted), lines = np.finfo(dtype), expected(case, dtype), []
    columns = zip(rows.T.tolist(), wanted, np.transpose(results).tolist(), strict=True)
    largest = float(limits.max)
    for (*point, scale), wants, gots in columns:
        exact = dict(zip(case.orders, wants, strict=True))
        for order, want, got in zip(case.orders, wants, gots, strict=True):
            overflows = abs(want) > largest / 4 and not np.isfinite(got)
            if overflows or not _is_due(order, exact, largest / 4):
                continue
            allowance = _allowance(case, order, exact, point, scale, limits)
            if allowance < largest and not abs(got - want) <= allowance:
                lines.append(
                    f"{scale:.3g} * {case.name}({', '.join(f'{x:.6g}' for x in point)}) "
                    f"by {order}: {got:.9g}, not {mpmath.nstr(want, 9)}"
                )
    return lines
