"""`tf.contrib.legacy_seq2seq`: a decoder and losses, for sequences given as lists of steps."""

from autodiff.training.recurrent.sequences import listed_sequence_loss as sequence_loss
from autodiff.training.recurrent.sequences import rnn_decoder as rnn_decoder
from autodiff.training.recurrent.sequences import (
    sequence_loss_by_example as sequence_loss_by_example,
)
