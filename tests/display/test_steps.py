import html
import itertools
import math
import re

import numpy as np
import pytest

import autodiff as tf
from autodiff.display.svg import MARK
from tests.random_programs.checking import SHAPES, draws, expected, loss_of
from tests.random_programs.engines import Graphs


def scalar(name):
    return tf.placeholder(tf.float64, [], name=name)


def power(x, n, **options):
    one = tf.constant(1.0, tf.float64)
    return tf.while_loop(lambda i, p: i < n, lambda i, p: (i + 1, p * x), [0, one], **options)[1]


def of_rules(steps):
    return [step for step in steps if step.kind == "rule"]


def test_each_step_has_its_rule_formula_and_cotangents():
    a, b = scalar("a"), scalar("b")
    product = a * b
    steps = tf.backprop_steps(tf.square(product + a, name="y"), [a, b], {a: 2, b: 3})
    assert [(s.rule, s.formula, s.cotangents_in, s.cotangents_out) for s in steps] == [
        ("SquareGrad", "add.grad += grad * (2 * add)", {"y": 1}, {"add": 16}),
        ("AddGrad", "mul.grad += grad; a.grad += grad", {"add": 16}, {"mul": 16, "a": 16}),
        ("MulGrad", "a.grad += grad * b; b.grad += grad * a", {"mul": 16}, {"a": 48, "b": 32}),
    ]
    assert steps[-1].op is product.op and steps.gradients == [64, 32]


def test_an_input_that_is_used_twice_gets_both_shares():
    x = scalar("x")
    (step,) = tf.backprop_steps(x * x, x, {x: 3})
    assert step.cotangents_out == {"x": 6}


@pytest.mark.parametrize(
    "function",
    [
        tf.sin,
        tf.exp,
        tf.log,
        tf.sqrt,
        tf.tanh,
        tf.atanh,
        tf.rsqrt,
        tf.reciprocal,
        tf.negative,
        tf.nn.relu,
        tf.sigmoid,
        lambda x: 3 / x,
        lambda x: x**3,
        lambda x: 2 - x,
    ],
)
def test_a_formula_computes_the_cotangent_that_it_stands_beside(function):
    x = scalar("x")
    y = function(x)
    step = tf.backprop_steps(-5 * y, x, {x: 0.3})[-1]
    names = vars(np) | {"sech": lambda v: 1 / np.cosh(v), "one_minus_square": lambda v: 1 - v * v}
    names |= {"x": 0.3, "grad": -5, step.name: tf.compile([x], y, "numpy")(0.3)}
    value = eval(step.formula.removeprefix("x.grad += "), names)
    assert value == pytest.approx(step.cotangents_out["x"], 1e-12)


def test_a_long_formula_names_its_parts():
    x = tf.placeholder(tf.float64, [3], name="logits")
    logits, weights = np.array([0.1, 0.7, -1]), np.array([1.0, 2, 4])
    step = tf.backprop_steps(tf.nn.softmax(x) * weights, x, {x: logits})[-1]
    names = vars(np) | {"logits": logits, "grad": weights, "sum_to": lambda v, _: v.sum()}
    names |= {name: lambda v, _, keep_dims, f=names[name]: f(v) for name in ("sum", "max")}
    names |= {"cast": np.float64, "result": 0}
    exec(step.formula.replace("logits.grad", "result"), names)
    p = np.exp(logits) / np.exp(logits).sum()
    assert step.formula.startswith("t1 = ")
    np.testing.assert_allclose(names["result"], p * (weights - p @ weights))


def test_a_loops_stack_fills_and_empties():
    x = scalar("x")
    steps = tf.backprop_steps(power(x, 3), [x], {x: 2})
    assert [(s.kind, s.iteration, s.stacks["p"]) for s in steps] == [
        ("push", (0,), [1]),
        ("push", (1,), [1, 2]),
        ("push", (2,), [1, 2, 4]),
        ("enter", (), [1, 2, 4]),
        ("rule", (2,), [1, 2, 4]),
        ("rule", (1,), [1, 2]),
        ("rule", (0,), [1]),
        ("leave", (), []),
    ]
    assert [s.cotangents_out for s in of_rules(steps)] == [{"p": p, "x": 4} for p in (2, 4, 8)]
    assert steps[-1].cotangents_out == {"x": 12}


def test_a_loop_that_never_runs_is_entered_and_left():
    x = scalar("x")
    steps = tf.backprop_steps(power(x, 0), [x], {x: 2})
    assert [step.kind for step in steps] == ["enter", "leave"] and steps.gradients == [0]


def test_a_checkpointed_loop_has_the_same_rules_and_no_stack():
    x = scalar("x")
    steps = tf.backprop_steps(power(x, 5, checkpoints=2), [x], {x: 2})
    assert [s.cotangents_out["x"] for s in of_rules(steps)] == [16] * 5
    assert not any(step.stacks for step in steps)


