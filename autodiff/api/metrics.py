"""`tf.metrics`: measures that add up over many batches."""

from autodiff.training.losses.metrics import *
