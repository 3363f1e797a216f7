"""Each graph is built twice: with a right rule, which must pass, and with a wrong one."""

import numpy as np
import pytest

import autodiff as tf
from tests.checking.planting import custom, overriding, repeat, sine, square

check = tf.test.check_gradients
each_dtype = pytest.mark.parametrize(
    "dtype", [tf.float32, pytest.param(tf.float64, marks=pytest.mark.full)], ids=lambda d: d.name
)
GRAPHS = []


def graph_case(function):
    """`function(dtype, factor)` gives y, the xs, and the name of the op that has the factor."""
    GRAPHS.append(function)
    return function


def numbers(dtype, *shape, seed=0):
    return tf.constant(np.random.default_rng(seed).uniform(0.3, 1.3, shape), dtype)


def one_element(shape, position, factor):
    factors = np.ones(shape)
    factors.flat[position] = factor
    return factors


@graph_case
def in_a_branch_in_nested_loops(dtype, factor):
    x = numbers(dtype, 3)

    def inner(j, v):
        return tf.cond(tf.equal(j, 1), lambda: sine(v * x, factor, "bad"), lambda: tf.cos(v) + x)

    return repeat(2, lambda i, v: repeat(i + 2, inner, v), x), [x], "bad"


@graph_case
def in_one_iteration_only(dtype, factor):
    x = numbers(dtype)

    def step(i, v):
        return v + 0.1 * sine(v, tf.where(tf.equal(i, 17), tf.cast(factor, dtype), 1), "bad")

    return repeat(30, step, x), [x], "bad"


@graph_case
def in_a_checkpointed_loop(dtype, factor):
    x = numbers(dtype, 2)
    step = lambda i, v: sine(v, factor, "bad") * tf.stop_gradient(v) + x  # noqa: E731
    return repeat(6, step, x, checkpoints=2), [x], "bad"


@graph_case
def custom_gradient_in_a_scan(dtype, factor):
    x = numbers(dtype, 4, 2)
    return tf.scan(lambda v, row: tf.tanh(square(v, factor) + row), x), [x], "IdentityN"


@graph_case
def stop_gradient_in_each_iteration(dtype, factor):
    x = numbers(dtype, 2)
    return repeat(4, lambda i, v: sine(v, factor, "bad") * tf.stop_gradient(v + x), x), [x], "bad"


@graph_case
def stop_gradient_inside_a_custom_gradient(dtype, factor):
    @tf.custom_gradient
    def cube(x):
        return tf.stop_gradient(x**3), lambda grad: factor * 3 * x * x * grad

    x = numbers(dtype, 2)
    return cube(x), [x], "IdentityN"


@graph_case
def variables_with_dropout_and_noise(dtype, factor):
    w = tf.Variable(tf.random_normal([4, 3], dtype=dtype, seed=1))
    hidden = tf.nn.dropout(sine(tf.matmul(numbers(dtype, 5, 4), w), factor, "bad"), rate=0.3)
    return tf.reduce_sum(tf.square(hidden + tf.random_normal([5, 3], dtype=dtype))), [w], "bad"


@graph_case
def a_variable_that_the_loop_writes(dtype, factor):
    w = tf.Variable(numbers(dtype, 2))

    def step(i, v):
        with tf.control_dependencies([w.assign(w * 0.9)]):
            return sine(v * w, factor, "bad")

    return repeat(3, step, numbers(dtype, 2, seed=1)), [w], "bad"


@graph_case
def sparse_rows(dtype, factor):
    table = tf.Variable(numbers(dtype, 50, 3))
    return sine(tf.gather(table, [7, 3, 7]), factor, "bad"), [table], "bad"


@graph_case
def an_inner_tensor_and_its_source(dtype, factor):
    x = numbers(dtype, 3)
    inner = tf.exp(x)
    return tf.reduce_sum(sine(inner, factor, "bad") * x), [x, inner], "bad"


@graph_case
def python_that_keeps_to_float32(dtype, factor, size=20):
    @tf.custom_gradient
    def exp(x):
        y = tf.py_func(lambda a: np.exp(a.astype(np.float32)), [x], tf.float32)
        y = tf.cast(tf.reshape(y, tf.shape(x)), dtype)
        return y, lambda grad: one_element(size, 11, factor) * grad * tf.exp(x)

    x = numbers(dtype, size)
    return tf.reduce_sum(exp(x)), [x], "IdentityN"


@graph_case
def a_defined_op_in_a_loop(dtype, factor):
    cube = tf.define_op(
        "Cube",
        lambda x: x**3,
        infer=lambda x: x,
        gradient=lambda op, grad: factor * 3 * op.inputs[0] ** 2 * grad,
    )
    x = numbers(dtype, 2)
    return repeat(3, lambda i, v: tf.cos(cube(v)), x), [x], "Cube"


