import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.special
import sympy

import autodiff as tf


def same(x):
    return x


def define_cube(**changes):
    arguments = {"infer": same, "gradient": lambda op, grad: 3 * op.inputs[0] ** 2 * grad}
    return tf.define_op("TestCube", lambda x: x**3, **arguments | changes)


@pytest.mark.parametrize("c", [None, "x * x * x"])
def test_a_users_op_has_two_derivatives_through_a_loop(session, c):
    cube, x = define_cube(c=c), tf.placeholder(tf.float64, [None])
    _, y = tf.while_loop(lambda i, y: i < 2, lambda i, y: (i + 1, cube(y)), [0, x])
    (first,) = tf.gradients(y, x)
    at = np.array([0.5, 1.1])
    found = session.run([y, first, *tf.gradients(first, x)], {x: at})
    np.testing.assert_allclose(found, [at**9, 9 * at**8, 72 * at**7])


@pytest.mark.parametrize(
    "c", ["a * exp(b)", "{0} * exp{f}({1})", "x0 * pow(M_E, x1)", "{a} * exp({b})", "x * exp(y)"]
)
def test_c_names_its_inputs_in_several_ways_and_they_broadcast(c):
    scaled = tf.define_op(
        "TestScaled",
        lambda a, b: a * np.exp(b),
        infer=lambda a, b: (a.dtype, np.broadcast_shapes(a.shape, b.shape)),
        gradient=lambda op, grad: (grad * tf.exp(op.inputs[1]), grad * op.outputs[0]),
        c=c,
    )
    a, b = tf.placeholder(tf.float64, [None, 1]), tf.placeholder(tf.float64, [2])
    f = tf.compile([a, b], [scaled(a, b), *tf.gradients(scaled(a, b), a)], backend="native")
    at = np.array([[2.0], [3.0]]), np.array([0.0, -1.0])
    np.testing.assert_allclose(f(*at)[0], at[0] * np.exp(at[1]))
    np.testing.assert_allclose(f(*at)[1], np.full((2, 1), np.exp(at[1]).sum()))
    assert f.explain(*at).fallbacks == []


@pytest.mark.parametrize(
    "c", ["x ** 3", "x ^ 3", "return x;", "abs(x)", "(x", "x) + (x", "", "x = 1"]
)
def test_c_that_is_not_an_expression_of_the_inputs_is_refused(c):
    with pytest.raises(ValueError, match="`c`"):
        define_cube(c=c)


@pytest.mark.parametrize(
    "infer",
    [
        same,
        lambda x: [x],
        lambda x: (x.dtype, x.shape),
        lambda x: (x.shape, x.dtype),
        lambda x: (np.float32, x.shape.as_list()),
        lambda x: ["float32", tf.TensorShape([x.shape[0], 2])],
    ],
)
def test_infer_may_answer_in_several_forms(infer):
    y = define_cube(infer=infer)(tf.placeholder(tf.float32, [None, 2]))
    assert (y.dtype, y.shape.as_list(), y.op.type) == (tf.float32, [None, 2], "TestCube")


@pytest.mark.parametrize("shape", [[None], None])
def test_infer_may_compute_with_sizes_that_are_known_only_in_the_run(run, shape):
    twice = tf.define_op(
        "TestTwice", lambda x: np.tile(x, 2), infer=lambda x: (x.dtype, [2 * x.shape[0]])
    )
    x = tf.placeholder(tf.int32, shape)
    assert run(twice(x), {x: [1, 2]}).tolist() == [1, 2, 1, 2]


@pytest.mark.parametrize("infer", [lambda x: x.shape, lambda x: x.dtype, lambda x: None])
def test_an_answer_of_infer_in_another_form_is_refused(infer):
    with pytest.raises(TypeError, match=r"TestCube.*`infer` must return"):
        define_cube(infer=infer)(tf.ones([2, 2]))


@pytest.mark.parametrize(
    ("kernel", "cause"),
    [
        (lambda x: x[1:], r"shape \(1,\), but `infer` says \(2,\)"),
        (lambda x: x.astype(np.float64), "float64, but `infer` says float32"),
        (lambda x: None, "None"),
        (lambda x: x.missing, "AttributeError"),
    ],
)
def test_a_kernel_that_breaks_its_promise_is_named(run, kernel, cause):
    x = tf.placeholder(tf.float32, [None])
    y = tf.define_op("TestBroken", kernel, infer=same)(x)
    with pytest.raises(tf.errors.InvalidArgumentError, match=f"(?s){cause}.*TestBroken.*user_ops"):
        run(y, {x: [1, 2]})