def test_nested_loops_give_a_stack_of_stacks():
    x = scalar("x")

    def outer(i, a):
        return i + 1, tf.while_loop(lambda j, b: j <= i, lambda j, b: (j + 1, b * x), [0, a])[1]

    y = tf.while_loop(lambda i, a: i < 2, outer, [0, tf.constant(1.0, tf.float64)])[1]
    rules = of_rules(tf.backprop_steps(y, x, {x: 3}))
    assert [(s.iteration, s.stacks) for s in rules] == [
        ((1, 1), {"stacks of b": [[1], [3, 9]], "b": [3, 9]}),
        ((1, 0), {"stacks of b": [[1], [3, 9]], "b": [3]}),
        ((0, 0), {"stacks of b": [[1]], "b": [1]}),
    ]


def test_the_picture_of_nested_loops_shows_the_whole_stack_of_stacks():
    x = scalar("x")

    def body(i, y):
        return i + 1, tf.while_loop(lambda k, _: k < i, lambda k, y: (k + 1, x * y), [0, y])[1]

    _, y = tf.while_loop(lambda i, _: i < 3, body, [1, x])
    steps = tf.backprop_steps(y, [x], {x: 2})
    shown = [re.findall(r">(\[[\d ]*])<", steps.picture(k).svg) for k in range(len(steps))]
    filling = [["[2]"], ["[4]", "[2]"], ["[4 8]", "[2]"]]
    emptying = [["[4]", "[2]"], ["[]", "[2]"], ["[2]"], ["[]"], []]
    assert [stacks for stacks, _ in itertools.groupby(shown)] == filling + emptying


def test_only_the_branch_that_an_iteration_took_is_undone():
    x = scalar("x")

    def body(i, h):
        return i + 1, tf.cond(tf.equal(i, 1), lambda: tf.exp(h), lambda: tf.sin(h))

    steps = tf.backprop_steps(tf.while_loop(lambda i, h: i < 3, body, [0, x])[1], x, {x: 1})
    assert [step.rule for step in of_rules(steps)] == ["SinGrad", "ExpGrad", "SinGrad"]
    assert steps[2].stacks["Exp"] == [None, pytest.approx(math.exp(math.sin(1))), None]


def test_the_stack_of_a_variable_holds_what_each_iteration_read():
    v, x = tf.Variable(2.0, name="v"), tf.constant(1.0)

    def body(i, h):
        product = h * v
        with tf.control_dependencies([product]), tf.control_dependencies([v.assign_add(1.0)]):
            return i + 1, tf.identity(product)

    steps = tf.backprop_steps(tf.while_loop(lambda i, h: i < 3, body, [0, x])[1], x)
    assert steps[2].stacks == {"v": [2, 3, 4]} and steps.gradients == [24]
    assert "stack of v" in steps.picture(2).svg


def test_a_variable_that_the_loop_does_not_write_has_no_stack():
    v = tf.Variable(2.0, name="v")
    y = tf.while_loop(lambda h: h < 9, lambda h: h * (2 * v), [1.0])
    assert tf.backprop_steps(y, v)[1].stacks == {"h": [1, 4]}


def test_a_users_rule_is_shown_as_it_is_even_if_wrong():
    x = scalar("x")
    outside = tf.constant(7.0, tf.float64, name="outside")

    @tf.custom_gradient
    def wrong(value):
        def wrong_rule(grad):
            return grad * outside

        return tf.sin(value), wrong_rule

    (step,) = tf.backprop_steps(wrong(x), x, {x: 0})
    assert (step.rule, step.formula) == ("wrong_rule", "x.grad += grad * outside")
    assert step.cotangents_out == {"x": 7}


def test_a_composite_is_one_step_and_rows_are_shown_dense():
    table = tf.Variable([1.0, 2.0, 3.0], name="table")
    steps = tf.backprop_steps(tf.reduce_mean(tf.gather(table, [2, 2, 0, 2])), table)
    assert [step.rule for step in steps] == ["MeanGrad", "GatherV2Grad"]
    assert steps[1].cotangents_out["table"].tolist() == [0.25, 0, 0.75]


def test_an_unconnected_x_has_no_steps():
    x, y = scalar("x"), scalar("y")
    steps = tf.backprop_steps(-y, x, {y: 1})
    assert (list(steps), steps.gradients) == ([], [None])
    assert "0 steps" in steps._repr_mimebundle_()["text/html"]


def test_the_session_keeps_its_variables_and_its_next_draw():
    v = tf.Variable(1.0)
    with tf.control_dependencies([v.assign_add(1.0)]):
        y = v * tf.random_normal([])
    with tf.Session(backend="numpy") as session:
        v.load(10.0)
        (slope,) = tf.backprop_steps(y, v).gradients
        assert session.run(v) == 10
        assert session.run(y) == 11 * slope


