"""What the sweep covers: each elementwise op with a formula, and the ops over several numbers."""

import inspect
import itertools
import math

import mpmath
import sympy

import autodiff as tf
from autodiff.base.specs import Spec
from autodiff.gradients.registry import RULES
from autodiff.graph.op_types import DEFINITIONS
from tests.extremes.sweeping import SYMBOLS, Case

X, Y, Z, W = SYMBOLS


def size(limits, fraction):
    """A number whose exponent is this fraction of the largest, and whose digits are not round."""
    return 1.2345 * float(limits.max) ** fraction


def saturating(limits):
    """Arguments at which exp(-x) is below 1, below rounding, and nearly out of range."""
    return [3.3, -1.2 * math.log(limits.eps), -0.97 * math.log(limits.tiny)]


def signed(numbers):
    return [sign * x for x in numbers for sign in (1, -1)]


def singles(limits):
    sizes = [size(limits, k) for k in signed([0.1, 0.3, 0.45, 0.55, 0.85])]
    near_one = [1 - 4 * float(limits.eps), 1 + 4 * float(limits.eps)]
    edges = [float(limits.tiny) * 3, float(limits.tiny) / 32, float(limits.max) * 0.9]
    steep = [x * k for x in saturating(limits) for k in (0.5, 1)]
    return [(x,) for x in signed([*sizes, *near_one, *edges, *steep, saturating(limits)[2] ** 0.5])]


def pairs(limits):
    sizes = [size(limits, k) for k in [0, *signed([0.3, 0.6, 0.85])]]
    return [(x, 0.7 * y) for x, y in itertools.product([*sizes, -sizes[1], -sizes[2]], repeat=2)]


def positive_singles(limits):
    return [(x,) for (x,) in singles(limits) if x > limits.tiny]


def positive_pairs(limits):
    sizes = [size(limits, k) for k in (-0.2, -0.05, 0.1, 0.2)]
    return [(x, 0.7 * y) for x, y in itertools.product([2.5, *sizes], repeat=2)]


def powers(limits):
    """Bases and exponents, up to powers that only just fit."""
    top = math.log(limits.max)
    bases = [size(limits, k) for k in signed([0.1, 0.3, 0.45, 0.85])]
    points = list(itertools.product(bases, [-2, -1, -0.5, size(limits, -0.3), 0.5, 1, 2, 3.3]))
    points += [(x, k * top / math.log(x)) for x in (0.2, 1.5, 6, 900) for k in (-0.8, 0.97, 0.998)]
    return [*points, *((-x, y) for x, y in points if y in (-2, -1, 2))]


def factors_of_a_divisor(limits):
    return [(x * k, x) for (x,) in singles(limits)[:20] for k in (0.3, -7.7)]


def logits_and_labels(limits):
    return [(x, label) for (x,) in singles(limits) for label in (0, 0.3, 1)]


SWEPT_ELSEWHERE = {"Hypot", "OneMinusSquare", "SechSquared", "Lgamma", "Digamma", "Polygamma"}
"""Only rules build the first three, and the gamma family has cases of its own."""
WITH_OWN_SWEEP = ("Bessel", "Dawsn", "Erfcx", "Erfinv", "Expint", "Igamma", "LogNdtr", "Ndtr")
WITH_OWN_SWEEP += ("LogPoisson", "Zeta")
"""How the names begin of the ops that `test_special_functions.py` holds to mpmath."""
POINTS = {
    "Pow": powers,
    "FloorMod": factors_of_a_divisor,
    "TruncateMod": factors_of_a_divisor,
    "LogisticLoss": logits_and_labels,
}
FADING = {"Tanh", "Sigmoid", "LogSigmoid", "Softplus", "Elu", "Selu", "LogisticLoss"}
FADING |= {"Exp", "Expm1", "Erf", "Erfc"}


def _arity(definition):
    """How many floats the op takes, or None if it takes anything else, or has no derivative."""
    form = getattr(definition, "sympy", None)
    if not (definition.elementwise and form and RULES.get(definition.name, True)):
        return None
    parameters = list(inspect.signature(form).parameters.values())[1:]
    if any(parameter.kind is parameter.VAR_POSITIONAL for parameter in parameters):
        return None
    count = sum(parameter.default is parameter.empty for parameter in parameters)
    try:
        result = definition.infer(*[Spec(tf.float64, ())] * count)
    except TypeError:
        return None
    return count if isinstance(result, Spec) and result.dtype is tf.float64 else None


