"""The mask, the rank, and whether each renderer lands on the process's GPU."""

from __future__ import annotations

from typing import Iterator

from egl_doctor import variables
from egl_doctor.checks import advice
from egl_doctor.checks.finding import Finding, error, note, warning
from egl_doctor.outcome import Outcome
from egl_doctor.placement.mask import names_mig_instance
from egl_doctor.placement.rank import whole_number
from egl_doctor.placement.renderers import Renderer
from egl_doctor.repair.ownership import is_ours
from egl_doctor.repair.plan import GPU_ROUTES, NVIDIA, SELECTOR, Planner


def check_mask(outcome: Outcome) -> Iterator[Finding]:
    placement = outcome.placement
    if not placement.unmasked or names_mig_instance(placement.mask_text):
        return
    evidence = f"{variables.MASK}={placement.mask_text}"
    fix = f"export {variables.MASK}=<numbers from 0 to {len(placement.unmasked) - 1}, or UUIDs>"
    if placement.mask.problem:
        summary = f"CUDA can't use all of {variables.MASK}: {placement.mask.problem}."
        yield warning("mask-invalid", summary, evidence, fix=fix)
    elif not placement.visible:
        summary = (
            f"{variables.MASK} hides every GPU from CUDA but none from EGL: any may be drawn on."
        )
        yield warning("mask-empty", summary, evidence, fix=fix)


def check_mig(outcome: Outcome) -> Iterator[Finding]:
    placement = outcome.placement
    in_mig = names_mig_instance(placement.mask_text) or (placement.own and placement.own.mig)
    drew = outcome.repair and outcome.repair.route in GPU_ROUTES and not outcome.refused_devices
    if in_mig and outcome.has_nvidia_gpu and not drew:
        summary = "This process's GPU is split by MIG, and MIG instances offer no OpenGL."
        yield error("gpu-in-mig-mode", summary, fix="Ask for a whole GPU, not a MIG instance.")


def check_choices(outcome: Outcome) -> Iterator[Finding]:
    placement = outcome.placement
    if placement.unmet_choice:
        summary = f"{variables.GPU} is ignored: {placement.unmet_choice}."
        yield error("gpu-choice-invalid", summary, fix=f"unset {variables.GPU}")
    ranks = variables.only((*variables.LAUNCHER_RANKS, variables.SLURM_RANK), placement.environment)
    for name, value in ranks.items():
        if whole_number(value) is None and value not in ("", "-1"):  # -1: not distributed
            summary = f"{name} is not a whole number, so it is ignored."
            yield warning("rank-invalid", summary, f"{name}={value}", fix=f"unset {name}")


def check_identities(outcome: Outcome) -> Iterator[Finding]:
    placement = outcome.placement
    devices = [each for each in outcome.snapshot.survey.driver.egl.devices if each.failure is None]
    nameless = [each for each in devices if placement.identify(each) is None]
    unmatched = [gpu for gpu in placement.visible if gpu.egl is None]
    fix = "Give the job a container or cgroup that holds only its own GPU, or update the driver."
    if devices and (not placement.unmasked or (nameless and unmatched)):
        blocked = not any(map(placement.may_draw_on, devices))
        summary = "EGL's devices can't be matched to CUDA's, and egl-doctor does not guess."
        evidence = f"{len(nameless or devices)} EGL devices, {len(placement.gpus)} GPUs"
        yield (error if blocked else warning)("gpu-identity-unknown", summary, evidence, fix=fix)
    elif devices and placement.own in unmatched:
        summary = "NVIDIA's EGL library does not offer this process's GPU."
        fix = "grep -r EGLVisibleDGPUDevices /etc/nvidia ~/.nv  # does a profile hide it?"
        yield error("gpu-not-in-egl", summary, *(gpu.label for gpu in unmatched), fix=fix)


