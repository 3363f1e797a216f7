"""`tf.random`: the random ops under their short names."""

from autodiff.ops.random import gamma as _gamma
from autodiff.ops.random import random as _random
from autodiff.ops.random import sampling as _sampling
from autodiff.ops.random.random import set_random_seed as set_random_seed
from autodiff.ops.random.random import truncated_normal as truncated_normal
from autodiff.ops.random.sampling import categorical as categorical
from autodiff.ops.random.sampling import multinomial as multinomial
from autodiff.training.losses.candidates import *

gamma = _gamma.random_gamma
normal = _random.random_normal
set_seed = _random.set_random_seed
shuffle = _sampling.random_shuffle
uniform = _random.random_uniform
