"""What all optimizers share, and the interface for subclasses."""

import numpy as np
import pytest

import autodiff as tf


def descent(rate=0.25):
    return tf.train.GradientDescentOptimizer(rate)


def names(variables):
    return [variable.op.name for variable in variables]


def test_a_loss_fetched_with_its_step_is_the_one_before_it(run):
    w, count = tf.Variable(2.0), tf.train.create_global_step()
    loss = w * w
    step = descent().minimize(loss, count)
    run(tf.global_variables_initializer())
    assert [run([step, loss, count]) for _ in range(2)] == [[None, 4, 1], [None, 1, 2]]
    assert (step.name, tf.get_collection(tf.GraphKeys.TRAIN_OP)) == ("GradientDescent", [step])


@pytest.mark.parametrize("gate", ["GATE_NONE", "GATE_OP", "GATE_GRAPH"])
def test_every_gradient_is_taken_before_any_variable_moves(gate, run):
    a, b = tf.Variable(2.0), tf.Variable(4.0)
    step = descent().minimize(a * b, gate_gradients=getattr(tf.train.Optimizer, gate))
    run(tf.global_variables_initializer())
    run(step)
    assert run([a, b]) == [1, 3.5]


def test_compute_gradients_pairs_each_variable_with_its_weighted_gradient_or_none(run):
    used, unused, _ = tf.Variable([1.0, 2.0]), tf.Variable(1.0), tf.Variable(1.0, trainable=False)
    (gradient, first), second = descent().compute_gradients(used * used, grad_loss=[1.0, 10.0])
    run(used.initializer)
    assert (run(gradient).tolist(), first, second) == ([2, 40], used, (None, unused))
    assert [v for _, v in descent().compute_gradients(lambda: used * used)] == [used]


@pytest.mark.parametrize("form", [list, tuple, set, iter, lambda vs: {"k": [vs]}, lambda vs: vs[0]])
def test_only_the_variables_of_var_list_move(form, run):
    a, b = tf.Variable(2.0), tf.Variable(4.0)
    step = descent().minimize(a * b, var_list=form([a]))
    run(tf.global_variables_initializer())
    run(step)
    assert run([a, b]) == [1, 4]


def test_each_gradient_can_be_fed_by_itself(run):
    a, b = tf.Variable(0.0), tf.Variable(0.0)
    pairs = descent().compute_gradients(a + b)
    step = descent(1).apply_gradients(pairs)
    run(tf.global_variables_initializer())
    run(step, {pairs[0][0]: 5})
    assert run([a, b]) == [-5, -1]


@pytest.mark.parametrize("in_body", [lambda outer, w: outer, lambda outer, w: outer + w])
def test_a_loss_from_outside_the_loop_gets_a_warning(in_body):
    w = tf.Variable(1.0)
    outer = tf.square(w)

    def body(i):
        with tf.control_dependencies([descent().minimize(in_body(outer, w))]):
            return i + 1

    with pytest.warns(UserWarning, match="built outside this loop"):
        tf.while_loop(lambda i: i < 3, body, [0])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("from_layer", [False, True])
def test_penalties_in_a_body_follow_the_weights(run, from_layer):
    layer = tf.layers.Layer()
    w = (layer.add_weight if from_layer else tf.get_variable)(
        "w", [], initializer=tf.ones_initializer(), regularizer=tf.square
    )
    start = tf.stop_gradient(w)

    def body(i, x):
        loss = layer.losses[0] if from_layer else tf.losses.get_total_loss()
        with tf.control_dependencies([tf.train.GradientDescentOptimizer(0.25).minimize(loss * x)]):
            return i + 1, start

    run(w.initializer)
    run(tf.while_loop(lambda i, _: i < 3, body, [0, start]))
    assert run(w) == 1 / 8


