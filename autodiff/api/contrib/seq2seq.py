"""`tf.contrib.seq2seq`: the loss over a batch of sequences."""

from autodiff.training.recurrent.sequences import sequence_loss as sequence_loss
