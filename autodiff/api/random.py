"""`tf.random`: the random ops under their short names."""

from autodiff.api.namespaces import publish as _publish
from autodiff.ops.random.random import random_normal as normal
from autodiff.ops.random.random import random_uniform as uniform
from autodiff.ops.random.random import set_random_seed, truncated_normal
from autodiff.ops.random.random import set_random_seed as set_seed
from autodiff.ops.random.sampling import categorical, multinomial
from autodiff.ops.random.sampling import random_shuffle as shuffle
from autodiff.training.losses.candidates import (
    fixed_unigram_candidate_sampler,
    log_uniform_candidate_sampler,
    uniform_candidate_sampler,
)

__all__ = [
    "categorical",
    "fixed_unigram_candidate_sampler",
    "log_uniform_candidate_sampler",
    "multinomial",
    "normal",
    "set_random_seed",
    "set_seed",
    "shuffle",
    "truncated_normal",
    "uniform",
    "uniform_candidate_sampler",
]

_publish(__name__)
