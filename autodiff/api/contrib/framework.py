"""`tf.contrib.framework`: scopes, nests and the global step."""

from autodiff.base import nest as nest
from autodiff.graph.scopes import get_name_scope as get_name_scope
from autodiff.ops.base.conversion import is_tensor as is_tensor
from autodiff.training.optimizers.global_step import create_global_step as create_global_step
from autodiff.training.optimizers.global_step import get_global_step as get_global_step
from autodiff.training.optimizers.global_step import (
    get_or_create_global_step as get_or_create_global_step,
)
