"""`tf.metrics`: measures that add up over many batches."""

from autodiff.api.namespaces import publish as _publish
from autodiff.training.losses.curves import *
from autodiff.training.losses.metrics import *

_publish(__name__)
