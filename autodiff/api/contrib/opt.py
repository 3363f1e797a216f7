"""`tf.contrib.opt`: optimizers from outside `tf.train`."""

from autodiff.training.optimizers.scipy_interface import *
