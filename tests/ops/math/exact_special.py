"""The special functions in mpmath, with points over their whole range, and their derivatives."""

import functools
import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from mpmath import mp

import autodiff as tf

STEP_BITS = 64


class Unary(NamedTuple):
    function: Callable
    exact: Callable
    points: list
    hard: list
    """The few points of the quick test."""
    reach: Callable = lambda x: 1
    """How far from x the function stays smooth."""
    has_pole: bool = False
    """Its derivatives grow as the reach shrinks, so a short step loses nothing."""
    oscillates: bool = False
    """Near a root an error counts against the next derivative, as the rounding of x would."""


def powers_of_ten(*exponents):
    return [1.2345 * 10.0**k for k in exponents]


def signed(points):
    return [sign * x for x in points for sign in (1, -1)]


def erfcx(x):
    return mp.hyperu(0.5, 0.5, x * x) / mp.sqrt(mp.pi) if x > 100 else mp.exp(x * x) * mp.erfc(x)


def log_ndtr(x):
    if x > 0:
        return mp.log1p(-mp.ncdf(-x))
    return mp.log(erfcx(-x / mp.sqrt(2)) / 2) - x * x / 2


def ndtri(p):
    if p > 0.5:
        return -ndtri(1 - p)
    z = -mp.sqrt(-2 * mp.log(2 * p))
    for _ in range(14):  # Newton's method, on the logarithm.
        z -= (log_ndtr(z) - mp.log(p)) * mp.ncdf(z) / mp.npdf(z)
    return z


def _bessel(kind, index, points, hard, scale=None, **traits):
    def exact(x):
        return getattr(mp, f"bessel{kind}")(index, x) * (mp.exp(scale(x)) if scale else 1)

    name = f"bessel_{kind}{index}{'e' if scale else ''}"
    return name, Unary(getattr(tf.math.special, name), exact, points, hard, **traits)


SMALL = powers_of_ten(-60, -20, -8, -3, -1)
MIDDLE = [0.3, 0.8, 1.24, 1.26, 1.75, 1.79, 1.99, 2.01, 3.3, 5.1, 7.9, 8.1, 13.0, 21.0]
LARGE = [29.9, 30.1, 77.0, 690.0]
HUGE = powers_of_ten(4, 8, 16, 60)
TO_HUGE = SMALL + MIDDLE + LARGE + HUGE
NEAR_ONE = [1 - 2.0**-k for k in (3, 10, 30, 53)]
POLE = {"reach": abs, "has_pole": True}

UNARY = dict(
    [
        *(_bessel("i", n, [0, *signed(SMALL + MIDDLE + LARGE)], [0, 1e-9]) for n in (0, 1)),
        *(
            _bessel("j", n, [0, *signed(TO_HUGE[:-2])], [0, 1e-9, 77], oscillates=True)
            for n in (0, 1)
        ),
        *(_bessel("y", n, TO_HUGE[:-2], [1e-9, 77], **POLE, oscillates=True) for n in (0, 1)),
        *(_bessel("k", n, SMALL + MIDDLE + LARGE, [1e-9, 690], **POLE) for n in (0, 1)),
        *(
            _bessel("i", n, signed(TO_HUGE), [1e-9, -29.9, 1e8], lambda x: -abs(x), reach=abs)
            for n in (0, 1)
        ),
        *(_bessel("k", n, TO_HUGE, [1e-9, 1e8], lambda x: x, **POLE) for n in (0, 1)),
    ],
    erfcx=Unary(tf.math.erfcx, erfcx, [0, *TO_HUGE, *(-x for x in SMALL + MIDDLE)], [-5, 6, 1e8]),
    ndtr=Unary(tf.math.ndtr, mp.ncdf, [0, *signed([*SMALL, *MIDDLE, 37])], [-30, 0]),
    log_ndtr=Unary(
        tf.math.log_ndtr,
        log_ndtr,
        [0, 37, *SMALL, *MIDDLE, *(-x for x in TO_HUGE)],
        [-1e4, -40, 0, 12],
    ),
    ndtri=Unary(
        tf.math.ndtri,
        ndtri,
        [*powers_of_ten(-300, -90), *SMALL, 0.3, 0.49, 0.5, 0.7, *NEAR_ONE],
        [1e-90, 1 - 2.0**-53],
        lambda p: min(p, 1 - p),
        has_pole=True,
    ),
    erfinv=Unary(
        tf.math.erfinv,
        mp.erfinv,
        [0, *signed([*SMALL, 0.3, 0.7, *NEAR_ONE])],
        [1e-9, 2.0**-53 - 1],
        lambda x: 1 - abs(x),
    ),
    dawsn=Unary(
        tf.math.special.dawsn,
        lambda x: x * mp.hyp1f1(1, 1.5, -x * x),
        [0, *signed(TO_HUGE)],
        [0, -7.9, 8.1, 1e8],
    ),
    expint=Unary(
        tf.math.special.expint, mp.ei, [*signed(SMALL + MIDDLE + LARGE), 709], [-690, 1e-9], **POLE
    ),
)


