"""The Python side of `selector.c`: its table, and a mirror of the list that it offers."""

from __future__ import annotations

import os
import sys
from typing import Sequence

from egl_doctor import variables
from egl_doctor.placement.choice import Placement
from egl_doctor.placement.inventory import NodeGpu
from egl_doctor.placement.renderers import ASKED_FOR, robosuite_would_fail
from egl_doctor.snapshot import DeviceFile, EglDevice, EglList

LIBRARY = os.path.join(os.path.dirname(os.path.abspath(__file__)), "libegl_doctor_selector.so")
_UNKNOWN = NodeGpu(None, None, None)


def packaged_descriptor(library: str) -> str:
    """For a node that inherits our variables but not our files."""
    return os.path.join(os.path.dirname(library), "selector.json")


def table(
    gpus: Sequence[NodeGpu], devices: Sequence[EglDevice], device_files: Sequence[DeviceFile]
) -> str:
    """A checksum, the numbers of GPUs and EGL devices, and the GPUs in each of CUDA's orders.

    A GPU's line holds its UUID; its EGL index or -1; the start of the UUID that EGL reports, or
    0; and its device file or "-". The last two give away a table from another job or node.
    """
    opened = {each.path for each in device_files if each.failure is None}

    def line(gpu: NodeGpu) -> str:
        egl = -1 if gpu.egl is None else gpu.egl
        reported = devices[egl].uuid if egl >= 0 else None
        tag = int.from_bytes(bytes.fromhex(reported[4:12]), sys.byteorder) if reported else 0
        file = f"/dev/nvidia{gpu.minor}"
        return f"{gpu.uuid or '-'} {egl} {tag:x} {file if file in opened else '-'}\n"

    fastest = Placement(gpus, {}).unmasked
    by_bus = Placement(gpus, {variables.CUDA_ORDER: "PCI_BUS_ID"}).unmasked
    # Where only one order is known, the other's lines choose nothing.
    count = max(len(fastest), len(by_bus))
    orders = [each if len(each) == count else (_UNKNOWN,) * count for each in (fastest, by_bus)]
    body = f" {count} {len(devices)}\n" + "".join(line(gpu) for order in orders for gpu in order)
    checksum = 5381
    for byte in os.fsencode(body):
        checksum = (checksum * 33 + byte) % 2**32
    return f"{checksum}{body}"


def offered(placement: Placement) -> list[NodeGpu]:
    """The GPUs that the selector lists; none where it passes NVIDIA's list through."""
    own, visible = placement.own, placement.visible
    if own is None or own.egl is None:
        return []

    def at(index: int) -> NodeGpu:
        if not placement.mask.by_uuid and index in placement.mask.positions:
            return placement.unmasked[index]
        return visible[index if index < len(visible) else 0]

    spread = [own if placement.final or index == 0 else at(index) for index in range(ASKED_FOR)]
    first_ten = [own if gpu.egl is None else gpu for gpu in spread]
    return first_ten + [gpu for gpu in visible if gpu.egl is not None and gpu not in first_ten]


def expected_list(placement: Placement, nvidia: EglList) -> EglList:
    """What EGL would list through the selector, for a rank that reuses another's proof."""
    devices = [
        nvidia.devices[gpu.egl or 0]._replace(number=index, cuda=placement.ordinal(gpu))
        for index, gpu in enumerate(offered(placement))
    ]
    return EglList(tuple(devices)) if devices else nvidia


def robosuite_variable(placement: Placement) -> dict[str, str]:
    """Where the mask would crash robosuite: a digit of the mask that leads to the right GPU."""
    mask, gpus = placement.mask_text or "", offered(placement)[:ASKED_FOR]
    digits = [str(at) for at, gpu in enumerate(gpus) if gpu == placement.own and str(at) in mask]
    if not digits or not robosuite_would_fail(mask):
        return {}
    # A launcher may narrow the mask to one entry, so prefer a digit that most entries have.
    best = max(digits, key=lambda digit: sum(digit in entry for entry in mask.split(",")))
    return {variables.MUJOCO_DEVICE: best}
