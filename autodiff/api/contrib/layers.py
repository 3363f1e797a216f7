"""`tf.contrib.layers`: initializers, regularizers and layers."""

from autodiff.training.layers.contributed import *
from autodiff.training.losses.regularizers import *
