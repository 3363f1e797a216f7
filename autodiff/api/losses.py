"""`tf.losses`: weighted losses, and the collections that hold them."""

from autodiff.api.namespaces import publish as _publish
from autodiff.training.losses.collecting import *
from autodiff.training.losses.standard import *
from autodiff.training.losses.weighting import *

_publish(__name__)
