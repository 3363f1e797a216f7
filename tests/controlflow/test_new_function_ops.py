"""Ops with functions that the library has never seen work in every part of it."""

import numpy as np
import pytest
import sympy

import autodiff as tf
from autodiff.controlflow.cond import COND
from autodiff.controlflow.gradients.cond_gradient import CondGrad
from autodiff.controlflow.gradients.loop_gradient import WhileGrad
from autodiff.gradients.registry import RULES, gradient_of
from autodiff.graph.building import building_in
from autodiff.graph.functions import FunctionOp, functions_of, give
from autodiff.graph.op_types import DEFINITIONS, Runs

CALL = FunctionOp("Call", Runs.ONCE)
REPEAT = FunctionOp("Repeat", Runs.REPEATEDLY)
OPAQUE = FunctionOp("Opaque", Runs.ONCE)
for definition in (CALL, REPEAT, OPAQUE):
    del DEFINITIONS[definition.name]  # Other tests go over all of the library's own ops.


@pytest.fixture(autouse=True)
def rules():
    gradient_of(CALL, takes_sweep=True)(CondGrad)
    gradient_of(REPEAT, takes_sweep=True)(WhileGrad)
    gradient_of(OPAQUE)(lambda op, grad: 7 * grad)
    yield
    del RULES["Call"], RULES["Repeat"], RULES["Opaque"]


def call(f, x, definition=CALL):
    function = definition.open(x.graph)
    with building_in(function):
        give(function, [f(x)])
    return definition.complete([function], name="call").outputs[0]


def repeat(n, f, x):
    function = REPEAT.open(x.graph, [x.spec])
    with building_in(function):
        give(function, [f(*function.parameters)], predicate=function.counter < n)
    return REPEAT.complete([function], [x], name="repeat").outputs[1]


FOURTH_POWERS = {
    "call": lambda x: call(lambda x: tf.square(x * x), x),
    "repeat": lambda x: repeat(3, lambda y: y * x, x),
    "call in repeat": lambda x: repeat(2, lambda y: call(tf.square, y), x),
    "repeat in call": lambda x: call(lambda x: repeat(2, tf.square, x), x),
}
POINT = np.array([0.5, -1.5, 2.0])


@pytest.fixture(params=FOURTH_POWERS)
def fourth_power(request):
    return FOURTH_POWERS[request.param]


@pytest.fixture
def x():
    return tf.placeholder(tf.float64, [3], name="x")


def reverse(y, x):
    return tf.gradients(y, x)[0]


def forward(y, x):
    return tf.jvp(y, x, tf.ones_like(x))[0]


def assert_is_power(y, x, n, backend):
    """Compare y, and its derivatives to the second order in any mix of modes, with x ** n."""
    firsts = [mode(y, x) for mode in (reverse, forward)]
    seconds = [mode(first, x) for first in firsts for mode in (reverse, forward)]
    expected = [POINT**n, *[n * POINT ** (n - 1)] * 2, *[n * (n - 1) * POINT ** (n - 2)] * 4]
    np.testing.assert_allclose(tf.compile([x], [y, *firsts, *seconds], backend)(POINT), expected)


def test_it_runs_and_has_two_orders_in_both_modes(fourth_power, x, backend):
    assert_is_power(fourth_power(x), x, 4, backend)


def test_a_checkpointed_loop_replays_it(fourth_power, x):
    y = tf.while_loop(lambda y: True, fourth_power, [x], maximum_iterations=2, checkpoints=1)
    assert_is_power(y, x, 16, "numpy")


def test_a_replay_does_not_repeat_its_effects(x, run):
    calls = []

    def noted(y):
        factor = tf.py_func(lambda: calls.append(0) or 2.0, [], tf.float64)
        return y * y * tf.reshape(factor, [])

    y = tf.while_loop(
        lambda y: True, lambda y: call(noted, y), [x], maximum_iterations=2, checkpoints=1
    )
    np.testing.assert_allclose(run(reverse(y, x), {x: POINT}), 32 * POINT**3)
    assert len(calls) == 2


