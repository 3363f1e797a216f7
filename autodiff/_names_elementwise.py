"""Names to be gathered."""

from autodiff.ops.guarded import *
from autodiff.ops.rounding import *
from autodiff.ops.scaling import *
from autodiff.ops.special import *