@graph_case
def one_element_of_many(dtype, factor):
    x = numbers(dtype, 5000)
    return tf.reduce_sum(sine(x, one_element(5000, 1234, factor), "bad")), [x], "bad"


@graph_case
def a_small_x_beside_a_large_one(dtype, factor):
    large, small = numbers(dtype, 3), numbers(dtype, 2)
    y = 1e15 * tf.reduce_sum(large**2) + 1e-6 * tf.reduce_sum(sine(small, factor, "bad"))
    return y, [large, small], "bad"


@graph_case
def a_small_element_beside_a_large_one(dtype, factor):
    x = tf.constant([1e9, 1e-4, 3.0], dtype)
    return tf.reduce_sum(square(x, one_element(3, 1, factor))), [x], "IdentityN"


@graph_case
def a_small_output_beside_a_large_one(dtype, factor):
    x = numbers(dtype)
    return tf.stack([1e10 * x, 1e-10 * sine(x, factor, "bad")]), [x], "bad"


@graph_case
def fast_oscillation(dtype, factor):
    x = numbers(dtype, 3)
    return sine(x * (1e7 if dtype == tf.float64 else 512), factor, "bad"), [x], "bad"


@graph_case
def ties_in_a_softmax(dtype, factor):
    x = tf.zeros([4], dtype)
    return tf.nn.softmax(sine(x, factor, "bad")) + tf.nn.softplus(x), [x], "bad"


@graph_case
def a_kink_close_by(dtype, factor):
    x = tf.constant([1 + 2.0**-20, 2, 0.5], dtype)
    return sine(tf.nn.relu(x - 1) + x, factor, "bad"), [x], "bad"


@graph_case
def a_gradient_inside_y(dtype, factor):
    x = numbers(dtype, 3)
    (slope,) = tf.gradients(repeat(2, lambda i, v: tf.tanh(v) * x, x), x)
    return sine(slope, factor, "bad"), [x], "bad"


@each_dtype
@pytest.mark.parametrize("build", GRAPHS, ids=lambda build: build.__name__)
def test_the_right_rule_passes_and_three_percent_more_is_blamed(build, dtype):
    y, xs, _ = build(dtype, 1.0)
    tf.test.assert_gradients(y, xs)
    y, xs, culprit = build(dtype, 1.03)
    report = check(y, xs)
    assert report.verdict == "wrong", report
    assert culprit in report.culprit.name
    assert y.graph.get_operation_by_name(report.culprit.name) is report.culprit


@pytest.mark.full
@pytest.mark.parametrize("build", GRAPHS, ids=lambda build: build.__name__)
def test_the_right_rule_passes_at_the_third_order(build):
    y, xs, _ = build(tf.float64, 1.0)
    tf.test.assert_gradients(y, xs, order=3)


@pytest.mark.full
@pytest.mark.parametrize(("factor", "verdict"), [(1, "ok"), (1.03, "wrong")])
def test_one_element_shows_among_many_that_are_rounded_to_float32(factor, verdict):
    y, xs, _ = python_that_keeps_to_float32(tf.float32, factor, size=50_000)
    assert check(y, xs).verdict == verdict


def rule_that_cuts_its_input(op, grad):
    return grad * tf.cos(tf.stop_gradient(op.inputs[0]))


def rule_that_cuts_its_cotangent(op, grad):
    return tf.stop_gradient(grad) * tf.cos(op.inputs[0])


@pytest.mark.parametrize("rule", [rule_that_cuts_its_input, rule_that_cuts_its_cotangent])
def test_a_rule_may_be_wrong_from_the_second_order_on(rule):
    x = numbers(tf.float32, 2)
    with overriding("Sin", rule):
        y = repeat(2, lambda i, v: tf.exp(tf.sin(v, name="bad")), x)
    assert check(y, [x]).verdict == "ok"
    report = check(y, [x], order=2)
    assert (report.verdict, report.order, report.culprit.name) == ("wrong", 2, "while/bad")
    assert rule.__name__ in report.rule


def test_a_fault_at_the_third_order_is_traced_to_the_users_op():
    def rule(op, grad):
        with overriding("Cos", lambda op, grad: -grad * sine(op.inputs[0], 1.03)):
            return grad * tf.cos(op.inputs[0])

    x = numbers(tf.float64)
    with overriding("Sin", rule):
        y = tf.sin(x)
    assert check(y * x, [x], order=2).verdict == "ok"
    report = check(y * x, [x], order=3)
    assert (report.verdict, report.order, report.culprit) == ("wrong", 3, y.op)


