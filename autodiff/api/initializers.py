"""`tf.initializers`: the initializers under their short names."""

from autodiff.ops.state import variable_collections as _collections
from autodiff.training.variables import initializers as _initializers

constant = _initializers.Constant
glorot_normal = _initializers.GlorotNormal
glorot_uniform = _initializers.GlorotUniform
he_normal = _initializers.HeNormal
he_uniform = _initializers.HeUniform
identity = _initializers.Identity
lecun_normal = _initializers.LecunNormal
lecun_uniform = _initializers.LecunUniform
ones = _initializers.Ones
orthogonal = _initializers.Orthogonal
random_normal = _initializers.RandomNormal
random_uniform = _initializers.RandomUniform
truncated_normal = _initializers.TruncatedNormal
uniform_unit_scaling = _initializers.UniformUnitScaling
variance_scaling = _initializers.VarianceScaling
zeros = _initializers.Zeros

global_variables = _collections.global_variables_initializer
local_variables = _collections.local_variables_initializer
tables_initializer = _collections.tables_initializer
variables = _collections.variables_initializer
