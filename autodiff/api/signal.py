"""`tf.signal`: Fourier and cosine transforms."""

from autodiff.ops.signal.cosine import dct as dct
from autodiff.ops.signal.cosine import idct as idct
from autodiff.ops.signal.fourier import *
