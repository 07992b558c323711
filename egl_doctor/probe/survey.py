"""Surveys glvnd and NVIDIA's driver: the costly part of a snapshot, and the same for all ranks."""

from __future__ import annotations

import os
from typing import Any, Callable

from egl_doctor import variables
from egl_doctor.probe import devices, files, nvidia
from egl_doctor.probe.children import Children, at_once
from egl_doctor.probe.glvnd import load_library, probe_glvnd
from egl_doctor.snapshot import Driver, DriverLibrary, EglList, Failure, Glvnd, Survey
from egl_doctor.variables import Environment

_DRIVER_FILES = ("libEGL", "libcuda.", "libnvidia-", "libOSMesa")
_PROFILES = (
    "/etc/nvidia/nvidia-application-profiles-rc",
    "~/.nv/nvidia-application-profiles-rc",
)


def take_survey(children: Children, describe: Callable[[str], str]) -> Survey:
    """`describe` writes a descriptor for a library and returns its path."""
    glvnd = probe_glvnd(children)
    directories = nvidia.library_directories(children.environment)
    loaded = [each.library for each in glvnd.descriptors if each.library.vendor == "nvidia"]
    libraries = nvidia.find_libraries(directories, [each.path for each in loaded if each.path])
    version = nvidia.kernel_version()
    chosen = nvidia.choose_library(libraries, version)

    # Without a mask, and in one fixed order, every number means the same to every rank.
    unmasked = {variables.MASK: None, variables.CUDA_ORDER: "FASTEST_FIRST"}
    environment = variables.changed(children.environment, unmasked)
    if chosen and not chosen.on_search_path:
        environment = variables.with_library_directory(environment, os.path.dirname(chosen.path))
    node = children.under(environment)

    questions: dict[str, Callable[[], Any]] = {
        "nvml": lambda: devices.list_nvml(node),
        "cuda": lambda: devices.list_cuda(node),
    }
    if version:
        questions["kernel"] = lambda: devices.list_kernel_gpus(node)
    if chosen:
        questions["loaded"] = lambda: load_library(node, chosen.path)
        if glvnd.default_directories is not None:
            questions["egl"] = lambda: _list_alone(node, chosen, glvnd, describe)
    answers = dict(zip(questions, at_once(lambda ask: ask(), list(questions.values()))))
    driver = Driver(version, searched=tuple(directories), libraries=libraries, chosen=chosen)
    return Survey(glvnd, driver._replace(**answers))


def _list_alone(
    children: Children, library: DriverLibrary, glvnd: Glvnd, describe: Callable[[str], str]
) -> EglList:
    # A healthy node must not depend on there being anywhere to write.
    existing = (each.path for each in glvnd.descriptors if each.library.path == library.real_path)
    try:
        descriptor = next(existing, None) or describe(library.path)
    except OSError as error:
        return EglList(failure=Failure("error", f"no descriptor could be written: {error}"))
    environment = {**children.environment, variables.VENDOR_FILES: descriptor}
    return devices.list_egl(children.under(environment), nvidia_count=None)


def foundations(survey: Survey, environment: Environment) -> list[str]:
    """The files and directories that a survey rests on."""
    glvnd, driver = survey
    libraries = [glvnd.loader.path, *(each.library.path for each in glvnd.descriptors)]
    libraries += [each.real_path for each in driver.libraries]
    paths = [
        nvidia.LOADER_CACHE,
        *driver.searched,
        *(glvnd.default_directories or ()),
        *environment.get(variables.VENDOR_DIRECTORIES, "").split(":"),
        *(each.path for each in glvnd.descriptors),
        *(each.library_name or "" for each in glvnd.descriptors),
        *filter(None, libraries),
    ]
    for directory in sorted({os.path.dirname(path) for path in libraries if path}):
        listed = files.list_directory(directory, prefix="lib")
        paths += [directory, *(p for p in listed if os.path.basename(p).startswith(_DRIVER_FILES))]
    for profile in map(os.path.expanduser, _PROFILES):
        paths += [profile, f"{profile}.d", *files.list_directory(f"{profile}.d")]
    return [path for path in dict.fromkeys(paths) if "/" in path]