def _flattened(formula):
    """With each staircase as a function whose slope is 0."""
    for function, exact in (sympy.floor, mpmath.floor), (sympy.sign, mpmath.sign):
        flat = {"fdiff": lambda *_: 0, "is_real": True, "_imp_": staticmethod(exact)}
        formula = formula.replace(function, type(f"flat_{function}", (sympy.Function,), flat))
    return formula


def _elementwise(definition, count):
    name = definition.name
    formula = _flattened(definition.sympy(sympy, *SYMBOLS[:count]))
    points = POINTS.get(name, singles if count == 1 else pairs)
    return Case(name, definition, formula, points, name in FADING, depth=0 if "Erf" in name else 5)


ELEMENTWISE = [
    _elementwise(definition, count)
    for definition in list(DEFINITIONS.values())
    if (count := _arity(definition)) in (1, 2) and definition.name not in SWEPT_ELSEWHERE
    if not definition.name.startswith(WITH_OWN_SWEEP)
]


def _fixed_power(power):
    return Case(f"x**{power}", lambda x: x**power, X ** sympy.S(str(power)), singles)


ELEMENTWISE += [_fixed_power(power) for power in (-7, -2, -1.5, -1, -0.5, 0.5, 2, 3, 5.5)]


def of_rows(name, function, formula, points, **traits):
    return Case(name, lambda *xs: function(tf.stack(xs, -1)), formula, points, **traits)


def logits(limits):
    gaps = [1.75, *saturating(limits)]
    offsets = [0, 1 / float(limits.eps) / 256]
    rows = [(gap, 0, -1) for gap in signed(gaps)] + [(0, gap, gap - 2) for gap in gaps[1:]]
    rows = [tuple(offset + x for x in row) for offset in offsets for row in rows]
    return [*rows, (size(limits, 0.85), 0, -size(limits, 0.85)), (size(limits, -0.85), 0, 0.4)]


def vectors(limits):
    """All tiny, all huge, and with one element far above the others."""
    ratios = [0.6, size(limits, -0.1), size(limits, -0.2), size(limits, -0.3)]
    lengths = [size(limits, k) for k in (-0.55, -0.3, 0, 0.3, 0.6, 0.9)]
    return [(x, -x * ratio, 0.3 * x * ratio) for x in lengths for ratio in ratios]


def clusters(limits):
    """Numbers of each size, far apart or differing only in their last digits."""
    means = [2.0 ** (round(limits.maxexp * k) - 1) for k in (-0.6, -0.2, 0, 0.4, 0.6, 1)]
    steps = [float(limits.eps), 0.1]
    return [tuple(x * (1 + k * step) for k in (0, 2, 5)) for x in means for step in steps]


def factors(limits):
    """Their partial products overflow, except in float64, where nothing wider is at hand."""
    reach = 0.2 if limits.bits == 64 else 0.6
    large, small = size(limits, reach), size(limits, -0.7 * reach)
    rows = {(small, small, large, large), (0, 3, large, small), (large, 1 / large, large, 0.1)}
    return sorted({order for row in rows for order in itertools.permutations(row)})


def matrices(limits):
    """Rows and columns of very different sizes."""
    reach = 0.1 if limits.bits == 64 else 0.4
    sizes = [size(limits, k) for k in (-reach, 0, reach)]
    rows = [(2 * a * c, a / c, -b * c, 3 * b / c) for a, b, c in itertools.product(sizes, repeat=3)]
    return [row for row in rows if all(limits.tiny < abs(x) < limits.max / 2 for x in row)]


def _logarithms(*point):
    return sum(abs(math.log(abs(x))) for x in point)


def _bordered(rows):
    a, b, c, d = tf.unstack(rows, axis=-1)
    zero, one = tf.zeros_like(a), tf.ones_like(a)
    return tf.reshape(tf.stack([a, zero, b, zero, 2 * one, zero, c, zero, d], -1), [-1, 3, 3])


def _norm(power):
    return sum(abs(x) ** power for x in (X, Y, Z)) ** (1 / sympy.S(power))


def _labelled(function, labels):
    def build(rows):
        return function(labels=[labels] * rows.shape.as_list()[0], logits=rows)

    return build


