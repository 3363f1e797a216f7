"""`tf.contrib.layers`: initializers, regularizers and layers."""

from autodiff.api.namespaces import publish as _publish
from autodiff.training.layers.contributed import *
from autodiff.training.layers.xavier import *
from autodiff.training.losses.regularizers import *

_publish(__name__)
