"""`tf.contrib.rnn`: recurrent cells and networks."""

from autodiff.training.recurrent.rnn_cell import *
from autodiff.training.recurrent.running import (
    static_bidirectional_rnn as static_bidirectional_rnn,
)
from autodiff.training.recurrent.running import static_rnn as static_rnn
from autodiff.training.recurrent.wrappers import OutputProjectionWrapper as OutputProjectionWrapper