def test_a_constraint_follows_the_step(run):
    w = tf.Variable([1.0, 8.0], constraint=lambda x: tf.clip_by_value(x, 0.75, 5))
    step = descent().minimize(w * w)
    run(w.initializer)
    run(step)
    assert run(w).tolist() == [0.75, 4]
    with pytest.raises(RuntimeError, match="constraint"):
        descent().minimize(tf.gather(w, [0]))


def test_a_step_in_a_branch_runs_only_when_the_branch_does(session):
    w, is_training = tf.Variable(0.0), tf.placeholder(tf.bool, [])
    loss = -w
    step = tf.cond(is_training, lambda: tf.train.MomentumOptimizer(1, 0.5).minimize(loss), tf.no_op)
    session.run(tf.global_variables_initializer())
    seen = [session.run([step, w], {is_training: flag})[1] for flag in (True, False, True)]
    assert seen == [1, 1, 2.5]


def test_a_schedule_given_as_a_function_advances_within_a_loop(run):
    w, count = tf.Variable(0.0), tf.train.create_global_step()
    optimizer = descent(lambda: tf.train.exponential_decay(1.0, count, 1, 0.5))

    def body(i):
        with tf.control_dependencies([optimizer.minimize(-w, count)]):
            return i + 1

    loop = tf.while_loop(lambda i: i < 3, body, [0])
    run(tf.global_variables_initializer())
    assert run([loop, w, count]) == [3, 1.75, 3]


def test_a_body_that_is_built_twice_makes_its_slots_once(run):
    w = tf.Variable(0.0, name="w")

    def body(losses):
        loss = -w
        with tf.control_dependencies([tf.train.AdamOptimizer(1.0).minimize(loss)]):
            return tf.concat([losses, [loss]], 0)

    losses = tf.while_loop(lambda losses: tf.size(losses) < 3, body, [tf.zeros([0])])
    made = ["w", "while/beta1_power", "while/beta2_power", "w/Adam", "w/Adam_1"]
    assert names(tf.global_variables()) == made
    run(tf.global_variables_initializer())
    np.testing.assert_allclose(run(losses), [0, -1, -2], rtol=1e-4)


def test_slots_are_named_in_the_variable_scope_and_escape_its_settings():
    with tf.variable_scope("net", regularizer=tf.nn.l2_loss, constraint=tf.abs):
        w = tf.get_variable("w", [2])
        tf.get_variable_scope().reuse_variables()
        optimizer = tf.train.AdamOptimizer()
        optimizer.minimize(w), optimizer.minimize(w * w)
    wanted = ["net/beta1_power", "net/beta2_power", "net/net/w/Adam", "net/net/w/Adam_1"]
    assert names(optimizer.variables()) == wanted
    assert optimizer.get_slot(w, "v").constraint is optimizer.get_slot(w, "other") is None
    assert len(tf.get_collection(tf.GraphKeys.REGULARIZATION_LOSSES)) == 1
    assert tf.trainable_variables() == [w]


def test_one_optimizer_serves_several_graphs():
    optimizer = tf.train.AdamOptimizer(0.5)
    for graph in (tf.Graph(), tf.Graph()):
        with graph.as_default():
            w = tf.Variable(1.0)
            loss = w * w
        step = optimizer.minimize(loss)
        with tf.Session(graph=graph, backend="numpy") as session:
            assert len(optimizer.variables()) == 4
            session.run(tf.global_variables_initializer())
            assert session.run([step, w])[1] == pytest.approx(0.5)


class Counting(tf.train.Optimizer):
    """Sets a variable to the sum of its squared gradients, and counts the steps."""

    def __init__(self):
        super().__init__(False, "Counting")

    def _create_slots(self, var_list):
        self.steps = self._create_non_slot_variable(0, "steps", var_list[0])
        for v in var_list:
            self._get_or_make_slot_with_initializer(
                v, tf.ones_initializer(), v.shape, v.dtype, "ones", self._name
            )
            self._get_or_make_slot(v, v.initialized_value(), "start", self._name)

    def _finish(self, update_ops, name_scope):
        return tf.group(*update_ops, self.steps.assign_add(1), name=name_scope)


