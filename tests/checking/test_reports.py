import numpy as np
import pytest

import autodiff as tf
from tests.checking.planting import overriding, repeat, sine, square

check = tf.test.check_gradients


def test_the_report_names_the_rule_the_line_and_the_worst_element():
    def skewed(op, grad):
        return grad * tf.cos(op.inputs[0]) * [1, 1, 3]

    x = tf.placeholder(tf.float32, [None], name="x")
    with overriding("Sin", skewed):
        y = tf.reduce_sum(tf.sin(x))
    report = check(y, [x], {x: [0.5, 1.5, 1]})
    assert (report.worst.x, report.worst.index) == (x, (2,))
    assert report.worst[-2:] == pytest.approx([3 * np.cos(1), np.cos(1)])
    for part in [
        "wrong: ",
        "skewed",
        "y = tf.reduce_sum(tf.sin(x))",
        "x[2]",
        "1.620907",
        "0.54030",
    ]:
        assert part in str(report)
    assert not report


def test_for_many_outputs_the_worst_element_is_one_of_the_jacobian():
    x = tf.constant(np.linspace(1, 2, 60))
    y = tf.identity(square(x, np.where(np.arange(60) == 41, 2.0, 1))[::-1], "y")
    worst, slope = check(y, [x]).worst, 2 * (1 + 41 / 59)
    assert (worst.index, worst.output) == ((41,), "y[18]")
    assert (worst.symbolic, worst.numeric) == pytest.approx([2 * slope, slope])


@pytest.mark.parametrize(
    ("spoil", "hint"),
    [
        (lambda a, b: (-a, -b), "result has the wrong sign"),
        (lambda a, b: (a, -b), "input 1 has the wrong sign"),
        (lambda a, b: (1.03 * a, b), "input 0 is off by a constant factor: it is 1.03 times"),
        (lambda a, b: (a, tf.transpose(b)), "input 1 is transposed"),
        (lambda a, b: (b, a), "swapped"),
        (lambda a, b: (a, None), "no gradient for input 1"),
        (lambda a, b: (a * a, b), None),
    ],
)
def test_a_plain_pattern_gets_a_hint(spoil, hint):
    def rule(op, grad):
        return spoil(grad @ tf.transpose(op.inputs[1]), tf.transpose(op.inputs[0]) @ grad)

    a, b = (tf.constant(m) for m in np.random.default_rng(0).standard_normal((2, 2, 2)))
    with overriding("MatMul", rule):
        y = a @ b
    report = check(y, [a, b])
    assert report.culprit is y.op
    assert report.hint is None if hint is None else hint in report.hint


def test_a_gradient_of_another_shape_is_blamed():
    x = tf.placeholder(tf.float64)
    with overriding("Neg", lambda op, grad: -tf.transpose(grad)):
        y = -x
    report = check(y, [x], {x: np.ones((2, 3))})
    assert (report.culprit, "(3, 2)" in report.hint) == (y.op, True)


def test_an_op_that_is_wrongly_declared_not_differentiable_is_blamed():
    tf.NoGradient("CheckedNoGradient")
    x = tf.constant(0.5)
    with x.graph.gradient_override_map({"Square": "CheckedNoGradient"}):
        cut = tf.square(x)
    assert check(cut * x, [x]).culprit is cut.op


def test_a_tensor_that_a_custom_gradient_captures_passes():
    x, outside = tf.constant(0.5), tf.constant(2.0, name="outside")
    y = tf.custom_gradient(lambda x: (x * outside, lambda grad: grad * outside))(x)
    assert check(y, [x, outside]).verdict == "ok"


def test_the_html_is_escaped():
    x = tf.constant(1.0)
    with overriding("Sin", lambda op, grad: grad):
        y = tf.sin(x, name="a>b")  # <script>
    page = check(y, [x])._repr_html_()
    assert "a&gt;b" in page
    assert "&lt;script&gt;" in page
    assert "<script>" not in page


def test_an_infinite_gradient_is_traced_to_its_op_line_and_iteration():
    x = tf.constant([3.0, -1.0])
    harmless = tf.where(x > 0, tf.log(x), x)

    def step(i, total):
        return total + tf.sqrt(tf.abs(x[0] - tf.to_float(i)), name="root")

    report = check(repeat(6, step, 0.0) + harmless, [x])
    assert report.verdict == "inconclusive"
    for part in ["not finite", "gradient of 'while/root'", "iteration 3", "total + tf.sqrt("]:
        assert part in str(report)


