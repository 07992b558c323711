"""Lists devices: their files, and the GPUs that NVML, CUDA and EGL each know of."""

from __future__ import annotations

import os
import re
import stat
import sys

from egl_doctor.probe import files
from egl_doctor.probe.children import Children
from egl_doctor.records import from_plain
from egl_doctor.snapshot import DeviceFile, EglDevice, EglList, Gpu, GpuList

_DEVICE_FILE = re.compile(r"/dev/(nvidia(\d+|ctl|-uvm|-modeset)|dri/(card|renderD)\d+)")


def probe_device_files(children: Children) -> tuple[DeviceFile, ...]:
    """Opens each, since permission bits show nothing of what a cgroup or a mount denies."""
    listed = files.list_directory("/dev", prefix="nvidia") + files.list_directory("/dev/dri")
    paths = [path for path in listed if _DEVICE_FILE.fullmatch(path)]
    if not paths:
        return ()
    answers, failure = children.ask_each("loader.open_devices", paths=paths)
    if failure:
        return tuple(DeviceFile(path, _permissions(path), failure) for path in paths)
    return tuple(
        from_plain(DeviceFile, {"path": path, "permissions": _permissions(path), **answer})
        for path, answer in zip(paths, answers)
    )


def _permissions(path: str) -> str:
    try:
        status = os.stat(path)
    except OSError:
        return ""
    return f"{stat.filemode(status.st_mode)} {status.st_uid}:{status.st_gid}"


def list_nvml(children: Children) -> GpuList:
    search_path = [each for each in sys.path if isinstance(each, str) and each]
    return _list_gpus(children, "compute.nvml", search_path=search_path)


def list_cuda(children: Children) -> GpuList:
    return _list_gpus(children, "compute.cuda")


def list_kernel_gpus(children: Children) -> GpuList:
    return _list_gpus(children, "compute.kernel")


def _list_gpus(children: Children, task: str, **arguments: object) -> GpuList:
    answers, failure = children.ask_each(task, **arguments)
    gpus = (from_plain(Gpu, {"number": index, **each}) for index, each in enumerate(answers))
    return GpuList(tuple(gpus), failure)


def list_egl(children: Children, nvidia_count: int | None) -> EglList:
    """`nvidia_count` is how many devices are known to be NVIDIA's, from the first; None for all."""
    answers, failure = children.ask_each("egl.list_devices", nvidia_count=nvidia_count)
    devices = (from_plain(EglDevice, {"number": at, **each}) for at, each in enumerate(answers))
    return EglList(tuple(devices), failure)
