"""`tf.spectral`: the older name of `tf.signal`."""

from autodiff.api.signal import *
