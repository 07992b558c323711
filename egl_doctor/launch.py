"""Prepares a launch: a proved plan, reusing what other launches on this node have found."""

from __future__ import annotations

from typing import NamedTuple

from egl_doctor import __version__, observe, variables
from egl_doctor.outcome import Outcome
from egl_doctor.placement.choice import Placement
from egl_doctor.placement.landing import Landing
from egl_doctor.probe import files, host, nvidia
from egl_doctor.probe.children import Children
from egl_doctor.probe.survey import foundations
from egl_doctor.quoting import printable
from egl_doctor.records import has_hang
from egl_doctor.repair import ownership, private, prove, selector
from egl_doctor.repair.memo import Memo
from egl_doctor.repair.plan import GPU_ROUTES, SELECTOR, Plan, Planner
from egl_doctor.snapshot import Request, Snapshot, Survey, Trial
from egl_doctor.variables import Environment

_MORE = "`egl-doctor check` says more."


class Launch(NamedTuple):
    plan: Plan  # its files are written
    placement: Placement
    landing: Landing | None  # where MuJoCo, or a typical renderer, draws under the plan
    remark: str | None  # one line, unless all is well
    on_gpu: bool  # whether frames are known to be drawn on one
    timed_out: bool


def prepare(request: Request, environment: Environment) -> Launch:
    """Raises `observe.NoSuchGpu` where the request names a GPU that is not to be had."""
    start = ownership.baseline(environment, request)
    worth_probing = observe.SUPPORTED and not variables.foreign_backend(start)
    directory = private.shared_directory(environment) if worth_probing else None
    snapshot = observe.first_look(request, environment, directory)
    if directory:
        snapshot = _prove_once(snapshot, environment, directory)
    elif worth_probing:
        snapshot = observe.with_survey(snapshot, observe.survey(snapshot, environment))
        snapshot = _prove(snapshot, environment)

    outcome = Outcome(snapshot)
    try:
        prove.write_files(outcome.plan)  # a reused proof's files may have been cleaned away
    except OSError:
        outcome = Outcome(_prove(snapshot, environment))
    remark = _remark(outcome)
    return Launch(
        plan=outcome.plan,
        placement=outcome.placement,
        landing=outcome.landing_repaired(outcome.main_renderer),
        remark=remark and printable(remark),
        on_gpu=outcome.repaired_verdict == "gpu" and not _any_on_cpu(outcome),
        timed_out=has_hang(outcome.snapshot),
    )


def _prove(snapshot: Snapshot, environment: Environment) -> Snapshot:
    children = Children(environment, snapshot.request.timeout)
    return snapshot._replace(trials=prove.try_repairs(snapshot, children))


def _prove_once(snapshot: Snapshot, environment: Environment, directory: str) -> Snapshot:
    """Ranks on a node share one survey, and ranks with the same mask one proof."""
    start, patience = ownership.baseline(environment, snapshot.request), snapshot.request.timeout
    node = (
        __version__,
        host.boot_id(),
        nvidia.kernel_version(),
        snapshot.device_files,
        variables.only(variables.LOADING, start),
    )
    surveys = Memo(directory, Survey, node)
    with surveys.turn(patience):
        survey = surveys.recall()
        if survey is None:
            surveys.forget()
            survey = observe.survey(snapshot, environment)
            if not has_hang(survey):
                surveys.keep(survey, foundations(survey, start))
        edition = surveys.edition()
    snapshot = observe.with_survey(snapshot, survey)
    if not edition:
        return _prove(snapshot, environment)

    planner = Planner(snapshot)
    choices = variables.only(
        (variables.MASK, variables.CUDA_ORDER, *variables.DEVICE_CHOICES), start
    )
    built = files.signature(snapshot.selector or "")
    proofs = Memo(directory, Trial, (edition, choices, planner.routes(), built))
    with proofs.turn(patience):
        if trial := proofs.recall():
            if trial.route == SELECTOR:
                listing = selector.expected_list(planner.placement, snapshot.survey.driver.egl)
                trial = trial._replace(egl=listing)
            return snapshot._replace(trials=(trial,))
        snapshot = _prove(snapshot, environment)
        if trial := _lasting_proof(Outcome(snapshot)):
            proofs.keep(trial)
        else:
            surveys.forget()  # the trouble may be passing, and may have spoiled the survey too
    return snapshot


def _lasting_proof(outcome: Outcome) -> Trial | None:
    """The proof, if it is the best that this node can give."""
    trial = outcome.repair
    if trial is None or has_hang(outcome.snapshot.trials):
        return None
    if trial.route in GPU_ROUTES:
        return None if outcome.refused_devices and outcome.placement.own else trial
    return None if outcome.has_nvidia_gpu else trial


def _any_on_cpu(outcome: Outcome) -> bool:
    return any(each and each.on_cpu for each in map(outcome.landing_repaired, outcome.renderers))


def _remark(outcome: Outcome) -> str | None:
    placement = outcome.placement
    if not observe.SUPPORTED:
        return "nothing was changed: only Linux is supported"
    if name := variables.foreign_backend(placement.environment):
        value = placement.environment[name]
        effect = "draws on the CPU" if value.lower().strip() == "osmesa" else "is not EGL"
        return f"{name}={value} {effect}, and that choice stands (--override replaces it)"
    if outcome.repair is None:
        return f"no repair could be proved, so nothing was changed. {_cause(outcome)}"
    if outcome.repaired_verdict == "software":
        return f"frames will be drawn on the CPU. {_cause(outcome)}"
    for renderer in outcome.renderers:
        landing = outcome.landing_repaired(renderer)
        if landing and (landing.misses(placement) or (landing.unidentified and placement.own)):
            return f"frames may not reach this process's GPU. {_cause(outcome)}"
    if placement.unmet_choice:
        return f"{variables.GPU} is ignored: {placement.unmet_choice}"
    if has_hang(outcome.snapshot):
        return f"the repair is proved, but part of the driver did not answer. {_MORE}"
    return None


def _cause(outcome: Outcome) -> str:
    from egl_doctor.checks import obstacle  # a launch that goes well has no use for the checks

    finding = obstacle(outcome)
    if finding is None and not outcome.has_nvidia_gpu:
        return "There is no NVIDIA GPU here."
    return f"{finding.summary} {_MORE}" if finding else _MORE
