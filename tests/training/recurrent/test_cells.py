import numpy as np
import pytest

import autodiff as tf
from autodiff.nn import dynamic_rnn, rnn_cell, static_rnn


def unroll(cell, **how):
    return dynamic_rnn(cell, tf.ones([2, 4, 3]), dtype=tf.float32, **how)


def step(cell, **how):
    return cell(tf.ones([2, 3]), cell.zero_state(2, tf.float32), **how)


def names():
    return [variable.op.name for variable in tf.global_variables()]


class OwnCell(rnn_cell.RNNCell):
    state_size = output_size = 2

    def call(self, inputs, state):
        output = inputs @ tf.get_variable("w", [3, 2]) + state
        return output, output


class Built2Cell(rnn_cell.RNNCell):
    state_size = output_size = 2

    def build(self, inputs_shape):
        self.w = self.add_variable("w", [inputs_shape[-1], 2])

    def call(self, inputs, state):
        return inputs @ self.w, state


class OlderCell(rnn_cell.RNNCell):
    state_size = output_size = 2

    def __init__(self):
        pass

    def __call__(self, inputs, state, scope=None):
        with tf.variable_scope(scope or "older"):
            return inputs @ tf.get_variable("w", [3, 2]), state


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (
            lambda: rnn_cell.BasicRNNCell(2),
            {"basic_rnn_cell/kernel": [5, 2], "basic_rnn_cell/bias": [2]},
        ),
        (
            lambda: rnn_cell.BasicLSTMCell(2),
            {"basic_lstm_cell/kernel": [5, 8], "basic_lstm_cell/bias": [8]},
        ),
        (
            lambda: rnn_cell.GRUCell(2),
            {
                "gru_cell/gates/kernel": [5, 4],
                "gru_cell/gates/bias": [4],
                "gru_cell/candidate/kernel": [5, 2],
                "gru_cell/candidate/bias": [2],
            },
        ),
        (
            lambda: rnn_cell.LSTMCell(2, use_peepholes=True, num_proj=4),
            {
                "lstm_cell/kernel": [7, 8],
                "lstm_cell/bias": [8],
                "lstm_cell/w_f_diag": [2],
                "lstm_cell/w_i_diag": [2],
                "lstm_cell/w_o_diag": [2],
                "lstm_cell/projection/kernel": [2, 4],
            },
        ),
        (
            lambda: rnn_cell.MultiRNNCell([OwnCell(), rnn_cell.BasicRNNCell(1, name="top")]),
            {
                "multi_rnn_cell/cell_0/own_cell/w": [3, 2],
                "multi_rnn_cell/cell_1/top/kernel": [3, 1],
                "multi_rnn_cell/cell_1/top/bias": [1],
            },
        ),
        (Built2Cell, {"built2_cell/w": [3, 2]}),
    ],
)
def test_variables_have_the_names_and_shapes_of_tensorflows_checkpoints(make, expected):
    cell = make()
    unroll(cell)
    assert cell.trainable_variables == cell.weights == tf.trainable_variables()
    found = [(v.op.name, v.shape.as_list()) for v in cell.variables]
    assert found == [("rnn/" + name, shape) for name, shape in expected.items()]


def test_kernels_take_the_scopes_initializer_and_only_a_grus_gates_start_with_a_bias(run):
    with tf.variable_scope("", initializer=tf.constant_initializer(3)):
        for cell in rnn_cell.GRUCell(1), rnn_cell.LSTMCell(1), rnn_cell.BasicRNNCell(1):
            step(cell)
    run(tf.global_variables_initializer())
    assert [value.mean() for value in run(tf.global_variables())] == [3, 1, 3, 0, 3, 0, 3, 0]


def test_a_cells_own_initializers_win(run):
    two, five = tf.constant_initializer(2), tf.constant_initializer(5)
    step(rnn_cell.GRUCell(1, kernel_initializer=two, bias_initializer=five))
    step(rnn_cell.LSTMCell(1, initializer=two, num_proj=1))
    run(tf.global_variables_initializer())
    assert [value.mean() for value in run(tf.global_variables())] == [2, 5, 2, 5, 2, 0, 2]


@pytest.mark.parametrize(
    "make",
    [
        lambda: rnn_cell.GRUCell(2),
        OwnCell,
        Built2Cell,
        lambda: rnn_cell.MultiRNNCell([OlderCell()]),
    ],
)
def test_one_cell_keeps_its_variables_wherever_it_is_called(make):
    cell = make()
    unroll(cell)
    first = names()
    unroll(cell, scope="other")
    static_rnn(cell, [tf.ones([2, 3])] * 2, dtype=tf.float32)
    step(cell)
    assert names() == first


def test_static_rnn_shares_the_variables_of_a_cell_that_does_not():
    static_rnn(OlderCell(), [tf.ones([2, 3])] * 3, dtype=tf.float32)
    assert names() == ["rnn/older/w"]
    assert not tf.get_variable_scope().reuse


