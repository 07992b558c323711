"""Fixes that can be pasted, worded for the distribution and runtime at hand."""

from __future__ import annotations

from egl_doctor.snapshot import Host

RUN = "egl-doctor run -- <your command>"
OVERRIDE = "egl-doctor run --override -- <your command>"

_CAPABILITIES = "NVIDIA_DRIVER_CAPABILITIES=graphics,compute,utility"
_INSTALL_EGL = {
    "debian": "apt-get install -y libegl1 libopengl0 libegl-mesa0 libgl1-mesa-dri",
    "fedora": "dnf install -y libglvnd-egl libglvnd-opengl mesa-libEGL mesa-dri-drivers",
    "arch": "pacman -S libglvnd mesa",
}
_INSTALL_DRIVER = {
    "ubuntu": "apt-get install -y libnvidia-gl-{branch}  # or libnvidia-gl-{branch}-server",
    "debian": "apt-get install -y nvidia-egl-icd",
    "fedora": "dnf install -y nvidia-driver-libs",
    "arch": "pacman -S nvidia-utils",
}


def install_egl(host: Host) -> str:
    return _for(host, _INSTALL_EGL) or "Install libglvnd and Mesa's EGL library."


def get_driver_libraries(host: Host, version: str | None) -> str:
    if host.runtime in ("docker", "podman"):
        return f"{host.runtime} run -e {_CAPABILITIES} ..."
    if host.runtime in ("enroot", "kubernetes"):
        return f"Start the container with {_CAPABILITIES}"
    if host.runtime == "apptainer":
        return "apptainer run --nv ...  # on a host whose driver has its OpenGL libraries"
    line = _for(host, _INSTALL_DRIVER) if version else None
    if line and version:
        return line.format(branch=version.partition(".")[0])
    return f"Install the OpenGL libraries of NVIDIA's driver {version or ''}".rstrip() + "."


def get_gpus(host: Host) -> str:
    if host.scheduler == "slurm":
        return "srun --gpus=1 ..."
    if host.runtime == "docker":
        return "docker run --gpus all ..."
    return "Ask the container runtime or the scheduler for a GPU."


def _for(host: Host, lines: dict[str, str]) -> str | None:
    return next((lines[name] for name in host.distribution.split() if name in lines), None)