def check_renderers_now(outcome: Outcome) -> Iterator[Finding]:
    # Without NVIDIA's driver every renderer is wrong, and the cause has its own finding.
    now = outcome.snapshot.now
    on_nvidia = now is not None and any(each.nvidia for each in now.egl.devices)
    for renderer in outcome.renderers:
        landing = outcome.landing_now(renderer)
        if landing is None or not landing.misses(outcome.placement):
            continue
        if on_nvidia or (landing.error and not outcome.has_nvidia_gpu):
            repaired = outcome.landing_repaired(renderer)
            mended = repaired is not None and not repaired.misses(outcome.placement)
            yield error(
                "renderer-would-fail" if landing.error else "renderer-wrong-gpu",
                f"As things stand, {renderer.name} draws on {landing.label}.",
                *_expectation(outcome),
                *_users_choice(renderer, outcome),
                fix=advice.RUN if mended else _way_to_place(renderer, outcome),
            )


def check_renderers_repaired(outcome: Outcome) -> Iterator[Finding]:
    if outcome.repair is None:
        return
    for renderer in outcome.renderers:
        landing, frame = outcome.landing_repaired(renderer), outcome.frame_through(renderer)
        if frame and frame.failure:
            summary = f"{renderer.name}'s own code could not draw under the repair."
            fix = _way_to_place(renderer, outcome) if outcome.placement.gpus else ""
            yield error("renderer-failed", summary, frame.failure.detail, fix=fix)
        elif landing and landing.misses(outcome.placement) and outcome.repair.route in GPU_ROUTES:
            causes = [*_users_choice(renderer, outcome), *_without_selector(outcome)]
            yield error(
                "renderer-not-placed",
                f"The repair can't put {renderer.name} on this process's GPU"
                + (f": {causes[0]}." if causes else "."),
                f"it draws on {landing.label}",
                *_expectation(outcome),
                fix=_way_to_place(renderer, outcome),
            )


def check_selector(outcome: Outcome) -> Iterator[Finding]:
    placement, causes = outcome.placement, _without_selector(outcome)
    if not causes or placement.own is None or placement.own.egl is None:
        return
    if not placement.final:
        summary = "Without the selector, ranks that a launcher starts from here share one GPU."
        fix = "Call egl_doctor.configure() in each rank, or put `egl-doctor run --` before each."
        yield warning("selector-unused", summary, *causes, fix=fix)
    else:
        summary = "Without the selector, only the renderers that were found here are placed."
        yield note("selector-unused", summary, *causes)


def _expectation(outcome: Outcome) -> list[str]:
    own = outcome.placement.own
    return [f"this process's GPU is {own.label} ({outcome.placement.reason})"] if own else []


def _users_choice(renderer: Renderer, outcome: Outcome) -> list[str]:
    name, environment = renderer.variable or "", outcome.snapshot.environment
    chosen = name in environment and not is_ours(name, environment)
    return [f"{name}={environment[name]} is set, and that choice stands"] if chosen else []


def _without_selector(outcome: Outcome) -> list[str]:
    planner = Planner(outcome.snapshot)
    if outcome.repair is None or outcome.repair.route != NVIDIA or not planner.selector_has_work():
        return []
    failures = (each.failure for each in outcome.snapshot.trials if each.route == SELECTOR)
    failure = next(failures, None)
    reason = planner.selector_obstacle() or (failure and failure.detail) or "its proof failed"
    return [f"the selector is not in use ({reason})"]


def _way_to_place(renderer: Renderer, outcome: Outcome) -> str:
    environment = outcome.placement.environment
    if chosen := variables.only((*variables.DEVICE_CHOICES, *variables.VENDOR_LISTS), environment):
        return f"unset {' '.join(chosen)}  # or: {advice.OVERRIDE}"
    if environment.get(variables.SELECTOR) == "off":
        return f"unset {variables.SELECTOR}"
    if outcome.snapshot.selector is None:
        return "Install a C compiler, then reinstall egl-doctor."
    if not outcome.placement.final:
        return f"Call egl_doctor.configure(gpu=0) before importing {renderer.name}."
    return "Give each task a container or cgroup that holds only its own GPU."
