"""Lists Vulkan's devices through the real loader. It opens none of them."""

from __future__ import annotations

import ctypes
import struct

from egl_doctor.probe.child import Refusal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Iterator

_INSTANCE_CREATE_INFO = 1
_INCOMPATIBLE_DRIVER = -9  # how the loader says that it found none
_NVIDIA = 0x10DE
_MOST_DEVICES = 64


def count_nvidia_devices() -> Iterator[object]:
    """Yields nothing where there is no loader."""
    try:
        vulkan = ctypes.CDLL("libvulkan.so.1")
    except OSError:
        return
    instance, create_info = ctypes.c_void_p(), struct.pack("I60x", _INSTANCE_CREATE_INFO)
    status = vulkan.vkCreateInstance(create_info, None, ctypes.byref(instance))
    if status == _INCOMPATIBLE_DRIVER:
        yield 0
        return
    count, devices = ctypes.c_uint(_MOST_DEVICES), (ctypes.c_void_p * _MOST_DEVICES)()
    if status:
        raise Refusal(f"vkCreateInstance failed with Vulkan error {status}")
    if vulkan.vkEnumeratePhysicalDevices(instance, ctypes.byref(count), devices) < 0:
        count.value = 0  # every driver that it has found is without a device
    properties, found = ctypes.create_string_buffer(4096), 0
    for device in devices[: count.value]:
        vulkan.vkGetPhysicalDeviceProperties(ctypes.c_void_p(device), properties)
        found += struct.unpack_from("8xI", properties) == (_NVIDIA,)
    yield found