class Plain(Counting):
    def _apply_dense(self, grad, var):
        return tf.assign_add(var, grad**2 * self.get_slot(var, "ones"))

    def _apply_sparse(self, grad, var):
        return tf.scatter_add(var, grad.indices, grad.values**2)


class Resource(Counting):
    def _apply_dense(self, grad, var):
        raise NotImplementedError

    def _resource_apply_dense(self, grad, var):
        return tf.assign_add(var, grad**2)

    def _resource_apply_sparse(self, grad, var, indices):
        return tf.scatter_add(var, indices, grad**2)


class OverPlain(tf.train.AdamOptimizer):
    _apply_sparse = Plain._apply_sparse

    def _apply_dense(self, grad, var):
        return tf.assign_add(var, grad**2)


class OverResource(tf.train.AdamOptimizer):
    _resource_apply_dense = Resource._resource_apply_dense
    _resource_apply_sparse = Resource._resource_apply_sparse


@pytest.mark.parametrize("kind", [Plain, Resource, OverPlain, OverResource])
def test_a_subclass_defines_either_kind_of_hook_and_gets_rows_without_repeats(kind, run):
    dense, table = tf.Variable(1.0), tf.Variable([0.0, 0.0, 0.0])
    step = kind().minimize(3 * dense + tf.reduce_sum(tf.gather(table, [2, 0, 2])))
    run(tf.global_variables_initializer())
    run(step)
    assert (run(dense), run(table).tolist()) == (10, [1, 0, 4])


def test_a_subclass_makes_slots_and_finishes_the_step(run):
    w, optimizer = tf.Variable(5.0, name="w"), Plain()
    step = optimizer.minimize(w)
    run(tf.global_variables_initializer())
    run(step), run(step)
    assert names(optimizer.variables()) == ["steps", "w/Counting", "w/Counting_1"]
    assert run([w, optimizer.get_slot(w, "start"), optimizer.steps]) == [7, 5, 2]


def test_a_subclass_that_lacks_a_hook_or_returns_no_op_is_told():
    class Forgetful(Counting):
        def _apply_dense(self, grad, var):
            var.assign_sub(grad)

    w = tf.Variable([1.0])
    with pytest.raises(NotImplementedError, match="Forgetful must define _apply_sparse"):
        Forgetful().minimize(tf.gather(w, 0))
    with pytest.raises(TypeError, match="Forgetful returned None"):
        Forgetful().minimize(w)


def test_a_subclass_that_refuses_rows_does_not_get_its_parents_step():
    class DenseOnly(tf.train.AdamOptimizer):
        def _apply_sparse(self, grad, var):
            raise NotImplementedError("no rows")

    with pytest.raises(NotImplementedError, match="no rows"):
        DenseOnly().minimize(tf.gather(tf.Variable([1.0]), 0))


def test_mistakes_are_refused_while_building():
    x = tf.constant(1.0)
    with pytest.raises(ValueError, match="No variables to optimize"):
        descent().minimize(x)
    w = tf.Variable(1.0, name="w")
    for message, call in {
        "No gradients provided.*w:0": lambda: descent().minimize(x),
        "No gradients provided": lambda: descent().apply_gradients([(None, w)]),
        "No variables provided": lambda: descent().apply_gradients(iter([])),
        "Invalid type": lambda: descent().minimize(tf.cast(w, tf.int32)),
        "gate_gradients": lambda: descent().minimize(w, gate_gradients=7),
        "needs a name": lambda: tf.train.AdamOptimizer(name=""),
    }.items():
        with pytest.raises(ValueError, match=message):
            call()
    with pytest.raises(NotImplementedError, match="a gradient and then a variable"):
        descent().apply_gradients([(w, x)])


def test_an_integer_variable_is_refused_rather_than_left_where_it_is():
    with pytest.raises(ValueError, match="Invalid type"):
        descent().apply_gradients([(4, tf.Variable(8))])
