"""`tf.contrib.layers`: initializers, regularizers and layers."""

from autodiff.namespaces import publish as _publish
from autodiff.training.layers.contributed import *
from autodiff.training.losses.regularizers import *
from autodiff.training.variables.xavier import *

_publish(__name__)
