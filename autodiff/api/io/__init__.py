"""`tf.io`: only `gfile`."""

from autodiff.api.io import gfile
from autodiff.api.namespaces import publish as _publish

__all__ = ["gfile"]

_publish(__name__)