def test_a_second_network_in_one_scope_must_ask_to_share():
    unroll(rnn_cell.BasicRNNCell(2))
    with pytest.raises(ValueError, match="rnn/basic_rnn_cell/kernel already exists"):
        unroll(rnn_cell.BasicRNNCell(2))
    unroll(rnn_cell.BasicRNNCell(2, reuse=True))
    with tf.variable_scope("", reuse=True):
        unroll(rnn_cell.BasicRNNCell(2))
    assert len(names()) == 2


def test_cells_called_directly_are_numbered_unless_given_a_scope():
    for scope in None, None, "mine":
        step(rnn_cell.BasicRNNCell(2), scope=scope)
    assert names()[::2] == ["basic_rnn_cell/kernel", "basic_rnn_cell_1/kernel", "mine/kernel"]


def test_a_cell_can_be_built_before_it_is_called():
    cell = rnn_cell.BasicRNNCell(2, dtype=tf.float64, trainable=False)
    cell.build([None, 3])
    dynamic_rnn(cell, np.ones([2, 4, 3]), dtype=tf.float64)
    assert names() == ["basic_rnn_cell/kernel", "basic_rnn_cell/bias"]
    assert cell.non_trainable_variables == tf.global_variables()


def test_a_custom_getters_tensors_serve_every_loop_that_the_cell_is_in(run):
    cell = rnn_cell.BasicRNNCell(2, activation="linear")
    with tf.variable_scope("a", custom_getter=lambda getter, **kwargs: 0 * getter(**kwargs) + 1):
        states = [unroll(cell)[1], unroll(cell)[1]]
    run(tf.global_variables_initializer())
    np.testing.assert_array_equal(run(states), np.full([2, 2, 2], 4 * (1 + 2 + 4 + 8)))


@pytest.mark.parametrize("is_made_inside", [False, True])
def test_a_cell_works_in_a_body_that_is_called_again(run, is_made_inside):
    outer = rnn_cell.BasicRNNCell(2)

    def body(rows):
        output, _ = step(rnn_cell.BasicRNNCell(2) if is_made_inside else outer)
        return tf.concat([rows, output], 0)

    rows = tf.while_loop(lambda rows: tf.size(rows) < 8, body, [tf.zeros([0, 2])])
    assert names() == ["basic_rnn_cell/kernel", "basic_rnn_cell/bias"]
    run(tf.global_variables_initializer())
    assert run(rows).shape == (4, 2)


def test_zero_state_is_nested_as_the_state_size():
    cell = rnn_cell.MultiRNNCell([rnn_cell.GRUCell(2), rnn_cell.LSTMCell(3, num_proj=1)])
    first, second = cell.zero_state(tf.placeholder(tf.int32, []), tf.float64)
    assert [x.shape.as_list() for x in (first, *second)] == [[None, 2], [None, 3], [None, 1]]
    assert second.dtype is tf.float64


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda: rnn_cell.GRUCell(0), ValueError, "positive integer"),
        (lambda: rnn_cell.GRUCell(2, "soft"), ValueError, "activation must be"),
        (lambda: rnn_cell.LSTMCell(2, proj_clip=1.0), ValueError, "needs num_proj"),
        (lambda: rnn_cell.LSTMCell(2)(tf.ones([2, 3]), tf.ones([2, 2])), ValueError, "a pair"),
        (lambda: rnn_cell.GRUCell(2)(tf.ones([3]), tf.ones([2])), ValueError, "batch, depth"),
        (lambda: rnn_cell.GRUCell(2)([tf.ones([1, 3])], tf.ones([1, 2])), ValueError, "one input"),
        (lambda: rnn_cell.MultiRNNCell([]), ValueError, "at least one"),
        (lambda: rnn_cell.MultiRNNCell(OwnCell()), TypeError, "list or tuple"),
        (lambda: rnn_cell.MultiRNNCell([rnn_cell.LSTMCell(1)], False), ValueError, "one tensor"),
        (lambda: rnn_cell.MultiRNNCell([OwnCell()])(tf.ones([1, 3]), ()), ValueError, "each of"),
        (lambda: unroll(rnn_cell.RNNCell()), NotImplementedError, "must define state_size"),
    ],
)
def test_bad_arguments_are_refused(build, error, message):
    with pytest.raises(error, match=message):
        build()


def test_one_cell_in_two_layers_is_logged_and_a_class_is_refused(caplog):
    rnn_cell.MultiRNNCell([rnn_cell.GRUCell(3)] * 2)
    assert "share their weights" in caplog.text
    with pytest.raises(TypeError, match="takes cells"):
        rnn_cell.MultiRNNCell([rnn_cell.GRUCell])


def test_the_initial_state_is_for_one_batch_size():
    with pytest.raises(ValueError, match="batch_size is 4"):
        rnn_cell.GRUCell(2).get_initial_state(tf.ones([3, 1]), 4)
