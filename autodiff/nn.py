"""`tf.nn`: activations, layers and losses."""

from autodiff.ops.activations import *
from autodiff.ops.convolution import *
from autodiff.ops.cross_entropies import *
from autodiff.ops.embedding import *
from autodiff.ops.nn import *
from autodiff.ops.normalization import *
from autodiff.ops.pooling import *
from autodiff.ops.ranking import *
from autodiff.ops.regularization import *
from autodiff.ops.softmax import *
from autodiff.ops.transcendental import sigmoid as sigmoid
from autodiff.ops.transcendental import tanh as tanh
from autodiff.training.recurrent_names import *