def test_an_inner_x_and_its_source_pass_at_the_second_order():
    y, xs, _ = an_inner_tensor_and_its_source(tf.float32, 1.0)
    tf.test.assert_gradients(y, xs, order=2)


def test_a_rule_that_is_right_only_at_the_point_has_a_wrong_derivative():
    x = tf.constant(0.0)
    bad = square(x, 1.03)
    assert check(bad + x, [x]).verdict == "ok"
    assert check(bad + x, [x], order=2).culprit is bad.op


SMOOTH = {
    "log near 0": (tf.log, [0.002, 1e-20]),
    "a minimum": (lambda x: tf.reduce_sum((x - 0.1) ** 2 + tf.cos(x - 0.1)), [0.1, 0.1]),
    "a constant sum": (lambda x: tf.reduce_sum(tf.nn.softmax(x)) ** 2, [0.1, 2, -1]),
    "a high power at 0": (lambda x: x**8, [0, 1]),
    "saturation": (tf.tanh, [0.5, 30, -400]),
    "a wide range": (lambda x: tf.reduce_sum(tf.exp(x)), np.linspace(-40, 40, 30)),
    "a tiny x": (lambda x: 1 + tf.sin(x), 1e-15),
    "a large x": (tf.sin, 2.0**23),
    "a large offset": (lambda x: 1e9 + x * x, 0.7),
    "a ripple": (lambda x: x + 2.0**-30 * tf.sin(2.0**30 * x), 0.7),
    "a ripple in one op": (
        tf.custom_gradient(
            lambda x: (x + 2.0**-30 * tf.sin(2.0**30 * x), lambda g: g + g * tf.cos(2.0**30 * x))
        ),
        0.7,
    ),
    "a lossy forward function": (
        lambda x: tf.reduce_sum(
            tf.custom_gradient(lambda x: (tf.log(1 + tf.exp(x)), lambda g: g * tf.sigmoid(x)))(x)
        ),
        np.linspace(-45, 20, 200),
    ),
    "a contraction": (lambda x: repeat(80, lambda i, v: tf.cos(v) / 2, x), 0.3),
    "a masked NaN": (lambda x: tf.where(x > 0, tf.sqrt(x), -x), [2, -3]),
    "a staircase": (lambda x: x - tf.floor(x), [0.3, 7.6]),
    "a dead unit": (tf.nn.relu, -1),
}


@each_dtype
@pytest.mark.parametrize("name", SMOOTH)
def test_an_awkward_but_smooth_point_is_ok(name, dtype):
    function, value = SMOOTH[name]
    x = tf.constant(np.array(value, float), dtype)
    tf.test.assert_gradients(function(x), [x])


user_abs = tf.define_op(
    "UserAbs", np.abs, infer=lambda x: x, gradient=lambda op, grad: grad * tf.sign(op.inputs[0])
)


def noisy(x, noise):
    def forward(x):
        return tf.py_func(lambda a: a + noise(a), [x], tf.float64), lambda grad: grad

    return tf.custom_gradient(forward)(x)


DOUBTFUL = {
    "relu": (tf.nn.relu, [0, 1], "kink.*Relu"),
    "abs": (tf.abs, 0, "kink.*Abs"),
    "a tie": (tf.reduce_max, [1, 1, 0], "kink.*Max"),
    "floor": (lambda x: x * tf.floor(x), 2, "jump.*Floor"),
    "sign": (tf.sign, 0, "jump.*Sign"),
    "a cast": (lambda x: x * tf.to_double(tf.to_int32(x)), 2, "jump.*Cast"),
    "a hole": (lambda x: tf.where(tf.equal(x, 0), tf.zeros_like(x), x), 0, "kink.*Equal"),
    "two kinks that cancel": (lambda x: tf.nn.relu(x) - tf.nn.relu(-x), 0, "kink"),
    "a weak kink": (lambda x: 1e12 * x[0] + 1e-9 * tf.abs(x[1]), [1, 0], "kink"),
    "a branch": (lambda x: tf.cond(x > 1, lambda: x * x, lambda: x), 1, "branch.*Cond"),
    "a trip count": (
        lambda x: tf.while_loop(lambda v: v < 8, lambda v: v * x, [x]),
        2,
        "trip count.*While",
    ),
    "an undeclared kink": (user_abs, [0, 1], "kink.*UserAbs"),
    "absorption": (lambda x: (tf.sin(x) + 1e17) - 1e17, 1, "noise"),
    "random noise": (lambda x: noisy(x, lambda a: np.random.normal(0, 0.01)), 1, "noise"),
    "fixed noise": (lambda x: noisy(x, lambda a: hash(a.tobytes()) % 999 / 999), 1, "noise"),
    "chaos": (lambda x: repeat(70, lambda i, v: 4 * v * (1 - v), x), 0.3, "noise"),
}


