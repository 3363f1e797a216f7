"""`tf.io`: only `gfile`."""

from autodiff.io import gfile
from autodiff.namespaces import publish as _publish

__all__ = ["gfile"]

_publish(__name__)