TOTAL = sympy.log(sympy.exp(X) + sympy.exp(Y) + sympy.exp(Z))
DENSE = tf.nn.softmax_cross_entropy_with_logits_v2
SPARSE = tf.nn.sparse_softmax_cross_entropy_with_logits
EXPONENTIAL = [
    of_rows(name, function, formula, logits, fades=True)
    for name, function, formula in [
        ("logsumexp", lambda x: tf.reduce_logsumexp(x, -1), TOTAL),
        ("softmax", lambda x: tf.nn.softmax(x)[:, 0], sympy.exp(X - TOTAL)),
        ("log_softmax", lambda x: tf.nn.log_softmax(x)[:, 0], X - TOTAL),
        ("cross_entropy", _labelled(DENSE, [1, 0, 0]), TOTAL - X),
        ("soft_cross_entropy", _labelled(DENSE, [0.75, 0, 0.25]), TOTAL - 3 * X / 4 - Z / 4),
        ("sparse_cross_entropy", _labelled(SPARSE, 0), TOTAL - X),
    ]
]
EXPONENTIAL += [
    Case(
        "weighted_cross_entropy",
        lambda x, labels: tf.nn.weighted_cross_entropy_with_logits(labels, x, 3),
        3 * Y * sympy.log(1 + sympy.exp(-X)) + (1 - Y) * sympy.log(1 + sympy.exp(X)),
        logits_and_labels,
        fades=True,
    )
]

VARIANCE = ((X - Y) ** 2 + (Y - Z) ** 2 + (Z - X) ** 2) / 9
LENGTH = sympy.sqrt(X**2 + Y**2 + Z**2)
LIMIT = sympy.Rational(1, 4)
NORMS = [
    of_rows("norm", lambda x: tf.norm(x, axis=-1), LENGTH, vectors),
    of_rows("norm_1.5", lambda x: tf.norm(x, 1.5, -1), _norm(sympy.Rational(3, 2)), vectors),
    of_rows("norm_3", lambda x: tf.norm(x, 3, -1), _norm(3), vectors),
    of_rows("norm_4", lambda x: tf.norm(x, 4, -1), _norm(4), vectors),
    of_rows("l2_normalize", lambda x: tf.nn.l2_normalize(x, -1, 0)[:, 0], X / LENGTH, vectors),
    of_rows(
        "clip_by_norm",
        lambda x: tf.clip_by_norm(x, 0.25, [-1])[:, 0],
        sympy.Piecewise((X, LENGTH < LIMIT), (X * LIMIT / LENGTH, True)),
        vectors,
    ),
    *(
        of_rows(name, function, formula, clusters)
        for name, function, formula in [
            ("std", lambda x: tf.math.reduce_std(x, -1), sympy.sqrt(VARIANCE)),
            ("variance", lambda x: tf.math.reduce_variance(x, -1), VARIANCE),
            ("moments", lambda x: tf.nn.moments(x, [-1])[1], VARIANCE),
        ]
    ),
]

DETERMINANT = 2 * (X * W - Y * Z)
PRODUCTS = [
    of_rows("prod", lambda x: tf.reduce_prod(x, -1), X * Y * Z * W, factors),
    of_rows("cumprod", lambda x: tf.cumprod(x, -1)[:, -1], X * Y * Z * W, factors),
    of_rows(
        "segment_prod",
        lambda x: tf.segment_prod(tf.transpose(x), [0, 0, 0, 0])[0],
        X * Y * Z * W,
        factors,
    ),
    of_rows(
        "det",
        lambda x: tf.linalg.det(_bordered(x)),
        DETERMINANT,
        matrices,
        mixes=True,
        exponent=_logarithms,
    ),
    of_rows(
        "logdet",
        lambda x: tf.linalg.logdet(_bordered(x)),
        sympy.log(DETERMINANT),
        matrices,
        mixes=True,
        exponent=_logarithms,
    ),
]


def symmetric_matrices(limits):
    sizes = [size(limits, k) for k in (-0.7, -0.4, -0.2, 0, 0.2, 0.4, 0.7, 0.95)]
    return [(0.9 * x, -0.2 * x, 0.5 * x) for x in sizes]


def _of_symmetric(name, function, formula):
    def build(a, b, c):
        return function(tf.reshape(tf.stack([a, b, b, c], -1), [-1, 2, 2]))

    return Case(name, build, formula, symmetric_matrices, mixes=True, exponent=_logarithms)


def _solved(matrices):
    return tf.linalg.solve(matrices, tf.ones_like(matrices[..., :1]))[:, 0, 0]


