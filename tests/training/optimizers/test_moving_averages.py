import numpy as np
import pytest

import autodiff as tf

Average = tf.train.ExponentialMovingAverage


def test_an_average_starts_from_the_same_random_draw_and_follows_the_step(run):
    w, averages = tf.Variable(tf.random_normal([3], dtype=tf.float64)), Average(0.75)
    with tf.control_dependencies([w.assign_add(np.ones(3))]):
        update = averages.apply()
    run(tf.global_variables_initializer())
    start = run(w)
    run(update), run(update)
    np.testing.assert_allclose(run(averages.average(w)) - start, 0.75 * 0.25 + 0.25 * 2)
    assert tf.trainable_variables() == tf.moving_average_variables() == [w]


@pytest.mark.parametrize(("count", "decay"), [(0, 0.1), (2, 0.25), (1000, 0.5)])
def test_few_updates_lower_the_decay(count, decay, run):
    x, averages = tf.constant(1.0), Average(0.5, tf.Variable(count))
    update = averages.apply([x])
    run(tf.global_variables_initializer())
    run(update)
    assert run(averages.average(x)) == pytest.approx(1 - decay)


@pytest.mark.parametrize(("zero_debias", "total_weight"), [(False, 1), (True, 7 / 8)])
def test_a_tensor_is_averaged_from_zero_in_a_loop(zero_debias, total_weight, session):
    averages, tracked = Average(0.5, zero_debias=zero_debias), []

    def body(x):
        tracked.append(x * 8)
        with tf.control_dependencies([averages.apply(tracked)]):
            return x + 1

    loop = tf.while_loop(lambda x: x < 4, body, [1.0])
    session.run(tf.global_variables_initializer())
    session.run(loop)
    assert session.run(averages.average(tracked[0])) == pytest.approx((1 + 4 + 12) / total_weight)


def test_two_update_ops_keep_one_debiased_average(run):
    x, averages = tf.placeholder(tf.float32, []), Average(0.5, zero_debias=True)
    first, second = averages.apply([x]), averages.apply([x])
    run(tf.global_variables_initializer())
    run(first, {x: 3}), run(second, {x: 6})
    assert run(averages.average(x)) == 5


def test_batch_statistics_are_averaged_in_the_training_branch(run):
    x, is_training = tf.placeholder(tf.float32, [None, 1]), tf.placeholder(tf.bool, [])
    (mean, _), averages = tf.nn.moments(x, [0]), Average(0.75)

    def updating():
        with tf.control_dependencies([averages.apply([mean])]):
            return tf.identity(mean)

    used = tf.cond(is_training, updating, lambda: averages.average(mean))
    run(tf.global_variables_initializer())
    seen = [run(used, {x: [[6], [10]], is_training: flag})[0] for flag in (True, False, False)]
    assert seen == [8, 2, 2]


def test_variables_to_restore_puts_averages_under_the_weights():
    w, count = tf.Variable(1.0, name="w"), tf.train.create_global_step()
    table = tf.get_variable("table", [4], partitioner=tf.fixed_size_partitioner(2))
    averages = Average(0.9, name="Mean")
    assert averages.average(w) is None
    wanted = {"w/Mean": w, "table/Mean": list(table), "global_step": count}
    assert averages.variables_to_restore() == wanted
    assert averages.variables_to_restore([w]) == {
        "w/Mean": w,
        "table": list(table),
        "global_step": count,
    }
    averages.apply([w, table])
    assert averages.variables_to_restore() == wanted
    assert averages.average(w).op.name == averages.average_name(w) == "w/Mean"


def test_what_cannot_be_averaged_is_refused():
    with pytest.raises(TypeError, match="float variable or tensor"):
        Average(0.9).apply([tf.Variable(1)])
    x = tf.placeholder(tf.float32, [None])
    with pytest.raises(ValueError, match="shape must be known"):
        tf.cond(x[0] > 0, lambda: Average(0.9).apply([x * 2]), tf.no_op)


@pytest.mark.parametrize(("zero_debias", "wanted"), [(False, 0.81 * 5 + 0.29), (True, 0.29 / 0.19)])
def test_assign_moving_average_follows_its_formula(zero_debias, wanted, session):
    average, value = tf.Variable(np.float64(5), name="mean"), tf.placeholder(tf.float64, [])
    update = tf.train.assign_moving_average(average, value, 0.9, zero_debias)
    names = ["mean", "mean/biased", "mean/local_step"][: 3 if zero_debias else 1]
    assert [v.op.name for v in tf.global_variables()] == names
    session.run(tf.global_variables_initializer())
    session.run(update, {value: 1})
    assert session.run(update, {value: 2}) == pytest.approx(wanted, rel=1e-14)


@pytest.mark.parametrize("reuse", [True, tf.AUTO_REUSE])
@pytest.mark.parametrize("scope", ["", "model"])
def test_a_scope_that_reuses_shares_the_debiasing(run, scope, reuse):
    with tf.variable_scope(scope or tf.get_variable_scope()):
        average = tf.get_variable("v", [])
        updates = [tf.train.assign_moving_average(average, 2.0, 0.5)]
        with tf.variable_scope(tf.get_variable_scope(), reuse=reuse):
            updates += [tf.train.assign_moving_average(average, x, 0.5) for x in (4.0, 8.0)]
    assert len(tf.global_variables()) == 3
    run(tf.global_variables_initializer())
    means = [2, (2 + 2 * 4) / 3, (2 + 2 * 4 + 4 * 8) / 7]
    np.testing.assert_allclose([run(update) for update in updates], means, rtol=1e-6)
