"""The environment variables that bear on where a frame is drawn."""

from __future__ import annotations

from typing import Mapping, Optional

Environment = Mapping[str, str]
Changes = Mapping[str, Optional[str]]  # None unsets

BACKEND = "MUJOCO_GL"
PYOPENGL_PLATFORM = "PYOPENGL_PLATFORM"
VENDOR_FILES = "__EGL_VENDOR_LIBRARY_FILENAMES"
VENDOR_DIRECTORIES = "__EGL_VENDOR_LIBRARY_DIRS"
LIBRARY_PATH = "LD_LIBRARY_PATH"
MASK = "CUDA_VISIBLE_DEVICES"
CUDA_ORDER = "CUDA_DEVICE_ORDER"
MUJOCO_DEVICE = "MUJOCO_EGL_DEVICE_ID"

# For users to set.
GPU = "EGL_DOCTOR_GPU"
REQUIRE_GPU = "EGL_DOCTOR_REQUIRE_GPU"
SELECTOR = "EGL_DOCTOR_SELECTOR"
# Set by a plan.
APPLIED = "EGL_DOCTOR_APPLIED"
DRIVER = "EGL_DOCTOR_DRIVER"
STATED_RANK = "EGL_DOCTOR_RANK"
TABLE = "EGL_DOCTOR_TABLE"

VENDOR_LISTS = (VENDOR_FILES, VENDOR_DIRECTORIES)  # in glvnd's order of precedence
DEVICE_CHOICES = (
    MUJOCO_DEVICE,
    "EGL_DEVICE_ID",
    "EGL_VISIBLE_DEVICES",
    "GLCONTEXT_DEVICE_INDEX",
    "VTK_DEFAULT_EGL_DEVICE_INDEX",
)
LAUNCHER_RANKS = (
    "LOCAL_RANK",
    "OMPI_COMM_WORLD_LOCAL_RANK",
    "MPI_LOCALRANKID",
    "MV2_COMM_WORLD_LOCAL_RANK",
)
SLURM_RANK = "SLURM_LOCALID"
SLURM_TASKS = "SLURM_STEP_NUM_TASKS"
SLURM_NODES = "SLURM_STEP_NUM_NODES"

# These decide which libraries load and what they offer, whatever the rank.
LOADING = (
    *VENDOR_LISTS,
    LIBRARY_PATH,
    "LD_PRELOAD",
    "EGL_PLATFORM",
    "GALLIUM_DRIVER",
    "LIBGL_ALWAYS_SOFTWARE",
    "LIBGL_DRIVERS_PATH",
    "MESA_LOADER_DRIVER_OVERRIDE",
)
OBSERVED = (
    *LOADING,
    *DEVICE_CHOICES,
    *LAUNCHER_RANKS,
    *(SLURM_RANK, SLURM_TASKS, SLURM_NODES),
    *(BACKEND, PYOPENGL_PLATFORM, MASK, CUDA_ORDER),
    *(GPU, REQUIRE_GPU, SELECTOR, APPLIED, DRIVER, STATED_RANK, TABLE),
    *("DISPLAY", "WAYLAND_DISPLAY", "NVIDIA_DRIVER_CAPABILITIES", "NVIDIA_VISIBLE_DEVICES"),
)


def only(names: tuple[str, ...], environment: Environment) -> dict[str, str]:
    return {name: environment[name] for name in names if name in environment}


def changed(environment: Environment, changes: Changes) -> dict[str, str]:
    return {name: value for name, value in {**environment, **changes}.items() if value is not None}


def difference(before: Environment, after: Environment) -> dict[str, str | None]:
    names = sorted({*before, *after})
    return {name: after.get(name) for name in names if before.get(name) != after.get(name)}


def with_library_directory(environment: Environment, directory: str) -> dict[str, str]:
    """Adds it last: a driver's directory may hold a glvnd that would shadow the image's."""
    search_path = environment.get(LIBRARY_PATH)
    return {**environment, LIBRARY_PATH: f"{search_path}:{directory}" if search_path else directory}


def backend(environment: Environment) -> str:
    """MUJOCO_GL as MuJoCo reads it; empty where it is unset."""
    return environment.get(BACKEND, "").lower().strip()


def foreign_backend(environment: Environment) -> str | None:
    """The variable that chooses something other than EGL, if one does."""
    if backend(environment) not in ("", "egl"):
        return BACKEND
    if environment.get(PYOPENGL_PLATFORM, "").lower() not in ("", "egl"):
        return PYOPENGL_PLATFORM
    return None
