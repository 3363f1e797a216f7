"""`tf.random`: the random ops under their short names."""

from autodiff.ops.random import random_normal as normal
from autodiff.ops.random import random_uniform as uniform
from autodiff.ops.random import set_random_seed, truncated_normal
from autodiff.ops.sampling import categorical, multinomial
from autodiff.ops.sampling import random_shuffle as shuffle

__all__ = [
    "categorical",
    "multinomial",
    "normal",
    "set_random_seed",
    "shuffle",
    "truncated_normal",
    "uniform",
]