def test_a_kernel_cannot_change_its_input(run):
    double = tf.define_op("TestDouble", lambda x: np.multiply(x, 2, out=x), infer=same)
    x, fed = tf.placeholder(tf.float64, [1]), np.ones(1)
    assert run(double(x) + x, {x: fed}) == 3 and fed == 1


def test_several_outputs_and_attributes(run):
    powers = tf.define_op(
        "TestPowers",
        lambda x, *, n: (x**n, x.sum()),
        infer=lambda x: [x, (x.dtype, ())],
        gradient=lambda op, a, b: a * (n := op.get_attr("n")) * op.inputs[0] ** (n - 1) + b,
    )
    x = tf.constant([1.0, 2.0])
    assert run(tf.gradients(powers(x, n=3), x))[0].tolist() == [4, 13]
    with pytest.raises(TypeError, match="no keywords"):
        powers(x, m=3)


def test_defining_a_name_again_leaves_built_ops_their_kernel_and_rule(run):
    x, results = tf.constant(1.0), []
    for factor in (2.0, 3.0):
        scale = tf.define_op("TestScale", lambda x, k=factor: k * x, infer=same)
        tf.RegisterGradient("TestScale")(lambda op, grad, k=factor: k * grad)
        results.append(scale(x))
    assert run([[y, *tf.gradients(y, x)] for y in results]) == [[2, 2], [3, 3]]


def test_a_missing_rule_is_an_error_and_our_names_are_kept():
    x = tf.constant(1.0)
    with pytest.raises(LookupError, match="TestCube"):
        tf.gradients(define_cube(gradient=None)(x), x)
    with pytest.raises(ValueError, match="library's op types"):
        tf.define_op("Exp", np.exp, infer=same)
    with pytest.raises(TypeError, match=r"\(op, grad\)"):
        define_cube(gradient=lambda grad: grad)


def test_a_pickled_function_runs_in_a_process_that_never_defined_the_op():
    x = tf.placeholder(tf.float64, [])
    y = define_cube()(x) + define_cube(c="x*x*x")(x)
    script = "import pickle, sys; print(*pickle.load(sys.stdin.buffer)(2.0))"
    result = subprocess.run(
        [sys.executable, "-c", script],
        input=pickle.dumps(tf.compile([x], [y, *tf.gradients(y, x)])),
        capture_output=True,
        cwd=Path(__file__).parents[2],
    )
    assert (result.stdout.split(), result.stderr) == ([b"16.0", b"24.0"], b"")


def test_the_source_takes_the_kernel_as_an_argument_and_a_float32_op_can_be_widened():
    x = tf.placeholder(tf.float32, [])
    f = tf.compile(
        [x], tf.define_op("TestJ0", scipy.special.j0, infer=lambda x: ("float32", ()))(x)
    )
    module = {}
    exec(f.source, module)
    assert module["run"](np.float32(0), scipy.special.j0) == [1]
    assert f.in_float64()(0.1) == scipy.special.j0(0.1)


@pytest.mark.parametrize("c", [None, "x * x * x"])
@pytest.mark.parametrize("shape", [[], [2]])
@pytest.mark.parametrize("form", [sympy.erf, lambda x: sympy.erf(x), lambda sympy, x: sympy.erf(x)])
def test_the_sympy_form_gives_each_element(form, shape, c):
    x = tf.placeholder(tf.float64, shape, name="x")
    assert tf.to_sympy(define_cube(sympy=form, c=c)(x)) == tf.to_sympy(tf.erf(x))


def test_a_form_for_one_element_is_refused_for_an_op_that_changes_the_shape():
    total = tf.define_op("TestTotal", np.sum, infer=lambda x: (x.dtype, ()), sympy=lambda x: x)
    with pytest.raises(ValueError, match="broadcast shape"):
        total(tf.ones([2]))


def test_c_never_divides_an_integer_by_zero():
    def divide(a, b):
        return np.where(b == 0, -1, a // (b + (b == 0)))

    quotient = tf.define_op("TestQuotient", divide, infer=lambda a, b: a, c="a / b")
    half = tf.define_op("TestHalf", lambda a: a // 2, infer=same, c="a / 2")
    a, b = (tf.placeholder(tf.int32, [2]) for _ in range(2))
    f = tf.compile([a, b], quotient(half(a), b), backend="native")
    assert f([12, 4], [3, 0]).tolist() == [2, -1]
    assert [x.origin.type for x in f.explain([12, 4], [3, 0]).fallbacks] == ["TestQuotient"]


@pytest.mark.parametrize("c", ["*(double *)0", "*(&x + 9999999)", "x * *x", "x x", "sin", "x +"])
def test_a_c_expression_holds_no_pointer_and_lacks_no_part(c):
    with pytest.raises(ValueError, match="`c` is not arithmetic"):
        tf.define_op("Pointing", lambda x: x, infer=lambda x: x, c=c)
