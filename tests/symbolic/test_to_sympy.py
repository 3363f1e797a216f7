import pickle
from fractions import Fraction

import numpy as np
import pytest
import sympy
from sympy import Matrix, Piecewise, Rational

import autodiff as tf

X, Y = sympy.symbols("x y", real=True)


@pytest.fixture
def x():
    return tf.placeholder(tf.float64, [], "x")


def slope(y, x):
    return tf.gradients(y, x)[0]


def iterated(step, count, start, **options):
    return tf.while_loop(
        lambda i, y: i < count, lambda i, y: (i + 1, step(y)), [0, start], **options
    )[1]


@pytest.mark.parametrize("dtype", [tf.float16, tf.float32, tf.float64])
@pytest.mark.parametrize("number", ["1/2", "1/10", "-1/3", "1/1024", "5/4", "0", "1000"])
def test_a_float_reads_as_the_plain_number_that_it_stands_for(dtype, number):
    assert tf.to_sympy(tf.constant(float(Rational(number)), dtype)) == Rational(number)


def test_any_other_float_reads_as_a_number_that_rounds_to_it():
    values = np.float32(np.random.default_rng(0).normal(size=200) * 10.0 ** np.arange(-20, 20, 0.2))
    assert [np.float32(x) for x in tf.to_sympy(values)] == list(values)
    assert list(tf.to_sympy(tf.constant([np.inf, -np.inf]))) == [sympy.oo, -sympy.oo]


def test_no_float_is_left_in_a_formula(x):
    assert tf.to_sympy(tf.nn.leaky_relu(x, 0.3)) == Piecewise((X, X > 0), (3 * X / 10, True))
    assert not tf.to_sympy(tf.nn.selu(x)).atoms(sympy.Float)
    assert tf.to_sympy(tf.exp(tf.constant(1.0) / 3)) == sympy.exp(Rational(1, 3))


def test_the_rank_chooses_between_an_expression_an_array_and_a_matrix():
    shapes = [[], [2], [2, 1], [1, 1, 2]]
    a, b, c, d = tf.to_sympy(list(map(tf.placeholder, [tf.float32] * 4, shapes, "xbcd")))
    assert a == X
    assert (type(b), type(c), type(d)) == (sympy.Array, Matrix, sympy.Array)
    assert (b[1].name, c[1, 0].name, d.shape) == ("b[1]", "c[1,0]", (1, 1, 2))


def test_a_variable_is_a_symbol_and_given_replaces_any_tensor(x):
    y, count = tf.Variable(np.float64(2), name="y"), tf.placeholder(tf.int32, [], "n")
    hidden = tf.sin(x * y)
    assert tf.to_sympy(y) == Y
    assert tf.to_sympy(slope(hidden, y)) == X * sympy.cos(X * Y)
    assert tf.to_sympy(hidden * x, {hidden: "y", x: 0.25}) == Y / 4
    assert tf.to_sympy(hidden, {y: X + 1}) == sympy.sin(X * (X + 1))
    assert tf.to_sympy(iterated(lambda v: v * x, count, x), {count: 3}) == X**4
    three = tf.constant(3)
    assert tf.to_sympy(three + 1, {three: "n"}) == sympy.Symbol("n", integer=True) + 1


@pytest.mark.parametrize("checkpoints", [None, 2])
def test_a_loop_and_its_gradients_are_unrolled(x, checkpoints):
    y, expected = iterated(lambda y: y * y / 2 + x, 3, x, checkpoints=checkpoints), X
    for _ in range(3):
        expected = expected**2 / 2 + X
    for _ in range(3):
        assert sympy.expand(tf.to_sympy(y) - expected) == 0
        y, expected = slope(y, x), expected.diff(X)


def test_tensor_arrays_and_nested_loops_are_unrolled(x):
    powers = tf.scan(lambda y, k: iterated(lambda z: z * x, k, y), tf.range(3), tf.ones_like(x))
    assert list(tf.to_sympy(powers)) == [1, X, X**3]
    assert tf.to_sympy(slope(powers, x)) == 1 + 3 * X**2


