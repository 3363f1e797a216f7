"""Names to be gathered."""

from autodiff import random as random
from autodiff.ops.guarded import *
from autodiff.ops.rounding import *
from autodiff.ops.sampling import *
from autodiff.ops.scaling import *
from autodiff.ops.special import *
