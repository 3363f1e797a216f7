"""`tf.version`: the release of TensorFlow whose API this library follows."""

__all__ = ["VERSION"]

VERSION = "1.15.5"
