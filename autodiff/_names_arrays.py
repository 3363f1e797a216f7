"""Top-level names."""

from autodiff.ops.padding import *
from autodiff.ops.patterns import *
from autodiff.ops.reordering import *
from autodiff.ops.scattering import *
from autodiff.ops.segments import *
from autodiff.ops.selecting import *
from autodiff.ops.short_casts import *
from autodiff.ops.sorting import *
from autodiff.ops.splitting import *
from autodiff.ops.strides import *

lin_space = linspace  # noqa: F405
reverse_v2 = reverse  # noqa: F405
tensor_scatter_add = tensor_scatter_nd_add  # noqa: F405
tensor_scatter_update = tensor_scatter_nd_update  # noqa: F405
