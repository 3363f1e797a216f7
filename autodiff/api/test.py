"""`tf.test`: checks of gradients, and what this build can do."""

from __future__ import annotations

from typing import Any

from autodiff.checking.jacobians import compute_gradient as compute_gradient
from autodiff.checking.jacobians import compute_gradient_error as compute_gradient_error
from autodiff.checking.op_tests import check_op as check_op
from autodiff.checking.overloads import assert_gradients as assert_gradients
from autodiff.checking.overloads import check_gradients as check_gradients


def is_gpu_available(cuda_only: bool = False, min_cuda_compute_capability: Any = None) -> bool:
    """Return False: every op runs on the CPU.

    >>> tf.test.is_gpu_available()
    False
    """
    return False


def is_built_with_cuda() -> bool:
    """Return False: every op runs on the CPU.

    >>> tf.test.is_built_with_cuda()
    False
    """
    return False


is_built_with_gpu_support = is_built_with_cuda


def gpu_device_name() -> str:
    """Return the empty string, which means that there is no GPU.

    >>> tf.test.gpu_device_name()
    ''
    """
    return ""