def test_a_nan_from_a_constant_is_traced_to_its_first_use():
    x = tf.constant(1.0)
    with pytest.raises(AssertionError, match=r"(?s)not finite.*constant.*gradient of 'bad'"):
        tf.test.assert_gradients(sine(x, np.nan, "bad"), [x])


def test_a_gradient_that_overflows_only_in_float32_is_not_ok():
    @tf.custom_gradient
    def softplus(x):
        return tf.nn.softplus(x), lambda grad: grad * tf.exp(x) / (1 + tf.exp(x))

    x = tf.constant(100.0)
    with pytest.raises(AssertionError, match=r"(?s)not finite in float32.*first infinity.*\(Exp\)"):
        tf.test.assert_gradients(softplus(x), [x])


def test_a_gradient_that_loses_its_digits_in_float32_is_not_ok():
    x = tf.constant(0.3)
    with pytest.raises(AssertionError, match=r"^inconclusive: .*in float32 is far"):
        tf.test.assert_gradients(tf.square((x + 1e7) - 1e7), [x])


def test_bad_arguments_are_refused():
    x, count = tf.placeholder(tf.float32, [], name="x"), tf.constant(2)
    for y, xs, error, message in [
        (count * 2, [x], TypeError, "y must be a float tensor.*int32"),
        (x, [count], TypeError, "x must be a float tensor.*int32"),
        (1.0, [x], TypeError, "y must be one float tensor"),
        (x, [1.0], TypeError, "tensors or variables"),
        (x, [], ValueError, "empty"),
        (x * x, [x], tf.errors.InvalidArgumentError, "must feed.*'x'"),
    ]:
        with pytest.raises(error, match=message):
            check(y, xs)
    with pytest.raises(ValueError, match="order"):
        check(x, [x], {x: 1}, order=0)
    with pytest.raises(ValueError, match="another graph"):
        check(x, [x], {x: 1}, session=tf.Session(graph=tf.Graph()))
    with pytest.raises(LookupError, match="No gradient is known"):
        check(tf.py_func(np.exp, [x], tf.float32), [x], {x: 1})


def test_a_point_with_nothing_to_check_is_never_ok():
    x, other = tf.placeholder(tf.float32, name="x"), tf.constant(1.0, name="other")
    inner = x * 2
    for y, xs, feeds, message in [
        (x, [x], {x: [1, np.nan]}, r"point itself is not finite: x\[1\] is NaN"),
        (tf.log(x) * 2, [x], {x: -1}, r"y is not finite.*NaN.*\(Log\)"),
        (x * x, [x, other], {x: 1}, "not connected to 'other:0'"),
        (tf.stop_gradient(x), [x], {x: 1}, "not connected to 'x:0'"),
        (tf.exp(inner), [x], {x: 1, inner: 1}, "not connected to 'x:0'"),
        (x, [x], {x: []}, "no elements"),
    ]:
        with pytest.raises(AssertionError, match=f"(?s)^inconclusive: .*{message}"):
            tf.test.assert_gradients(y, xs, feeds)


def test_variables_come_from_the_session_or_else_from_their_initial_values():
    w = tf.Variable(0.0)
    y, session = tf.abs(w), tf.Session(backend="numpy")
    with pytest.raises(tf.errors.FailedPreconditionError, match="uninitialized"):
        check(y, [w], session=session)
    w.load(2.0, session)
    assert (check(y, [w]).verdict, check(y, [w], session=session).verdict) == ("inconclusive", "ok")
    with session.as_default():
        assert check(y, [w]).verdict == "ok"


def test_the_graph_and_the_session_are_left_as_they_were(graph, capsys):
    w, count = tf.Variable([0.5, 1.0]), tf.Variable(0.0)
    batch = tf.data.make_one_shot_iterator(tf.data.Dataset.range(1, 4)).get_next()
    scale = tf.to_float(batch) * count.assign_add(1) + tf.random_uniform([], seed=1)
    y = repeat(2, lambda i, v: tf.cond(i > 0, lambda: sine(v * w, 2), lambda: v * scale), w)
    printed, sessions = tf.Print(y, [y]), [tf.Session(backend="numpy") for _ in range(2)]
    for session in sessions:
        session.run([w.initializer, count.initializer])

    def contents():
        return [(op.name, len(op.outputs), len(op.body.ops)) for op in graph.get_operations()]

    before = contents()
    graph.finalize()
    assert check(printed, [w], session=sessions[0]).verdict == "wrong"
    assert (contents(), graph.finalized, capsys.readouterr().err) == (before, True, "")
    graph.finalized = False
    (gradient,) = tf.gradients(y, w)
    assert gradient.name.startswith("gradients/")
    np.testing.assert_equal(*(session.run([y, gradient, count, batch]) for session in sessions))
