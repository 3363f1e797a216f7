"""Faults in the rules of loops, branches and lists themselves."""

import dataclasses

import numpy as np
import pytest

import autodiff as tf
from autodiff.gradients.registry import RULES
from tests.checking.planting import overriding, repeat, sine

check = tf.test.check_gradients


@pytest.fixture
def spoil(monkeypatch):
    """Makes our rule for the ops of a type, or for the chosen ones, give 3% too much."""

    def spoil(op_type, is_chosen=lambda op: True):
        rule = RULES[op_type]

        def spoiled(op, given):
            if not rule.takes_sweep:
                return rule.function(op, 1.03 * given)
            for y in op.outputs if is_chosen(op) else ():
                if not y.spec.depth and (total := given.total(y)):
                    given.add(y, total._replace(value=0.03 * total.value))
            return rule.function(op, given)

        monkeypatch.setitem(RULES, op_type, dataclasses.replace(rule, function=spoiled))

    return spoil


def point(dtype=tf.float64):
    return tf.constant([0.9, 0.6], dtype)


@pytest.mark.parametrize("op_type", ["ListRead", "While", "Cond"])
def test_the_rule_of_a_list_a_loop_or_a_branch_is_blamed(op_type, spoil):
    spoil(op_type)
    x = point()
    items = tf.TensorArray(x.dtype, 2).unstack(x)
    y = repeat(2, lambda i, v: tf.cond(i > 0, lambda: v * items.read(i), lambda: tf.sin(v)), x)
    report = check(y * x, [x])
    assert (report.verdict, report.culprit.type) == ("wrong", op_type)
    assert "1.03 times" in report.hint


@pytest.mark.parametrize("name", ["outer", "inner", "other"])
@pytest.mark.parametrize("checkpoints", [None, pytest.param(2, marks=pytest.mark.full)])
def test_among_several_loops_the_right_one_is_blamed(name, checkpoints, spoil):
    w = tf.Variable(point(tf.float32))

    def step(i, v):
        return repeat(i + 1, lambda j, u: tf.sin(u * w), v, name="inner") + w

    y = repeat(3, step, w, name="outer", checkpoints=checkpoints)
    y = repeat(2, lambda i, v: v * w, y, name="other")
    spoil("While", lambda op: op.name.split("/")[-2] == name)
    assert check(y, [w]).culprit.name.split("/")[-2] == name


def test_a_scan_that_drops_a_captured_tensor_is_blamed(monkeypatch):
    rows, rate = tf.constant(np.linspace(0.2, 1, 6).reshape(3, 2)), point()
    y = tf.scan(lambda v, row: tf.sin(v * rate + row), rows)
    rule = RULES["While"]

    def forgetful(op, sweep):
        rule.function(op, sweep)
        sweep.withdraw(rate)

    monkeypatch.setitem(RULES, "While", dataclasses.replace(rule, function=forgetful))
    report = check(y, [rows, rate])
    assert (report.culprit.type, report.worst.x) == ("While", rate)


@pytest.mark.parametrize("op_type", ["While", "Cond"])
def test_a_fault_that_starts_at_the_second_order_is_traced_to_the_users_op(op_type, spoil):
    x = point()
    y = repeat(2, lambda i, v: tf.cond(i > 0, lambda: v * x, lambda: tf.sin(v)), x)
    spoil(op_type, lambda op: op.name.startswith("gradients"))
    report = check(y, [x], order=2)
    assert (report.verdict, report.order, report.culprit.type) == ("wrong", 2, op_type)


@pytest.mark.parametrize(("factor", "verdict"), [(8.0, "ok"), (6.0, "wrong")])
def test_a_users_rule_for_a_loop_is_checked(factor, verdict):
    def rule(op, *grads):
        pairs = zip(op.inputs, grads, strict=False)
        shares = [factor * grad if x.dtype.is_floating else None for x, grad in pairs]
        return shares + [None] * (len(op.inputs) - len(shares))

    x = point()
    with overriding("While", rule):
        y = repeat(3, lambda i, v: 2 * v, x)
    assert check(y, [x]).verdict == verdict


def test_a_loop_is_not_blamed_for_iterations_that_the_audit_has_no_room_for(monkeypatch):
    monkeypatch.setattr("autodiff.checking.sites._MOST_RECORDED_ELEMENTS", 20)
    x = point()
    y = repeat(9, lambda i, v: sine(v, tf.where(i > 0, tf.ones_like(x), 2 + 0 * x)), x)
    assert "no single rule accounts" in check(y, [x]).reason


def test_a_linear_rule_that_also_spoils_its_mask_is_blamed(monkeypatch):
    rule = RULES["Reshape"]
    negated = dataclasses.replace(rule, function=lambda op, grad: rule.function(op, -grad))
    monkeypatch.setitem(RULES, "Reshape", negated)
    x = point()
    column = tf.reshape(tf.sqrt(tf.sqrt(x)), [2, 1])
    assert check(column[0], [x]).culprit is column.op


def test_a_loop_is_not_blamed_for_a_rule_inside_it():
    x = point()
    y = repeat(2, lambda i, v: tf.cond(i > 0, lambda: sine(v, 1.03), lambda: v * x), x)
    assert check(y, [x]).culprit.type == "Sin"


def computed_again(f, x):
    """`f` in a loop, in a function of `recompute_grad`, in a map."""
    return tf.vmap(tf.recompute_grad(lambda a: repeat(2, lambda i, v: f(v), a)))(x)


def test_a_map_and_a_recomputed_function_pass():
    x = point()
    assert check(computed_again(lambda v: tf.sin(v * x[0]), x), [x], order=2).verdict == "ok"


@pytest.mark.parametrize("op_type", ["Sin", "While", "Recompute"])
def test_the_rule_of_a_recomputed_function_or_one_inside_it_or_a_map_is_blamed(op_type, spoil):
    spoil(op_type)
    x = point()
    report = check(computed_again(lambda v: tf.sin(v * x[0]), x), [x])
    assert (report.verdict, report.culprit.type) == ("wrong", op_type)


def test_a_map_that_drops_a_captured_tensor_is_blamed(monkeypatch):
    x, rate, rule = point(), point(), RULES["Map"]

    def forgetful(op, sweep):
        rule.function(op, sweep)
        sweep.withdraw(rate)

    monkeypatch.setitem(RULES, "Map", dataclasses.replace(rule, function=forgetful))
    report = check(tf.map_fn(lambda a: tf.reduce_sum(tf.sin(a * rate)), x), [x, rate])
    assert (report.culprit.type, report.worst.x) == ("Map", rate)
