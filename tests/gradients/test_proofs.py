"""SymPy proves each elementwise rule against the op's own SymPy form.

The gradient graph is read as an expression. That and the form may each be made of pieces, so probe
points pick out the regions in which no comparison changes its answer, and in each region the rule
must simplify to the derivative of the form. The boundaries are left to `test_awkward_points.py`.
A rule is made of ops that are proved here too, so every order follows.
"""

import functools
import inspect
import itertools

import numpy as np
import pytest
import sympy

import autodiff as tf
from autodiff.gradients.registry import RULES, Rule
from autodiff.graph.composites import Composite
from autodiff.graph.op_types import DEFINITIONS
from autodiff.ops.math.guarded import MASKED_PRODUCT
from tests import sample_graphs
from tests.samples import families

WITH_FORMS = [d for d in DEFINITIONS.values() if d.elementwise and getattr(d, "sympy", None)]
NOT_HOLOMORPHIC = ["Angle", "Complex", "ComplexAbs", "ComplexSign", "Conj", "Imag", "Real"]
NOT_HOLOMORPHIC += ["PolarPower"]
DIFFERENTIABLE = [
    d for d in WITH_FORMS if RULES.get(d.name, True) is not None and d.name not in NOT_HOLOMORPHIC
]
COUNTS = {"Polygamma": 0, "PolygammaRise": 0, "PolygammaTerm": 1, "LogPowerTerm": 4}
"""The inputs that hold whole numbers in floats. Only these may go without a gradient."""
ATTRIBUTES = {"Cast": {"DstT": tf.float64}, "Xdivy": {"power": 3}}
ATTRIBUTES["PolarPower"] = {"power": 3.0, "turns": 1}
ATTRIBUTES |= {d.name: {"order": 2} for d in WITH_FORMS if d.name.endswith("Derivative")}
"""For the ops that need some, and that no row builds from floats to floats."""
BEYOND_SYMPY = ("Igamma", "Betainc", "Zeta")
"""How the names begin of the ops with derivatives that SymPy has no closed form of.

`test_special_functions.py` holds their rules to mpmath, and `test_formulas_of_samples.py` has their
forms.
"""
PROVABLE = [d for d in DIFFERENTIABLE if not d.name.startswith(BEYOND_SYMPY)]
PROBES = ["-731/100", "-17/10", "-2/5", "3/10", "4/5", "19/10", "713/100"]
FRACTIONS = ["1/50", "3/10", "4/5"]
ON_FRACTIONS = ("Erfinv", "Ndtri", "LogBinomial")
"""How the names begin of the ops whose forms SymPy cannot evaluate outside their domains."""
OF_REAL_NUMBERS = {"IsNan": sympy.false, "IsInf": sympy.false, "IsFinite": sympy.true}


@functools.cache
def uses():
    """For each op that gives floats in the table of samples, its input dtypes and attributes."""
    with tf.Graph().as_default() as graph:
        for sample in itertools.chain(*families().values()):
            sample.build(tf, *sample_graphs.placeholders(tf, sample.arrays, "known"))
    return {
        op.definition: ([x.dtype for x in op.inputs], op.attributes)
        for op in graph.get_operations()
        if op.definition in DIFFERENTIABLE and op.outputs[0].dtype is tf.float64
        if any(x.dtype is tf.float64 for x in op.inputs)
    }


def built(definition):
    """The op on scalars, and a symbol for each of them."""
    if definition is MASKED_PRODUCT:  # Its inputs are not independent.
        a, b = (tf.placeholder(tf.float64, []) for _ in range(2))
        symbols = dict(zip((a, b), sympy.symbols("x0 x1", real=True), strict=True))
        return definition(a * b, a, tf.not_equal(a, 0), b, tf.not_equal(b, 0)), symbols
    parameters = inspect.signature(definition.sympy).parameters.values()
    arity = sum(p.kind is p.POSITIONAL_OR_KEYWORD and p.default is p.empty for p in parameters) - 1
    dtypes, attributes = uses().get(
        definition, ([tf.float64] * arity, ATTRIBUTES.get(definition.name, {}))
    )
    inputs = [tf.placeholder(dtype, []) for dtype in dtypes]
    symbols = {
        x: sympy.Symbol(f"x{k}", real=x.dtype.is_floating or None) for k, x in enumerate(inputs)
    }
    return definition(*inputs, **attributes), symbols


def expression(tensor, symbols):
    if tensor in symbols:
        return symbols[tensor]
    if (value := tf.get_static_value(tensor)) is not None:
        return sympy.S(value.item())
    op, definition = tensor.op, tensor.op.definition
    if op.type in OF_REAL_NUMBERS:
        return OF_REAL_NUMBERS[op.type]
    if definition.sympy is None:
        assert isinstance(definition, Composite), f"{op.type} has no SymPy form"
        return expression(written_out(tensor), symbols)
    wanted = inspect.signature(definition.sympy).parameters
    attributes = {key: value for key, value in op.attributes.items() if key in wanted}
    return definition.sympy(sympy, *(expression(x, symbols) for x in op.inputs), **attributes)


def written_out(tensor):
    op = tensor.op
    return op.definition.expand_here(op.inputs, op.attributes)[tensor.value_index]


def exact(formula):
    return formula.xreplace({x: sympy.Rational(x) for x in formula.atoms(sympy.Float)})


