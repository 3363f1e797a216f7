"""Top-level names."""

from autodiff.ops.assertions import *
from autodiff.ops.callbacks import *
from autodiff.ops.checks import *
from autodiff.ops.gating import *
from autodiff.ops.printing import *
