"""`tf.config`: the devices that there are, which is one CPU."""

from __future__ import annotations

from typing import NamedTuple

from autodiff.api.namespaces import small_namespace

__all__ = ["PhysicalDevice", "experimental", "list_physical_devices"]


class PhysicalDevice(NamedTuple):
    """A processor that ops can run on."""

    name: str
    device_type: str


def list_physical_devices(device_type: str | None = None) -> list[PhysicalDevice]:
    """Return the devices of this type, or all. Every op runs on the one CPU.

    >>> tf.config.list_physical_devices("GPU"), tf.config.list_physical_devices()[0].device_type
    ([], 'CPU')
    """
    cpu = PhysicalDevice("/physical_device:CPU:0", "CPU")
    return [cpu] if device_type in (None, cpu.device_type) else []


experimental = small_namespace(
    f"{__name__}.experimental", list_physical_devices=list_physical_devices
)