def probes(definition, symbols):
    """Points at which no two inputs are tied. With many inputs, an even spread of them."""
    numbers = FRACTIONS if definition.name.startswith(ON_FRACTIONS) else PROBES
    choices = [
        [sympy.true, sympy.false]
        if x.dtype.is_bool
        else [sympy.S(n) for n in range(3)]
        if COUNTS.get(definition.name) == k
        else [sympy.Rational(probe) + sympy.Rational(k, 97) for probe in numbers]
        for k, x in enumerate(symbols)
    ]
    points = list(itertools.product(*choices))
    return [
        dict(zip(symbols.values(), p, strict=True))
        for p in points[:: 1 if len(points) < 100 else 11 if len(points) < 2000 else 89]
    ]


def near(formula, point):
    """The smooth piece that the formula equals around the point."""
    if not formula.args:
        return formula
    if isinstance(formula, sympy.Piecewise):
        return near(next(value for value, holds in formula.args if holds.xreplace(point)), point)
    if isinstance(formula, sympy.floor | sympy.ceiling | sympy.sign | sympy.Heaviside):
        return formula.xreplace(point)
    parts = [near(part, point) for part in formula.args]
    if isinstance(formula, sympy.Max | sympy.Min):
        choose = max if isinstance(formula, sympy.Max) else min
        return choose(parts, key=lambda part: part.xreplace(point).n())
    if isinstance(formula, sympy.Abs):
        return sympy.sign(parts[0].xreplace(point).n()) * parts[0]
    return formula.func(*parts)


def domain(form, points):
    """The points at which the form is a real number, with that number."""
    values = [(point, complex(form.xreplace(point).n(20))) for point in points]
    return [(point, value.real) for point, value in values if value.imag == 0]


def are_equal(a, b):
    """Identically equal, but for the rounding of a constant factor such as 2 / sqrt(pi)."""
    if a == b or sympy.simplify(a - b) == 0:
        return True
    difference = sympy.expand_log((a - b).rewrite(sympy.exp), force=True)
    if sympy.simplify(difference) == 0:
        return True
    ratio = sympy.simplify(a / b)
    return bool(ratio.is_number and ratio.is_finite and abs(ratio.n(30) - 1) < 1e-15)


def disproofs(definition):
    """The pairs of a rule and a derivative that differ in some region."""
    y, symbols = built(definition)
    form = exact(expression(y, symbols))
    grad, upstream = tf.placeholder(y.dtype, []), sympy.Symbol("grad", real=True)
    xs = [
        x for k, x in enumerate(symbols) if x.dtype.is_floating and COUNTS.get(definition.name) != k
    ]
    points = [
        point | {upstream: sympy.S(2)} for point, _ in domain(form, probes(definition, symbols))
    ]
    assert xs and points
    claims = set()
    for x, gradient in zip(xs, tf.gradients(y, xs, grad), strict=True):
        assert gradient is not None
        rule = exact(expression(gradient, symbols | {grad: upstream}))
        pieces = {(near(rule, point), near(form, point)) for point in points}
        claims |= {(ours, upstream * piece.diff(symbols[x])) for ours, piece in pieces}
    return [claim for claim in claims if not are_equal(*claim)]


def row(definition):
    is_slow = definition.name.startswith("Bessel") or definition.name.endswith("Derivative")
    return pytest.param(definition, id=definition.name, marks=[pytest.mark.full] * is_slow)


@pytest.mark.parametrize("definition", list(map(row, PROVABLE)))
def test_the_rule_is_the_derivative_of_the_form(definition):
    assert disproofs(definition) == []


@pytest.mark.parametrize("definition", list(map(row, PROVABLE)))
def test_the_form_is_what_the_op_computes(definition):
    y, symbols = built(definition)
    function = tf.compile(list(symbols), y, backend="numpy")
    for point, want in domain(expression(y, symbols), probes(definition, symbols)):
        arrays = [x.dtype.as_numpy_dtype(point[symbol]) for x, symbol in symbols.items()]
        np.testing.assert_allclose(function(*arrays), want, rtol=1e-12)


@pytest.mark.parametrize("name", NOT_HOLOMORPHIC)
def test_a_complex_rule_is_the_derivative_by_both_parts(name):
    a, b, u, v = sympy.symbols("a b u v", positive=True)
    parts = [tf.placeholder(tf.float64, []) for _ in range(2)]
    z = tf.placeholder(tf.complex128, [])
    xs = parts if name == "Complex" else [z]
    y = DEFINITIONS[name](*xs, **ATTRIBUTES.get(name, {}))
    grad = tf.placeholder(y.dtype, [])
    upstream = u + sympy.I * v if y.dtype.is_complex else u
    symbols = {parts[0]: a, parts[1]: b, z: a + sympy.I * b, grad: upstream}

    def in_parts(tensor):
        formula = exact(expression(tensor, symbols))
        return sympy.expand_complex(formula.replace(sympy.sign, lambda w: w / sympy.Abs(w)))

    loss = sympy.re(sympy.conjugate(upstream) * in_parts(y))
    slopes = [loss.diff(a), loss.diff(b)]
    wanted = slopes if name == "Complex" else [slopes[0] + sympy.I * slopes[1]]
    for gradient, want in zip(tf.gradients(y, xs, grad), wanted, strict=True):
        assert sympy.simplify(in_parts(gradient) - want) == 0


@pytest.mark.parametrize(
    ("name", "wrong"),
    [
        ("Sin", lambda op, grad: grad * tf.cos(op.inputs[0]) * (1 + 1e-12)),
        ("Exp", lambda op, grad: op.outputs[0]),
        ("Abs", lambda op, grad: grad),
        ("Maximum", lambda op, grad: (grad, 0 * grad)),
    ],
)
def test_a_wrong_rule_is_not_proved(monkeypatch, name, wrong):
    monkeypatch.setitem(RULES, name, Rule(wrong))
    assert disproofs(DEFINITIONS[name]) != []
