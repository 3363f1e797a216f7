import numpy as np
import pytest

import autodiff as tf

cells = tf.nn.rnn_cell


class Total(cells.RNNCell):
    state_size = output_size = 50

    def call(self, inputs, state):
        return inputs, state + inputs


def outputs_of(cell, steps=4):
    return tf.nn.dynamic_rnn(cell, tf.ones([2, steps, 50]), dtype=tf.float32)


def test_dropout_draws_anew_at_each_step_and_place(run):
    outputs, total = run(outputs_of(cells.DropoutWrapper(Total(), 0.5, 0.5, seed=1)))
    assert set(outputs.ravel()) == {0, 4}
    assert (outputs[:, 0] != outputs[:, 1]).any()
    assert (outputs.sum(1) < 2 * total).any()


def test_variational_dropout_keeps_one_mask_for_a_run(run):
    how = {"variational_recurrent": True, "input_size": 50, "dtype": tf.float32, "seed": 1}
    outputs = outputs_of(cells.DropoutWrapper(Total(), 0.5, **how))[0]
    first, second = run(outputs), run(outputs)
    assert set(first.ravel()) == {0, 2}
    assert (first == first[0, 0]).all() and (first != second).any()


def test_state_dropout_spares_the_memory_of_every_lstm(run):
    stack = cells.MultiRNNCell([cells.LSTMCell(20), cells.GRUCell(20)])
    _, state = outputs_of(cells.DropoutWrapper(stack, state_keep_prob=0.5, seed=1), 1)
    run(tf.global_variables_initializer())
    lstm, gru = run(state)
    assert lstm.c.all() and not lstm.h.all() and not gru.all()


def test_wrappers_add_no_scope_but_a_projection_does(run):
    inner = cells.DeviceWrapper(cells.ResidualWrapper(cells.BasicRNNCell(50)), "/cpu:0")
    cell = tf.contrib.rnn.OutputProjectionWrapper(inner, 3)
    outputs, state = outputs_of(cell)
    run(tf.global_variables_initializer())
    assert [variable.op.name for variable in cell.variables[::2]] == [
        "rnn/output_projection_wrapper/basic_rnn_cell/kernel",
        "rnn/output_projection_wrapper/kernel",
    ]
    wanted = (run(state) + 1) @ run(cell.variables[2])
    np.testing.assert_allclose(run(outputs)[:, -1], wanted, atol=1e-5)


def test_bad_dropout_is_refused():
    with pytest.raises(ValueError, match="output_keep_prob"):
        cells.DropoutWrapper(Total(), output_keep_prob=2)
    with pytest.raises(ValueError, match="needs dtype"):
        cells.DropoutWrapper(Total(), 0.5, variational_recurrent=True)
    with pytest.raises(TypeError, match="not a cell"):
        cells.DropoutWrapper([Total()])