def test_it_carries_variables_and_runs_only_what_is_fetched(session):
    count = tf.Variable(0.0)
    session.run(count.initializer)
    y = repeat(3, lambda y: call(lambda y: y + count.assign_add(1.0), y), tf.zeros([]))
    call(count.assign_add, tf.constant(100.0))
    assert (session.run(y), session.run(count)) == (6, 3)


def test_its_jacobian_is_sparse(fourth_power, x, run):
    jacobian = run(tf.sparse_jacobian(fourth_power(x), x), {x: POINT})
    assert jacobian.indices.tolist() == [[0, 0], [1, 1], [2, 2]]
    np.testing.assert_allclose(jacobian.values, 4 * POINT**3)


def test_it_and_its_gradient_have_formulas(fourth_power):
    x, symbol = tf.placeholder(tf.float64, [], name="x"), sympy.Symbol("x", real=True)
    y = fourth_power(x)
    assert [tf.to_sympy(y), tf.to_sympy(reverse(y, x))] == [symbol**4, 4 * symbol**3]


def test_the_checker_passes_it(fourth_power, x):
    assert tf.test.check_gradients(fourth_power(x), [x], {x: POINT}, order=2)


@pytest.mark.parametrize(
    "name, titles",
    [("call", ["call (function)", "gradient of call"]), ("repeat", ["gradient of repeat"])],
)
def test_a_picture_frames_it_and_its_gradient(x, name, titles):
    y = FOURTH_POWERS[name](x)
    picture = tf.draw([y, reverse(y, x)], {x: POINT})._repr_svg_()
    assert [title for title in titles if title not in picture] == []
    assert tf.to_networkx(y).has_edge("mul" if name == "repeat" else "Square", name)


def test_backprop_steps_go_through_it():
    x = tf.placeholder(tf.float64, [], name="x")
    steps = tf.backprop_steps(FOURTH_POWERS["call in repeat"](x), [x], {x: 3})
    squares = [step for step in steps if step.op.type == "Square"]
    assert [(step.iteration, *step.cotangents_out.values()) for step in squares] == [
        ((1,), 2 * 9),
        ((0,), 4 * 27),
    ]


def test_a_rule_of_its_own_replaces_the_derivative_of_its_function(x, run):
    y = call(tf.square, x, OPAQUE)
    np.testing.assert_array_equal(run([reverse(y, x), forward(y, x)], {x: POINT}), 7)
    assert len(run(tf.sparse_jacobian(y, x), {x: POINT}).values) == 9


def test_a_function_prints_with_those_inside_it(x):
    y = repeat(2, lambda y: call(lambda y: y * x, y), x)
    reverse(y, x)
    assert str(functions_of(y.op)[0]).splitlines() == [
        "function(state: float64 (3,)) captures(capture_1 = x) for counter while Less:",
        "    call: float64 (3,) = Call(state, capture_1)",
        "        function() captures(capture = state, capture_2 = capture_1):",
        "            mul: float64 (3,) = Mul(capture, capture_2)",
        "            return mul",
        "    Const: int64 () = Const(value=2)",
        "    Less: bool () = Less(counter, Const)",
        "    Const_1: int64 () = Const(value=1)",
        "    add: int64 () = AddV2(counter, Const_1)",
        "    keep state as repeat:2",
        "    return call",
    ]


def test_a_tensor_cannot_leave_it_but_as_a_result(x):
    inner = []
    call(lambda x: inner.append(x * x) or x, x)
    with pytest.raises(ValueError, match="inside a function and has no value outside it"):
        inner[0] + 1


def test_results_of_another_dtype_are_refused(x):
    with pytest.raises(TypeError, match="float64 and int32 differ"):
        repeat(2, lambda y: tf.cast(y, tf.int32), x)
    functions = [COND.open(x.graph), COND.open(x.graph)]
    for function, result in zip(functions, [x, tf.constant(0)], strict=True):
        give(function, [result])
    with pytest.raises(TypeError, match="float64 and int32 differ"):
        COND.complete(functions, [x[0] > 0])