@functools.cache
def unary_derivatives(name, x, most):
    """Of the orders from 0 to `most`, by central differences that keep all that cancels."""
    case = UNARY[name]
    step_bits = STEP_BITS - min(0, math.floor(math.log2(case.reach(x))))
    lost = STEP_BITS if case.has_pole and abs(x) < 1 else step_bits + abs(math.log2(abs(x) or 1))
    with mp.workprec(
        int(100 + (most + 1 + (name == "log_ndtr")) * lost + (1000 if name == "ndtr" else 0))
    ):
        step, exact = mp.ldexp(1, -step_bits), functools.cache(case.exact)
        return [float(_difference(exact, [x], [step], [0] * n)) for n in range(most + 1)]


def _difference(function, point, steps, by):
    terms = []
    for signs in itertools.product((1, -1), repeat=len(by)):
        moves = [
            sum(s for s, k in zip(signs, by, strict=True) if k == n) for n in range(len(point))
        ]
        moved = (mp.mpf(x) + m * h for x, m, h in zip(point, moves, steps, strict=True))
        terms.append((math.prod(signs), function(*moved)))
    with mp.extraprec(1100):
        return mp.fdot(terms) / mp.fprod(2 * steps[k] for k in by)


def _series(above, growth, below):
    """The sum whose term k + 1 is term k times (above + growth * k) / (below + k).

    It runs in integers, since a large shape takes tens of thousands of terms.
    """
    above, growth, below, one = (int(mp.ldexp(x, mp.prec)) for x in (above, growth, below, 1))
    total = term = one
    while term:
        term = term * above // below
        total, above, below = total + term, above + growth, below + one
    return mp.ldexp(total, -mp.prec)


def _bits_beside_one(log_term, is_past_the_mean):
    """Past the mean a series is 1 less about its first term, whose digits must survive."""
    return mp.extraprec(min(64 * int(-log_term / 44), 1088) if is_past_the_mean else 0)


def igamma(a, x):
    def log_term():
        return a * mp.log(x) - x - mp.loggamma(a + 1)

    with _bits_beside_one(log_term(), x > a):
        return mp.exp(log_term()) * _series(x, 0, a + 1)


def betainc(a, b, x):
    """Above 1/2 it is the function less 1, which has the same derivatives."""
    if x > 0.5:
        return mp.fneg(betainc(b, a, 1 - x), exact=True)

    def log_term():
        return a * mp.log(x) + b * mp.log(1 - x) - mp.log(a * mp.beta(a, b))

    with _bits_beside_one(log_term(), x * (a + b) > a):
        return mp.exp(log_term()) * _series(x * (a + b), x, a + 1)


def zeta(s, q):
    """mpmath's own has only an absolute accuracy, so a small result needs more bits."""
    with mp.extraprec(int(max(0, s * mp.log(q, 2)))):
        return mp.zeta(s, q)


def orders(arity, most):
    """Each derivative, as the arguments that it is taken by."""
    ranges = (itertools.combinations_with_replacement(range(arity), n) for n in range(1, most + 1))
    return list(itertools.chain(*ranges))


@functools.cache
def partial_derivatives(exact, point, wanted):
    reaches = [min(x, abs(1 - x) or 1, 1) for x in point]
    with mp.workprec(300 - 3 * int(math.log2(reaches[-1]))):
        steps, exact = [mp.ldexp(x, -40) for x in reaches], functools.cache(exact)
        return np.array([float(_difference(exact, point, steps, by)) for by in wanted])


def built_derivatives(function, arguments, wanted):
    found = {(): function(*arguments)}
    for by in sorted({one[:n] for one in wanted for n in range(1, len(one) + 1)}):
        (found[by],) = tf.gradients(found[by[:-1]], arguments[by[-1]])
    return [found[by] for by in wanted]