@pytest.mark.parametrize("fails", [False, True])
def test_the_graph_is_left_as_it_was(graph, run, fails):
    x = scalar("x")
    y = power(x, 3)
    before = [(op.name, len(op.outputs)) for op in graph.get_operations()]
    if fails:
        with pytest.raises(tf.errors.InvalidArgumentError, match="feed a value"):
            tf.backprop_steps(y, x)
    else:
        tf.backprop_steps(y, x, {x: 2})
    assert [(op.name, len(op.outputs)) for op in graph.get_operations()] == before
    (slope,) = tf.gradients(y, x)
    assert slope.name.startswith("gradients/") and run(slope, {x: 2}) == 12


def test_several_ys_are_refused():
    x = scalar("x")
    with pytest.raises(TypeError, match="one tensor"):
        tf.backprop_steps([x, -x], x, {x: 1})


def test_the_slider_moves_the_mark_and_the_text():
    x = scalar("x")
    slider, view = tf.backprop_steps(tf.exp(tf.sin(x)), x, {x: 0}).slider().children
    for position, name in [(0, "Exp"), (1, "Sin")]:
        slider.value = position
        assert f"step {position}: {name}Grad" in view.value
        assert re.findall(r'current"><title>(\w+)', view.value) == [name]
    assert slider.max == 1


def test_the_static_form_is_in_the_same_output_and_stays_small():
    x = scalar("x\\>")
    bundle = tf.backprop_steps(power(x, 500), x, {x: 1})._repr_mimebundle_()
    assert "application/vnd.jupyter.widget-view+json" in bundle
    assert "x\\>.grad = 500" in html.unescape(bundle["text/html"])
    assert len(bundle["text/html"]) < 20_000 and len(bundle["text/plain"]) < 6_000


@pytest.mark.parametrize(
    "seed", [2, 6, *(pytest.param(s, marks=pytest.mark.full) for s in range(7, 27))]
)
def test_random_programs_agree_with_their_unrolled_derivatives(seed):
    floats, directions, integers = draws(seed)
    xs = [tf.placeholder(tf.float64, shape, name=f"x{k}") for k, shape in enumerate(SHAPES)]
    counts = [tf.placeholder(tf.int32, []) for _ in integers]
    feeds = dict(zip(xs + counts, floats + integers, strict=True))
    loss = tf.reduce_sum(loss_of(Graphs(), seed, xs, counts))
    slopes = tf.gradients(loss, xs, unconnected_gradients="zero")
    along = sum(tf.reduce_sum(tf.multiply(g, v)) for g, v in zip(slopes, directions, strict=True))
    for y, wanted in zip([loss, along], expected(seed)[1:], strict=True):
        steps = tf.backprop_steps(y, xs, feeds)
        pairs = zip(steps.gradients, floats, strict=True)
        found = np.concatenate([np.ravel(0 * x if g is None else g) for g, x in pairs])
        np.testing.assert_allclose(found, wanted, 1e-8, 1e-9)
        assert MARK in steps.picture(0).svg
    assert 'class="box gradient"' in tf.draw([loss, slopes], feeds).svg


def test_the_steps_of_a_picked_result_are_at_the_users_own_ops():
    xs = tf.constant(np.zeros(100), name="xs")

    def step(i, total):
        return i + 1, total + tf.sin(xs, name="wave")[i]

    steps = tf.backprop_steps(tf.while_loop(lambda i, _: i < 1, step, (0, xs[0] * 0))[1], [xs])
    (shown,) = (str(step) for step in steps if step.rule == "SinGrad")
    assert shown.startswith("SinGrad at wave, iteration 0: xs.grad += ")
    assert steps.gradients[0].tolist() == [1, *[0] * 99]


def test_a_map_undoes_each_element_by_itself_and_stacks_nothing():
    x, w = tf.placeholder(tf.float64, [3], name="x"), scalar("w")
    steps = tf.backprop_steps(
        tf.map_fn(lambda a: tf.square(a * w), x), [x, w], {x: [1, 2, 3], w: 2}
    )
    assert not any(step.stacks for step in steps)
    assert steps[1].formula == "recompute and undo 3 elements, each by itself"
    products = [(s.iteration, s.cotangents_out["w"]) for s in steps if s.rule == "MulGrad"]
    assert products == [((0,), 4), ((1,), 16), ((2,), 36)]
    assert steps[-2].formula == "x.grad += add_at(0, [element], grad)"
    assert steps[-2].cotangents_out["x"].tolist() == [0, 0, 24]


@pytest.mark.parametrize("again", [tf.vmap, tf.recompute_grad])
def test_a_loop_that_is_computed_again_fills_its_stacks_on_the_way_back(again):
    x = tf.placeholder(tf.float64, [1], name="x")
    y = again(lambda a: tf.while_loop(lambda p: tf.reduce_sum(p) < 9, lambda p: p * p, [a]))(x)
    steps = [step for step in tf.backprop_steps(y, [x], {x: [2]}) if step.kind != "rule"]
    assert [step.kind for step in steps] == ["enter", "push", "push", "enter", "leave", "leave"]
    assert np.ravel(steps[2].stacks["p"]).tolist() == [2, 4] and not steps[-1].stacks
