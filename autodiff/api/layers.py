"""`tf.layers`: layers as functions and as classes."""

from autodiff.training.layers.base import *
from autodiff.training.layers.convolutional import *
from autodiff.training.layers.core import *
from autodiff.training.layers.normalization import *
