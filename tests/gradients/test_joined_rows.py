"""Gathered rows keep their form on the way back through a `concat`, as far as a variable."""

import numpy as np
import pytest

import autodiff as tf
from tests.training.optimizers.cases import BATCHES, CASES, JOININGS, RATE, START, expected, loss_of


@pytest.mark.parametrize("join", JOININGS.values(), ids=JOININGS)
def test_momentum_moves_a_joined_table_as_it_does_a_whole_one(join, session):
    table, rows = join(tf, tf.Variable), tf.placeholder(tf.int64, [4])
    step = CASES["momentum"].make(tf.train, RATE).minimize(loss_of(tf, table, rows, True))
    session.run(tf.global_variables_initializer())
    for batch in BATCHES:
        session.run(step, {rows: batch})
    np.testing.assert_allclose(session.run(table), expected(CASES["momentum"], True)[0])


def test_unselected_rows_add_nothing_and_the_rows_have_a_gradient(run):
    table = tf.Variable([4.0, -1.0, 9.0])
    found = tf.gather(tf.concat([[1.0], table], 0), [3, 0, 2, 1, 1])
    (rows,) = tf.gradients(tf.where(found > 0, tf.sqrt(found), tf.zeros(5)), table)
    (again,) = tf.gradients(rows.values, table)
    run(table.initializer)
    assert run(rows).indices.tolist() == [2, 1, 0, 0]
    np.testing.assert_allclose(run(tf.convert_to_tensor(rows)), [1 / 2, 0, 1 / 6], 1e-6)
    np.testing.assert_allclose(run(tf.convert_to_tensor(again)), [-1 / 16, 0, -1 / 108], 1e-6)


def test_another_use_of_the_whole_makes_the_gradient_dense(run):
    table = tf.Variable(START)
    joined = tf.concat([START, table], 0)
    run(table.initializer)
    for whole in (table, joined):
        (slope,) = tf.gradients([tf.gather(joined, [7]), whole], table)
        assert run(slope)[:, 0].tolist() == [1, 2, 1, 1, 1, 1]
