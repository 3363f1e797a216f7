"""`tf.losses`: weighted losses, and the collections that hold them."""

from autodiff.training.losses.standard import *
from autodiff.training.losses.weighting import *
