"""Machines that the simulated node can't stage, as snapshots."""

import json
import re
from pathlib import Path

import pytest

import egl_doctor
from egl_doctor.checks import glvnd
from egl_doctor.cli.screen import Screen
from egl_doctor.outcome import Outcome
from egl_doctor.records import from_plain, to_plain
from egl_doctor.report import build_report, exit_code
from egl_doctor.snapshot import (
    Driver,
    EglDevice,
    EglList,
    Frame,
    Host,
    Request,
    Snapshot,
    Survey,
    Trial,
)
from tests.unit.machines import MESA_ONLY, gpu_list, nvidia_node

SOFTWARE = EglDevice(1, software=True)
RADEON = "AMD Radeon RX 6800 (navi21, LLVM 15.0.6)"


def mesa_machine(gl_renderer, device, driver=None, **fields):
    trial = Trial("mesa", EglList((device, SOFTWARE)), Frame(0, gl_renderer))
    survey = Survey(MESA_ONLY, driver or Driver())
    fields.update(survey=survey, glvnd_now=MESA_ONLY, now=trial, trials=(trial,))
    return Snapshot({"MUJOCO_GL": "egl"}, **fields)


@pytest.mark.parametrize("name", [RADEON, "Mesa Intel(R) Arc(tm) A770 Graphics (DG2)"])
def test_gpus_that_mesa_drives_count_and_are_left_alone(name):
    device = EglDevice(0, drm_file="/dev/dri/card0", pci="0000:03:00.0")
    outcome = Outcome(mesa_machine(name, device, request=Request(require_gpu=True)))
    report = build_report(outcome)
    assert (report.verdict, report.findings, report.environment) == ("gpu", (), {})
    assert [(gpu.name, gpu.pci, gpu.selected) for gpu in report.gpus] == [(name, device.pci, True)]
    assert exit_code(report) == 0
    assert f"Now       {name} (frame checked)" in Screen(outcome).diagnosis(report)


def test_wsl2s_device_is_a_gpu_although_it_says_that_it_is_software():
    device, driver = EglDevice(0, software=True), Driver(nvml=gpu_list([0]))
    snapshot = mesa_machine("D3D12 (NVIDIA RTX 4090)", device, driver, host=Host(runtime="wsl2"))
    report = build_report(Outcome(snapshot))
    assert (report.verdict, report.findings, exit_code(report)) == ("gpu", (), 0)


def test_on_another_platform_nothing_changes_and_the_report_says_so():
    report = build_report(Outcome(Snapshot({}, host=Host(platform="darwin"))))
    assert [finding.code for finding in report.findings] == ["platform-unsupported"]
    assert (report.environment, exit_code(report)) == ({}, 3)


def test_a_check_that_raises_becomes_a_finding(monkeypatch):
    monkeypatch.setattr(glvnd, "_what_glvnd_read", None)
    codes = [finding.code for finding in build_report(Outcome(nvidia_node())).findings]
    assert codes == ["check-failed", "backend-unset"]


def test_a_snapshot_survives_json():
    snapshot = mesa_machine(RADEON + "\udcff", EglDevice(0), nvidia_node().survey.driver)
    assert from_plain(Snapshot, json.loads(json.dumps(to_plain(snapshot)))) == snapshot


@pytest.mark.parametrize("plain", [[], {}, {"environment": {"A": 1}}, {"environment": {}, "x": 1}])
def test_what_is_no_snapshot_is_refused(plain):
    with pytest.raises(ValueError, match="expected"):
        from_plain(Snapshot, plain)


def test_every_finding_is_documented_and_tested():
    package, tests = Path(egl_doctor.__file__).parent, Path(__file__).parents[1]
    source = "".join(path.read_text() for path in (package / "checks").glob("*.py"))
    codes = {*re.findall(r'"([a-z]+(?:-[a-z]+)+)"', source)}
    manual = (tests.parent / "docs/findings.md").read_text()
    assert {*re.findall(r"^\| `([a-z-]+)`", manual, re.MULTILINE)} == codes
    tested = "".join(path.read_text() for path in tests.rglob("test_*.py"))
    assert {code for code in codes if f'"{code}"' not in tested} == set()
