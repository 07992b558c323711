"""Import what the envs need, and judge whether the process may still be forked."""

from __future__ import annotations

import contextlib
import gc
import os
import re
import stat
import sys

import psutil

from egl_doctor.vector.factories import preload
from egl_doctor.vector.job import Job
from egl_doctor.vector.registry import Registry

# Mapped once a display is open or CUDA is in use. Some drivers map them sooner, which costs
# only the shared start.
_DRIVER_AT_WORK = re.compile(r"libcuda\.|libnvidia-eglcore|libOSMesa|libgallium|.*_dri\.so")
_EGL_VENDOR = re.compile(r"libEGL_")


def preload_for_fork(job: Job) -> bool:
    """Import the job's modules. Return whether workers may be forked from the result."""
    descriptors_before = _open_descriptors()
    import egl_doctor.vector.worker  # noqa: F401

    try:
        preload(
            (factory for berth in job.berths for factory in berth.factories.values()),
            Registry(job.registry),
        )
    except BaseException:
        return False  # a worker will meet the same error, and has the means to report it

    libraries = {os.path.basename(region.path) for region in psutil.Process().memory_maps()}
    if any(map(_DRIVER_AT_WORK.match, libraries)):
        return False
    if any(map(_is_connection, _open_descriptors() - descriptors_before)):
        return False
    if any(map(_EGL_VENDOR.match, libraries)):
        return False
    if _has_lasting_threads():
        return False
    gc.freeze()  # or each worker's first collection would copy every page that holds an object
    return True


def reseed_global_generators() -> None:
    """Keep forked workers from all drawing the same numbers. `random` sees to itself."""
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed()
    if "torch" in sys.modules:
        sys.modules["torch"].default_generator.seed()


def _open_descriptors() -> set[tuple[int, str]]:
    found = set()
    for name in os.listdir("/proc/self/fd"):
        with contextlib.suppress(FileNotFoundError):  # the listing's own descriptor
            found.add((int(name), os.readlink(f"/proc/self/fd/{name}")))
    return found


def _is_connection(opened: tuple[int, str]) -> bool:
    """Whether this leads to a GPU, a server or another process, which workers must not share."""
    descriptor, target = opened
    harmless = target in ("/dev/null", "/dev/urandom") or target.startswith("/dev/pts/")
    return not harmless and not stat.S_ISREG(os.fstat(descriptor).st_mode)


def _has_lasting_threads() -> bool:
    # OpenBLAS, which NumPy starts, retires its threads for a fork. Only a fork tells them from
    # threads that a child would wait for in vain.
    pid = os.fork()
    if not pid:
        os._exit(0)
    os.waitpid(pid, 0)
    return psutil.Process().num_threads() > 1
