"""The recurrent names of `tf.nn`."""

from autodiff.training import rnn_cell
from autodiff.training.recurrent import dynamic_rnn, static_rnn

__all__ = ["dynamic_rnn", "rnn_cell", "static_rnn"]
