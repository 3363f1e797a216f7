"""`tf.initializers`: the initializers under their short names."""

from autodiff.ops import variables as _variables
from autodiff.training import initializers as _initializers

constant = _initializers.Constant
glorot_normal = _initializers.GlorotNormal
glorot_uniform = _initializers.GlorotUniform
ones = _initializers.Ones
orthogonal = _initializers.Orthogonal
random_normal = _initializers.RandomNormal
random_uniform = _initializers.RandomUniform
truncated_normal = _initializers.TruncatedNormal
variance_scaling = _initializers.VarianceScaling
zeros = _initializers.Zeros

global_variables = _variables.global_variables_initializer
local_variables = _variables.local_variables_initializer
variables = _variables.variables_initializer
