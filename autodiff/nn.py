"""`tf.nn`: activations, layers and losses."""

from autodiff.ops.nn import *
from autodiff.ops.ranking import *
from autodiff.ops.transcendental import sigmoid as sigmoid
from autodiff.ops.transcendental import tanh as tanh