def test_a_tensor_inside_a_body_is_in_terms_of_the_loop_variables(x):
    inner = []
    iterated(lambda y: inner.append((y, tf.exp(y) * (x + 1))) or y, tf.placeholder(tf.int32), x)
    state, value = inner[0]
    assert tf.to_sympy(value, {state: "y"}) == sympy.exp(Y) * (X + 1)
    assert tf.to_sympy(value).free_symbols == {X, sympy.Symbol(state.op.name, real=True)}


def test_a_branch_is_a_piecewise_unless_its_condition_is_known(x):
    y = tf.cond(x > 0, lambda: x * x, lambda: -x)
    assert tf.to_sympy(y) == Piecewise((X**2, X > 0), (-X, True))
    assert tf.to_sympy(slope(y, x)) == Piecewise((2 * X, X > 0), (-1, True))
    assert tf.to_sympy(y, {x: -3}) == 3
    flag = tf.placeholder(tf.bool, [], "flag")
    both = tf.to_sympy(tf.cast(tf.cond(flag, lambda: x > 0, lambda: flag), tf.int32))
    assert [both.subs({"flag": f, X: v}) for f in (True, False) for v in (1, -1)] == [1, 0, 0, 0]


def test_a_side_that_where_left_out_adds_nothing_to_the_gradient(x):
    formula = tf.to_sympy(slope(tf.where(x > 0, tf.sqrt(x), 3 * x), x))
    assert [formula.subs(X, point) for point in (-4, 0, 4)] == [3, 3, Rational(1, 4)]


def test_branches_in_a_loop_give_a_formula_that_can_be_used(x, run):
    y = slope(iterated(lambda y: tf.cond(y > 1, lambda: y / 2, lambda: 3 * y + x), 4, x), x)
    formula = pickle.loads(pickle.dumps(tf.to_sympy(y)))
    function = sympy.lambdify(X, formula)
    for point in (-1, 0.1, 0.3, 5):
        assert float(formula.xreplace({X: point})) == function(point) == run(y, {x: point})


def test_casts_cut_toward_zero(x):
    formula = tf.to_sympy(tf.cast(x, tf.int32))
    assert [formula.subs(X, point) for point in (-1.5, 1.5)] == [-1, 1]
    assert tf.to_sympy(tf.cast(x, tf.bool)) == sympy.Ne(X, 0)


def test_small_linear_algebra_agrees_with_sympys():
    a = tf.placeholder(tf.float64, [3, 3], "a")
    matrix, determinant = tf.to_sympy(a), tf.linalg.det(a)
    assert tf.to_sympy(a @ tf.transpose(a)) == matrix * matrix.T
    assert sympy.expand(tf.to_sympy(determinant) - matrix.det()) == 0
    assert tf.to_sympy(slope(determinant, a)) == matrix.cofactor_matrix()
    assert (tf.to_sympy(tf.linalg.inv(a)) * matrix).applyfunc(sympy.cancel) == sympy.eye(3)


def test_what_guards_against_overflow_is_left_out():
    v = tf.placeholder(tf.float32, [2], "v")
    a, b = tf.to_sympy(v)
    assert tf.to_sympy(tf.nn.softmax(v))[0] == sympy.exp(a) / (sympy.exp(a) + sympy.exp(b))
    assert tf.to_sympy(tf.norm(v)) == sympy.sqrt(a**2 + b**2)


def test_a_users_op_has_the_formula_that_it_declares(x):
    def define(name, **options):
        return tf.define_op(name, lambda x: x**3, infer=lambda x: x, **options)

    cube = define(
        "FormulaCube", sympy=lambda x: x**3, gradient=lambda op, g: 3 * op.inputs[0] ** 2 * g
    )
    assert tf.to_sympy([cube(x), slope(cube(x), x)]) == [X**3, 3 * X**2]
    with pytest.raises(ValueError, match="MuteCube has no formula"):
        tf.to_sympy(define("MuteCube")(x))


def test_shapes_checks_and_prints_need_no_formula(x):
    with tf.control_dependencies([tf.Assert(x > 0, [tf.as_string(x)])]):
        y = tf.Print(x, []) + tf.ones_like(tf.random_normal([], dtype=tf.float64))
    assert tf.to_sympy(y) == X + 1


