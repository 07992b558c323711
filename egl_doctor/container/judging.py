"""The report on a visit: that of any snapshot, and what only an image can have wrong."""

from __future__ import annotations

from dataclasses import replace

from egl_doctor.checks.image import check_image
from egl_doctor.container.seen import Visit
from egl_doctor.outcome import Outcome
from egl_doctor.report import Report, build_report


def build_image_report(visit: Visit) -> Report:
    outcome = Outcome(visit.snapshot)
    report = build_report(outcome)
    known = {each.code for each in report.findings}
    more = [each for each in check_image(visit, outcome) if each.code not in known]
    findings = sorted(
        (*report.findings, *more), key=lambda e: ("error", "warning", "note").index(e.severity)
    )
    # The repair's variables name files that went with the probe.
    errors = tuple(each.code for each in findings if each.severity == "error")
    return replace(report, errors=errors, findings=tuple(findings), environment={})
