import builtins
import collections

import numpy as np
import pytest
import sympy
from sympy import Matrix, Piecewise

import autodiff as tf

X, Y = sympy.symbols("x y", real=True)

FUNCTIONS = [
    "sin",
    "cos",
    "tan",
    "sec",
    "csc",
    "cot",
    "sinh",
    "cosh",
    "tanh",
    "sech",
    "csch",
    "coth",
    "asin",
    "acos",
    "atan",
    "acot",
    "asinh",
    "atanh",
    "asech",
    "acsch",
    "exp",
    "log",
    "sqrt",
    "cbrt",
    "Abs",
    "sign",
    "floor",
    "ceiling",
    "frac",
    "erf",
    "erfc",
    "gamma",
    "loggamma",
    "digamma",
    "trigamma",
    "factorial",
    "sinc",
    "Heaviside",
]
EXPRESSIONS = [
    *(getattr(sympy, name)(X) for name in FUNCTIONS),
    *(function(Y) for function in (sympy.acosh, sympy.asec, sympy.acsc, sympy.acoth)),
    *(function(-X, Y) for function in (sympy.atan2, sympy.Mod, sympy.beta, sympy.Max, sympy.Min)),
    X**Y - 2**X + Y**-3 + 1 / sympy.sqrt(X) - X / (3 * Y**2 * (1 + X)) + sympy.pi * sympy.E,
    sympy.gamma(-Y) + sympy.polygamma(2, X) + sympy.sinc(X / 100) + sympy.Max(X, Y, 1),
    Piecewise((X, (X > Y) | sympy.Eq(X, 2)), (Y, (X <= Y) & sympy.Ne(X, 0)), (0, True)),
    Piecewise((1, sympy.Xor(X < 1, Y >= 1)), (2, sympy.Implies(X > 1, Y > 5)), (3, True)),
    sympy.Sum(X ** sympy.Symbol("k"), (sympy.Symbol("k"), 0, 3)) + sympy.Derivative(X**3, X),
]


@pytest.fixture
def x():
    return tf.placeholder(tf.float64, [], "x")


@pytest.mark.parametrize("expression", EXPRESSIONS, ids=str)
def test_an_expression_has_sympys_value(run, x, expression):
    tensor = tf.from_sympy(expression, {X: x, Y: 1.7})
    expected = float(expression.doit().subs({X: 0.3, Y: 1.7}).evalf())
    assert run(tensor, {x: 0.3}) == pytest.approx(expected, rel=1e-12)


def test_a_formula_and_its_derivative_come_back_as_they_went(x):
    expression = sympy.exp(-(X**2) / 2) * sympy.atan(3 * X) / sympy.sqrt(1 + X**2)
    tensor = tf.from_sympy(expression, {X: x})
    assert tf.to_sympy(tensor) == expression
    assert sympy.simplify(tf.to_sympy(tf.gradients(tensor, x)[0]) - expression.diff(X)) == 0


def test_the_formula_of_an_array_goes_back_in_with_the_whole_tensor(session):
    a = tf.placeholder(tf.float32, [2, 2], "a")
    y = tf.tanh(tf.linalg.inv(a) @ tf.transpose(a))
    again = tf.from_sympy(tf.to_sympy(y), {"a": a})
    assert (again.dtype, again.shape) == (tf.float32, [2, 2])
    np.testing.assert_allclose(*session.run([again, y], {a: [[1, 2], [3, 5]]}), rtol=1e-5)


def test_common_subexpressions_are_built_once(graph, x):
    expression = sympy.sin(X + 1)
    for _ in range(12):
        expression = sympy.cos(expression) * sympy.exp(expression)
    tf.from_sympy([Matrix([expression, 2 * expression]), expression], {X: x})
    counts = collections.Counter(op.type for op in graph.get_operations())
    assert (counts["Sin"], counts["Cos"], counts["Exp"]) == (1, 12, 12)


def test_entries_broadcast_after_the_axes_of_a_matrix(run):
    points = tf.placeholder(tf.float32, [None])
    tensor = tf.from_sympy(Matrix([[X, 1]]), {X: points})
    assert run(tensor, {points: [5, 6]}).tolist() == [[[5, 6], [1, 1]]]
    assert tf.from_sympy(sympy.Array([[[X]], [[2]]]), {X: 1}).shape == [2, 1, 1]


def test_matrix_symbols_and_indexed_bases_take_whole_tensors(run):
    a, v = sympy.MatrixSymbol("A", 2, 2), sympy.IndexedBase("v")
    tensors = {a: [[1, 2], [3, 4]], v: tf.constant([10, 20])}
    found = run(tf.from_sympy({"product": a * a.T, "element": v[1] / 8}, tensors))
    assert (found["product"].tolist(), found["element"]) == ([[5, 11], [11, 25]], 2.5)


