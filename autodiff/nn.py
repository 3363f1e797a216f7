"""`tf.nn`: activations, layers and losses."""

from autodiff.namespaces import publish as _publish
from autodiff.ops.activations import *
from autodiff.ops.convolution import *
from autodiff.ops.counting import zero_fraction as zero_fraction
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
from autodiff.training.losses.candidates import *
from autodiff.training.losses.sampled import *
from autodiff.training.recurrent import rnn_cell as rnn_cell
from autodiff.training.recurrent.bidirectional import *
from autodiff.training.recurrent.running import dynamic_rnn as dynamic_rnn
from autodiff.training.recurrent.running import static_rnn as static_rnn

_publish(__name__)
