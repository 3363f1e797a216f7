"""`tf.version`: the release of TensorFlow whose API this library follows."""

from autodiff.api.namespaces import publish as _publish

__all__ = ["VERSION"]

VERSION = "1.15.5"

_publish(__name__)
