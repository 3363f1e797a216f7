"""`tf.contrib.opt`: optimizers from outside `tf.train`."""

from autodiff.api.namespaces import publish as _publish
from autodiff.training.optimizers.scipy_interface import *

_publish(__name__)
