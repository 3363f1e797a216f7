"""`tf.nn`: activations, layers and losses."""

from autodiff.ops.arrays.counting import zero_fraction as zero_fraction
from autodiff.ops.arrays.ranking import *
from autodiff.ops.math.transcendental import sigmoid as sigmoid
from autodiff.ops.math.transcendental import tanh as tanh
from autodiff.ops.nn.activations import *
from autodiff.ops.nn.convolution import *
from autodiff.ops.nn.cross_entropies import *
from autodiff.ops.nn.embedding import *
from autodiff.ops.nn.nn import *
from autodiff.ops.nn.normalization import *
from autodiff.ops.nn.pooling import *
from autodiff.ops.nn.softmax import *
from autodiff.training.losses.candidates import *
from autodiff.training.losses.sampled import *
from autodiff.training.recurrent import rnn_cell as rnn_cell
from autodiff.training.recurrent.running import *
