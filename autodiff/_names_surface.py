"""Top-level names."""

from autodiff import app as app
from autodiff import compat as compat
from autodiff import debugging as debugging
from autodiff import dtypes as dtypes
from autodiff import flags as flags
from autodiff import logging as logging
from autodiff import manip as manip
from autodiff import math as math
from autodiff import strings as strings
from autodiff import test as test
from autodiff.configuration import *
from autodiff.gradients.registry import NoGradient as no_gradient
from autodiff.graph.errors import OpError as OpError
from autodiff.graph.shapes import dimension_at_index as dimension_at_index
from autodiff.graph.shapes import dimension_value as dimension_value
from autodiff.left_out import *
from autodiff.logging import get_logger as get_logger
from autodiff.modes import *
from autodiff.ops.assertions import *
from autodiff.ops.callbacks import *
from autodiff.ops.checks import *
from autodiff.ops.conversion import get_static_value as constant_value
from autodiff.ops.gating import *
from autodiff.ops.printing import *
from autodiff.ops.products import matvec as matvec
from autodiff.ops.string_patterns import *
from autodiff.ops.string_splitting import *
from autodiff.ops.strings import *