def test_a_piecewise_is_nan_where_no_case_holds_and_masks_its_gradient(run, x):
    y = tf.from_sympy(Piecewise((sympy.sqrt(X), X > 0), (2 * X, X < -1)), {X: x})
    assert np.isnan(run(y, {x: -0.5}))
    assert run(tf.gradients(y, x), {x: -2}) == [2]


def test_a_symbol_matches_by_name_and_its_name_is_never_code(run, x, monkeypatch):
    odd = sympy.Symbol("1 / 0")
    with monkeypatch.context() as patch:
        patch.setattr(builtins, "eval", None)
        y = tf.from_sympy(odd * X, {odd: x, sympy.Symbol("x"): x})
    assert run(y, {x: 3}) == 9


@pytest.mark.parametrize(
    ("expression", "error", "message"),
    [
        ("x + 1", TypeError, "not the text"),
        (X + Y, ValueError, "symbol y"),
        (sympy.Dummy("x"), ValueError, "No tensor was given"),
        (sympy.besselj(2, X), ValueError, "No op computes besselj"),
        (sympy.Function("f")(X), ValueError, "No op computes f"),
        (sympy.zoo * X, ValueError, "zoo is not a real number"),
    ],
)
def test_a_refusal_names_its_cause(x, expression, error, message):
    with pytest.raises(error, match=message):
        tf.from_sympy(expression, {X: x})


def test_two_float_dtypes_need_a_choice(x):
    tensors = {X: x, Y: tf.constant(1.0)}
    with pytest.raises(TypeError, match="float32 and float64"):
        tf.from_sympy(X + Y, tensors)
    assert tf.from_sympy(X + Y, tensors, tf.float32).dtype == tf.float32


def test_text_inside_a_container_is_never_code():
    for expression, tensors in ({"1 / 0"}, {}), (X, {X: 1, ("1 / 0",): 1}):
        with pytest.raises(TypeError, match="Expected a SymPy expression"):
            tf.from_sympy(expression, tensors)
    with pytest.raises(TypeError, match="tensors must be a dict"):
        tf.from_sympy(X, [(X, 1)])


def test_a_logarithm_keeps_its_base(run):
    assert run(tf.from_sympy(sympy.log(X, 2, evaluate=False), {X: 8})) == pytest.approx(3)


@pytest.mark.parametrize("function", [sympy.binomial, sympy.rf, sympy.ff])
def test_counting_functions_are_right_at_the_poles_of_their_gammas(run, function):
    n, k = np.meshgrid([-3, -2.5, 0, 3, 6], [0, 1, 2, 5])
    want = [float(function(sympy.Rational(a), b)) for a, b in zip(n.flat, k.flat, strict=True)]
    got = run(tf.from_sympy(function(X, Y), {X: n, Y: k}))
    np.testing.assert_allclose(got.ravel(), want, rtol=1e-13)


def test_a_binomial_coefficient_has_its_polynomials_slope_where_it_is_zero(run):
    n = tf.constant([0.0, 1.0, 2.0, -1.0], tf.float64)
    (slope,) = tf.gradients(tf.from_sympy(sympy.binomial(X, Y), {X: n, Y: 3}), n)
    np.testing.assert_allclose(run(slope), [1 / 3, -1 / 6, 1 / 3, 11 / 6], rtol=1e-13)


def test_a_probability_is_right_where_none_of_its_factors_fits(run):
    p, half = sympy.Symbol("p"), sympy.S.Half
    mass = sympy.binomial(X, Y) * p**Y * (1 - p) ** (X - Y)
    chance = tf.constant([0.5, 0.0])
    y = tf.from_sympy(mass, {X: 10_000, Y: [5_100, 0], p: chance})
    at_half = float(mass.subs({X: 10_000, Y: 5_100, p: half}))
    want = [[at_half, 1], [400 * at_half, -10_000]]
    np.testing.assert_allclose(run([y, *tf.gradients(y, chance)]), want, rtol=1e-6)


def test_a_tensor_given_for_a_part_is_used_in_gammas_and_idioms_too(run):
    gammas = sympy.gamma(X + Y) / sympy.gamma(X) * sympy.beta(X, X)
    assert run(tf.from_sympy(gammas, {X + Y: 5, X: 3, sympy.beta(X, X): 2})) == pytest.approx(24)
    assert run(
        tf.from_sympy(sympy.log(1 + sympy.exp(X)), {sympy.exp(X): np.e - 1})
    ) == pytest.approx(1)
