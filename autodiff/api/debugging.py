"""`tf.debugging`: assertions and checks of numbers."""

from autodiff.ops.base.logic import is_finite as is_finite
from autodiff.ops.base.logic import is_inf as is_inf
from autodiff.ops.base.logic import is_nan as is_nan
from autodiff.ops.outside import checks as _checks
from autodiff.ops.outside.assertions import *
from autodiff.ops.outside.checks import Assert as Assert
from autodiff.ops.outside.checks import check_numerics as check_numerics

assert_all_finite = _checks.verify_tensor_all_finite