LARGER_ROOT = (X + Z) / 2 + sympy.sqrt((X - Z) ** 2 / 4 + Y**2)
MATRICES = [
    _of_symmetric("inverse", lambda a: tf.linalg.inv(a)[:, 0, 0], Z / (X * Z - Y**2)),
    _of_symmetric("solve", _solved, (Z - Y) / (X * Z - Y**2)),
    _of_symmetric("cholesky", lambda a: tf.linalg.cholesky(a)[:, 1, 1], sympy.sqrt(Z - Y**2 / X)),
    _of_symmetric("eigenvalue", lambda a: tf.linalg.eigvalsh(a)[:, 1], LARGER_ROOT),
    _of_symmetric(
        "singular_value", lambda a: tf.linalg.svd(a, compute_uv=False)[:, 0], LARGER_ROOT
    ),
    _of_symmetric("qr", lambda a: abs(tf.linalg.qr(a)[1][:, 0, 0]), sympy.sqrt(X**2 + Y**2)),
]


LOG_BETA = sympy.loggamma(X) + sympy.loggamma(Y) - sympy.loggamma(X + Y)
GAMMA_FAMILY = [
    Case("lgamma", tf.lgamma, sympy.loggamma(X), positive_singles, depth=0),
    Case("digamma", tf.digamma, sympy.polygamma(0, X), singles, fades=True, depth=0),
    Case(
        "polygamma",
        lambda x: tf.polygamma(2, x),
        sympy.polygamma(2, X),
        positive_singles,
        fades=True,
        depth=0,
    ),
    of_rows(
        "lbeta", tf.lbeta, LOG_BETA, positive_pairs, fades=True, depth=0.5, exponent=_logarithms
    ),
]


def _from_sympy(name, expression, points, exact=None, **traits):
    def build(*xs):
        return tf.from_sympy(expression, dict(zip(SYMBOLS, xs, strict=False)))

    return Case(f"sympy_{name}", build, exact or expression, points, fades=True, **traits)


def counts(limits):
    """Gamma functions of these overflow, except for the first."""
    large = size(limits, 0.2 if limits.bits < 64 else 0.04)
    return [(7.5, 2), (21, 20), (60, 25), (300, 2), (300, 297), (500, 240), (large, 1.5)]


def near_zero(limits):
    return [(x,) for x in signed([size(limits, -0.85), size(limits, -0.3), 0.07, 0.99, 1.01])]


def _binomial(n, k):
    return sympy.gamma(n + 1) / sympy.gamma(k + 1) / sympy.gamma(n - k + 1)


def _log_factorial(n, k):
    """That of n, unless it has paired with that of n - k."""
    return 4 * math.log(n) * (n if k > 2 else k)


def _of_gammas(name, expression, exact=None):
    return _from_sympy(name, expression, counts, exact, depth=0, exponent=_log_factorial)


LOGISTIC = 1 / (1 + sympy.exp(-X))
FROM_SYMPY = [
    _of_gammas("beta", sympy.beta(X, Y), sympy.exp(LOG_BETA)),
    _of_gammas("log_beta", sympy.log(sympy.beta(X, Y)), LOG_BETA),
    _of_gammas("binomial", sympy.binomial(X, Y), _binomial(X, Y)),
    _of_gammas("coin", sympy.binomial(X, Y) / 2**X, _binomial(X, Y) / 2**X),
    _of_gammas(
        "poisson",
        Y**X * sympy.exp(-Y) / sympy.factorial(X),
        Y**X * sympy.exp(-Y) / sympy.gamma(X + 1),
    ),
    _of_gammas("ratio", Y * sympy.gamma((X + 1) / 2) / sympy.gamma(X / 2)),
    _of_gammas("rising", sympy.rf(X, Y), sympy.gamma(X + Y) / sympy.gamma(X)),
    _of_gammas("falling", sympy.ff(X, Y), sympy.gamma(X + 1) / sympy.gamma(X - Y + 1)),
    _of_gammas("log_factorial", Y * sympy.log(sympy.factorial(X)), Y * sympy.loggamma(X + 1)),
    _from_sympy("sinc", sympy.sinc(X), near_zero, sympy.sin(X) / X),
    *(
        _from_sympy(name, expression, singles)
        for name, expression in [
            ("sech", sympy.sech(X)),
            ("csch", sympy.csch(X)),
            ("coth", sympy.coth(X)),
            ("acot", sympy.acot(X)),
            ("log1p", sympy.log(1 + X)),
            ("expm1", sympy.exp(X) - 1),
            ("softplus", sympy.log(1 + sympy.exp(X))),
            ("logistic", LOGISTIC),
            ("logistic_of_exp", sympy.exp(X) / (1 + sympy.exp(X))),
        ]
    ),
]

FAMILIES = {
    "from_sympy": FROM_SYMPY,
    "matrices": MATRICES,
    "gamma": GAMMA_FAMILY,
    "elementwise": ELEMENTWISE,
    "exponential": EXPONENTIAL,
    "norms": NORMS,
    "products": PRODUCTS,
}