def matrix(size):
    return tf.placeholder(tf.float64, [size, size])


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda x: tf.random_normal([]), "RandomStandardNormal has no formula"),
        (lambda x: tf.py_func(abs, [x], tf.float64, name="mine"), "(?s)PyFunc has no.*'mine'"),
        (lambda x: tf.Variable(1.0).assign_add(1), "AssignAdd has no formula"),
        (lambda x: tf.data.Dataset.range(2).make_one_shot_iterator().get_next(), "IteratorGetNext"),
        (lambda x: tf.svd(matrix(2))[0], "Svd has no formula"),
        (lambda x: tf.gather([1, 2], tf.cast(x, tf.int32)), "GatherV2 has no formula"),
        (lambda x: tf.is_nan(tf.sqrt(x)), "IsNan has no formula"),
        (lambda x: tf.placeholder(tf.float32, [None], "rows"), "shape of 'rows'"),
        (lambda x: tf.while_loop(lambda y: y < 9, lambda y: y * x, [x]), "trip count.*x < 9"),
        (lambda x: tf.cond(x > 0, lambda: tf.ones(1), lambda: tf.ones(2)), "different shapes"),
        (lambda x: tf.linalg.inv(tf.fill([2, 2], x)), "singular"),
        (lambda x: tf.reduce_sum(matrix(1000)), "too large.*1,000,000 elements"),
        (lambda x: tf.linalg.det(matrix(9)), "(?s)too large.*MatrixDeterminant"),
        (lambda x: matrix(30) @ matrix(30), "(?s)too large.*MatMul"),
        (lambda x: iterated(lambda y: y, 10**9, x), "(?s)too large.*iterations.*While"),
        (lambda x: iterated(lambda y: 3 * y * (1 - y), 99, x), "(?s)too large.*terms.*Mul"),
        (lambda x: iterated(lambda y: y * y + 0.1, 99, 0.3), "too large"),
        (lambda x: iterated(tf.sin, 999, x), "too large.*nested"),
        (lambda x: iterated(lambda y: tf.where(y > 1, y / 2, y + x), 99, x), "too large"),
        (lambda x: (0.999 * x) ** 1e9, "too large.*digits"),
    ],
)
def test_a_refusal_names_its_cause_and_the_users_line(x, build, message):
    with pytest.raises(ValueError, match=message) as raised:
        tf.to_sympy(build(x))
    assert "test_to_sympy.py" in str(raised.value)


def test_text_and_a_missing_gradient_are_type_errors():
    with pytest.raises(TypeError, match="Only numbers"):
        tf.to_sympy(tf.constant("a"))
    with pytest.raises(TypeError, match="gradients"):
        tf.to_sympy(None)


def test_the_gradient_of_a_loop_whose_iterations_take_different_branches():
    x = tf.placeholder(tf.float64, [], name="x")

    def step(i, v):
        return i + 1, tf.cond(i < 1, lambda: tf.sin(v * x), lambda: v * v)

    _, y = tf.while_loop(lambda i, _: i < 2, step, [0, x])
    symbol = sympy.Symbol("x", real=True)
    expected = (sympy.sin(symbol**2) ** 2).diff(symbol)
    assert sympy.expand(tf.to_sympy(tf.gradients(y, x)[0]) - expected) == 0


def test_numbers_that_are_given_beside_symbols_stay_exact():
    pair = tf.placeholder(tf.float32, [2])
    assert list(tf.to_sympy(3 * pair, {pair: [X, Fraction(1, 2)]})) == [3 * X, Rational(3, 2)]
    with pytest.raises(ValueError, match="not the text '3'"):
        tf.to_sympy(3 * pair, {pair: [X, "3"]})


def test_text_is_a_value_and_never_goes_into_a_formula(x):
    mode = tf.placeholder(tf.string, [])
    assert tf.to_sympy(tf.where(tf.equal(mode, "a"), x, 2 * x), {mode: "a"}) == X
    a, b = tf.constant("1 / 0"), tf.constant("b")
    for text in tf.where(x > 0, a, b), tf.cond(x > 0, lambda: a, lambda: b):
        with pytest.raises(ValueError, match="no formula"):
            tf.to_sympy(tf.equal(text, "b"))
