"""`tf.contrib.training`: hyperparameters."""

from autodiff.api.namespaces import publish as _publish
from autodiff.training.hyperparameters import *

_publish(__name__)