@pytest.mark.parametrize("name", DOUBTFUL)
def test_where_there_is_no_slope_to_measure_the_reason_is_given(name):
    function, value, reason = DOUBTFUL[name]
    x = tf.constant(np.array(value, float))
    with pytest.raises(AssertionError, match=f"^inconclusive: .*{reason}"):
        tf.test.assert_gradients(function(x), [x])


@pytest.mark.full
def test_a_million_parameters_take_at_most_a_hundred_evaluations():
    calls = []

    @tf.custom_gradient
    def counted(x):
        return tf.py_func(lambda a: calls.append(0) or a, [x], tf.float32), lambda grad: grad

    x = tf.constant(np.random.default_rng(0).standard_normal(10**6), tf.float32)
    report = check(counted(tf.reduce_sum(x * x * x)), [x])
    assert report.verdict == "ok"
    assert len(calls) == report.evaluations <= 100


def test_a_rule_that_ignores_its_cotangent_is_wrong_even_at_the_end_of_the_graph():
    x = numbers(tf.float64, 3)
    y = custom(tf.nn.l2_loss, lambda x, grad: x)(x)
    report = check(y, [x])
    assert report.culprit is y.op and "ignores the gradient" in report.hint
    assert report.worst.symbolic != pytest.approx(report.worst.numeric)


@pytest.mark.parametrize(("factor", "verdict"), [(0.5, "ok"), (2.0, "wrong")])
def test_a_rule_that_clips_its_cotangent_is_wrong_only_where_it_clips(factor, verdict):
    x = tf.constant([0.01, 1.0, 100.0])
    y = factor * custom(tf.identity, lambda x, grad: tf.clip_by_value(grad, -1, 1))(x)
    assert check(y, [x]).verdict == verdict


@pytest.mark.parametrize("spoil", [tf.abs, tf.square, tf.sign, tf.nn.relu])
def test_a_rule_that_is_right_only_for_the_cotangent_it_got_is_wrong(spoil):
    x = numbers(tf.float64, 3)
    sines = custom(tf.sin, lambda x, grad: spoil(grad) * tf.cos(x))(x)
    report = check(tf.reduce_sum(sines), [x])
    assert report.culprit is sines.op and "not linear" in report.hint


def test_a_rule_that_is_nan_for_a_negative_cotangent_is_not_ok():
    x = numbers(tf.float64)
    report = check(custom(tf.sin, lambda x, grad: tf.sqrt(grad) * tf.cos(x))(x), [x])
    assert report.verdict == "inconclusive" and "not finite" in report.reason


def test_an_op_that_borrows_the_rule_of_identity_is_blamed():
    x = numbers(tf.float64, 3)
    with x.graph.gradient_override_map({"Round": "Identity"}):
        rounded = tf.round(x)
    assert check(rounded * x, [x]).culprit is rounded.op


def test_a_wrong_rule_is_found_beside_a_far_larger_term():
    x = numbers(tf.float64, 3)
    small = sine(x, 1.03)
    assert check(tf.reduce_sum(1e9 * x * x + small), [x]).culprit is small.op


def test_wrong_rules_that_cancel_give_a_right_gradient():
    x = numbers(tf.float64, 3)
    assert check(sine(sine(x, -1.0), -1.0), [x])


@pytest.mark.parametrize(
    ("function", "rule", "point"),
    [
        (tf.nn.softplus, lambda x, grad: grad * (1 - 1 / (1 + tf.exp(x))), [-40, -30, 1]),
        (lambda x: (1 - tf.cos(x)) / x**2, lambda x, grad: -grad * x / 12, [1e-5, 1e-6, 1e-4]),
    ],
)
def test_digits_lost_in_a_right_rule_or_its_function_are_noise(function, rule, point):
    x = tf.constant(point, tf.float64)
    report = check(custom(function, rule)(x), [x])
    assert report.verdict == "inconclusive" and "noise" in report.reason


@pytest.mark.parametrize("spectrum", [tf.self_adjoint_eigvals, lambda x: tf.svd(x)[0]])
def test_equal_eigenvalues_and_singular_values_are_a_kink(spectrum):
    x = tf.eye(3, dtype=tf.float64)
    assert "kink" in check(spectrum(x), [x]).reason
    assert check(tf.reduce_sum(tf.exp(spectrum(x))), [x])
