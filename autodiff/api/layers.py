"""`tf.layers`: layers as functions and as classes."""

from autodiff.api.namespaces import publish as _publish
from autodiff.training.layers.base import *
from autodiff.training.layers.convolutional import *
from autodiff.training.layers.core import *
from autodiff.training.layers.normalization import *

_publish(__name__)
