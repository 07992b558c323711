"""NVIDIA's device files and libraries."""

from __future__ import annotations

from typing import Iterator

from egl_doctor.checks import advice
from egl_doctor.checks.finding import Finding, error, note, warning
from egl_doctor.outcome import Outcome
from egl_doctor.snapshot import Failure


def check_device_files(outcome: Outcome) -> Iterator[Finding]:
    snapshot = outcome.snapshot
    version, fix = snapshot.survey.driver.kernel_version, advice.get_gpus(snapshot.host)
    if outcome.placement.gpus and snapshot.survey.driver.egl.devices:
        return
    needed = [e for e in snapshot.device_files if e.is_nvidia_gpu or e.path == "/dev/nvidiactl"]
    denied = [each for each in needed if each.failure and each.failure.kind == "error"]
    if outcome.has_nvidia_gpu:
        gpu_opens = any(each.is_nvidia_gpu and each not in denied for each in needed)
        if denied and not (gpu_opens and all(each.is_nvidia_gpu for each in denied)):
            summary = "NVIDIA's device files can't be opened, so no GPU can be used."
            evidence = (
                f"{e.path} ({e.permissions}): {e.failure.detail}" for e in denied if e.failure
            )
            yield error("device-files-denied", summary, *evidence, fix=fix)
    elif version:
        summary = "NVIDIA's kernel module is loaded, but no GPU's device file is present here."
        yield warning("device-files-missing", summary, f"kernel module {version}", fix=fix)


def check_libraries(outcome: Outcome) -> Iterator[Finding]:
    snapshot = outcome.snapshot
    glvnd, driver = snapshot.survey
    # WSL2 reaches NVIDIA's GPUs through Mesa, and has no such library.
    if not outcome.has_nvidia_gpu or snapshot.host.runtime == "wsl2":
        return
    fix = advice.get_driver_libraries(snapshot.host, driver.kernel_version)
    lists_nothing = glvnd.default_directories and not (driver.egl.devices or driver.egl.failure)
    if not driver.libraries:
        summary = "There is an NVIDIA GPU, but NVIDIA's EGL library is not installed."
        evidence = f"no libEGL_nvidia.so in {', '.join(driver.searched)}"
        yield error("nvidia-library-missing", summary, evidence, fix=fix)
    elif driver.chosen is None:
        summary = f"No NVIDIA EGL library matches the kernel module, {driver.kernel_version}."
        found = (each.real_path for each in driver.libraries)
        yield error("nvidia-library-mismatch", summary, *found, fix=fix)
    elif driver.loaded.failure and driver.loaded.failure.kind == "error":
        summary = "NVIDIA's EGL library is there, but it can't be loaded."
        yield error("nvidia-library-unloadable", summary, driver.loaded.failure.detail, fix=fix)
    elif driver.egl.failure and driver.egl.failure.kind == "error":
        summary = "NVIDIA's EGL devices could not be listed."
        fix = "export TMPDIR=<a directory that you can write to>"
        yield error("nvidia-devices-unlisted", summary, driver.egl.failure.detail, fix=fix)
    elif lists_nothing and not any(check_device_files(outcome)):
        summary = "NVIDIA's EGL library loads, but it lists no device."
        fix = "nvidia-smi  # does the driver work at all?"
        yield error("nvidia-lists-no-device", summary, driver.chosen.real_path, fix=fix)


def check_stability(outcome: Outcome) -> Iterator[Finding]:
    """A hang or a crash is an error where it keeps this process from drawing."""
    troubles = dict(_failures(outcome))
    report = warning if outcome.verdict == outcome.repaired_verdict == "gpu" else error
    if outcome.verdict != "gpu" and outcome.repaired_verdict == "gpu":
        now = outcome.snapshot.now
        report = error if now and now.failure else warning
    for kind, code, summary, fix in (
        (
            "hang",
            "driver-hang",
            "The driver did not answer in time",
            f"egl-doctor check --timeout {outcome.snapshot.request.timeout * 4:g}  # if only slow",
        ),
        ("crash", "driver-crash", "The driver crashed", "dmesg | grep -E 'NVRM|segfault'"),
    ):
        evidence = [
            f"{step}: {each.detail}" for step, each in troubles.items() if each.kind == kind
        ]
        if evidence:
            yield report(code, f"{summary} ({evidence[0]}).", *evidence[1:], fix=fix)


def check_management_libraries(outcome: Outcome) -> Iterator[Finding]:
    driver = outcome.snapshot.survey.driver
    for code, listing, summary in (
        ("nvml-unavailable", driver.nvml, "NVML can't be used, so nvidia-smi's order is unknown."),
        (
            "cuda-unavailable",
            driver.cuda,
            "CUDA can't be used, so bus order stands in for its own.",
        ),
    ):
        if outcome.has_nvidia_gpu and listing.failure and listing.failure.kind == "error":
            yield note(code, summary, listing.failure.detail)


def _failures(outcome: Outcome) -> Iterator[tuple[str, Failure]]:
    snapshot = outcome.snapshot
    driver = snapshot.survey.driver
    steps = [
        ("loading libEGL.so.1", snapshot.glvnd_now.loader.failure),
        ("loading NVIDIA's EGL library", driver.loaded.failure),
        ("listing NVIDIA's EGL devices", driver.egl.failure),
        *((f"querying EGL device {each.number}", each.failure) for each in driver.egl.devices),
        *((f"opening {each.path}", each.failure) for each in snapshot.device_files),
        *((f"drawing by the {each.route} route", each.failure) for each in snapshot.trials),
        ("drawing as things stand", snapshot.now.failure if snapshot.now else None),
    ]
    for name, listing in (("NVML", driver.nvml), ("CUDA", driver.cuda), ("/proc", driver.kernel)):
        steps.append((f"asking {name}", listing.failure))
        steps += [(f"asking {name} of GPU {each.number}", each.failure) for each in listing.gpus]
    return ((step, failure) for step, failure in steps if failure)
