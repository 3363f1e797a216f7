"""`tf.io`: only `gfile`."""

from autodiff.api.io import gfile

__all__ = ["gfile"]
