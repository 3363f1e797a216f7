"""`tf.contrib.training`: hyperparameters."""

from autodiff.training.hyperparameters import *
