import numpy as np

import autodiff as tf


class Total(tf.nn.rnn_cell.RNNCell):
    state_size = output_size = 1

    def call(self, inputs, state):
        return state + inputs, state + inputs


def test_the_backward_pass_starts_at_each_sequences_own_end(run):
    x = np.float32([[1, 2, 4], [1, 2, np.nan]])[..., None]
    how = {"sequence_length": [3, 2], "dtype": tf.float32}
    outputs, _ = tf.nn.bidirectional_dynamic_rnn(Total(), Total(), x, **how)
    steps, *_ = tf.nn.static_bidirectional_rnn(Total(), Total(), tf.unstack(x, axis=1), **how)
    wanted = [[[1, 7], [3, 6], [7, 4]], [[1, 3], [3, 2], [0, 0]]]
    assert run(tf.concat(outputs, 2)).tolist() == run(tf.stack(steps, 1)).tolist() == wanted
