"""The frames that were drawn, or could not be."""

from __future__ import annotations

from typing import Iterator

from egl_doctor import variables
from egl_doctor.checks import advice
from egl_doctor.checks.finding import Finding, error
from egl_doctor.outcome import Outcome
from egl_doctor.repair.plan import GPU_ROUTES


def check_repair(outcome: Outcome) -> Iterator[Finding]:
    if outcome.repair and outcome.repair.route in GPU_ROUTES:
        return
    failures = [each.failure for each in outcome.snapshot.trials if each.route in GPU_ROUTES]
    if failures and (failure := failures[-1]) and failure.kind == "error":
        summary = f"NVIDIA's driver could not draw a frame: {failure.detail}."
        fix = "nvidia-smi  # is the GPU's memory full, or MIG on?"
        yield error("gpu-frame-failed", summary, fix=fix)


def check_unchanged(outcome: Outcome) -> Iterator[Finding]:
    snapshot = outcome.snapshot
    failure = snapshot.now.failure if snapshot.now else None
    has_own_finding = (
        variables.foreign_backend(snapshot.environment)
        or snapshot.glvnd_now.loader.failure
        or any(each.harmful for each in snapshot.glvnd_now.descriptors)
        or any(check_repair(outcome))
        or ((landing := outcome.landing_now(outcome.main_renderer)) and landing.error)
    )
    if failure and failure.kind == "error" and not has_own_finding:
        fix = advice.RUN if outcome.repair else advice.install_egl(snapshot.host)
        yield error(
            "frame-failed", "No frame can be drawn as things stand.", failure.detail, fix=fix
        )


def check_gpu_required(outcome: Outcome) -> Iterator[Finding]:
    if outcome.snapshot.request.require_gpu and outcome.verdict == "software":
        fix = (
            advice.RUN
            if outcome.repaired_verdict == "gpu"
            else advice.get_gpus(outcome.snapshot.host)
        )
        yield error("gpu-required", "A GPU is required, and frames are drawn on the CPU.", fix=fix)
