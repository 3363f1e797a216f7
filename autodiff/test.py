"""`tf.test`: what this build can do."""

from __future__ import annotations

from typing import Any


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
