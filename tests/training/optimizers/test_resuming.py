"""An optimizer's state goes through checkpoints, so that training goes on as if never stopped."""

import numpy as np
import pytest

import autodiff as tf
from tests.training.optimizers.cases import BATCHES, CASES, RATE, START, expected, loss_of


def model(case, parts):
    partitioner = tf.fixed_size_partitioner(parts) if parts else None
    table = tf.get_variable("table", initializer=START, partitioner=partitioner)
    rows, optimizer = tf.placeholder(tf.int32, [4]), case.make(tf.train, RATE)
    found = tf.nn.embedding_lookup(table, rows, partition_strategy="div")
    step = optimizer.minimize(loss_of(tf, found, tf.range(4), False))
    return table, optimizer, lambda batches: [step.run({rows: batch}) for batch in batches]


@pytest.mark.parametrize("name", ["centered", "adam"])
@pytest.mark.parametrize("parts", [(0, 0), (2, 3), (4, 0)], ids=str)
def test_a_saver_resumes_training_whatever_the_partitions(name, parts, tmp_path):
    with tf.Graph().as_default(), tf.Session(backend="numpy") as session:
        *_, train = model(CASES[name], parts[0])
        tf.global_variables_initializer().run()
        train(BATCHES[:2])
        path = tf.train.Saver().save(session, tmp_path / "model")
    with tf.Session(backend="numpy") as session:
        table, _, train = model(CASES[name], parts[1])
        tf.train.Saver().restore(session, path)
        train(BATCHES[2:])
        np.testing.assert_allclose((table * 1).eval(), expected(CASES[name], True)[0], rtol=1e-12)


def test_a_checkpoint_holds_slots_and_powers_under_tensorflows_keys(tmp_path):
    with tf.Graph().as_default(), tf.Session(backend="numpy"):
        table, optimizer, train = model(CASES["adam"], 0)
        tf.global_variables_initializer().run()
        train(BATCHES[:2])
        path = tf.train.Checkpoint(optimizer=optimizer, table=table).save(tmp_path / "model")
    paths = {
        key.removesuffix("/.ATTRIBUTES/VARIABLE_VALUE") for key, _ in tf.train.list_variables(path)
    }
    slots = {f"table/.OPTIMIZER_SLOT/optimizer/{name}" for name in "mv"}
    assert paths >= slots | {"table", "optimizer/beta1_power", "optimizer/beta2_power"}
    with tf.Session(backend="numpy"):
        table, optimizer, train = model(CASES["adam"], 0)
        status = tf.train.Checkpoint(optimizer=optimizer, table=table).restore(path)
        status.assert_consumed().run_restore_ops()
        train(BATCHES[2:])
        np.testing.assert_allclose(table.eval(), expected(CASES["adam"], True)[0], rtol=1e-12)


def test_slots_made_after_restore_was_called_are_restored_too(tmp_path):
    def checkpoint_and_step():
        w, optimizer = tf.Variable(0.0), tf.train.MomentumOptimizer(1.0, 0.5)
        return tf.train.Checkpoint(w=w, optimizer=optimizer), lambda: optimizer.minimize(-w)

    with tf.Graph().as_default(), tf.Session(backend="numpy"):
        checkpoint, build = checkpoint_and_step()
        step = build()
        tf.global_variables_initializer().run()
        step.run()
        path = checkpoint.save(tmp_path / "model")
    with tf.Session(backend="numpy"):
        checkpoint, build = checkpoint_and_step()
        status = checkpoint.restore(path)
        step = build()
        status.initialize_or_restore()
        step.run()
        assert checkpoint.w.eval() == 2.5


def test_averages_restore_in_place_of_the_weights(tmp_path):
    def weights(parts):
        table = tf.get_variable(
            "table", initializer=START, partitioner=tf.fixed_size_partitioner(parts)
        )
        return tf.Variable(8.0, name="w"), table, tf.train.ExponentialMovingAverage(0.75)

    with tf.Graph().as_default(), tf.Session(backend="numpy") as session:
        w, table, averages = weights(2)
        update = averages.apply()
        tf.global_variables_initializer().run()
        session.run([w.assign(0.0), table.assign(START * 0)])
        update.run()
        path = tf.train.Saver().save(session, tmp_path / "model")
    with tf.Session(backend="numpy") as session:
        w, table, averages = weights(3)
        tf.train.Saver(averages.variables_to_restore()).restore(session, path)
        assert w.eval() == 6
        np.testing.assert_allclose((table * 1).eval(), 0.75 * START)
