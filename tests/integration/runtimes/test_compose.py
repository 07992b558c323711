"""compose.yaml, under the real Compose."""

import json
import subprocess

import pytest
from PIL import Image, ImageSequence

from tests.integration.runtimes.image import CHECKOUT, IMAGE, USES_THE_IMAGE

pytestmark = USES_THE_IMAGE


@pytest.fixture
def compose(engine, conda_programs, folder):
    engine.client.api.tag(IMAGE, "egl-doctor")  # so that Compose builds nothing
    program = (conda_programs / "docker-compose", "-p", "test", "-f", CHECKOUT / "compose.yaml")

    def call(*arguments):
        env = engine.environment(RUN_AS="0", OUTPUT_DIR=str(folder))
        return subprocess.run(
            [*program, *arguments],
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )

    return call


def test_gpus_are_reserved_and_required_only_under_the_profile(compose):
    def services(*flags):
        return json.loads(compose(*flags, "config", "--format", "json").stdout)["services"]

    plain, with_gpus = services(), services("--profile", "gpu")
    assert sorted(plain) == ["check", "rollout"]
    for name, service in plain.items():
        twin = with_gpus[f"{name}-gpu"]
        (devices,) = twin["deploy"]["resources"]["reservations"]["devices"]
        assert "deploy" not in service
        assert {"gpu", "graphics"} <= {*devices["capabilities"]}
        assert twin["environment"] == {"EGL_DOCTOR_REQUIRE_GPU": "1"}
        assert twin["command"] == service["command"]


def test_the_check_passes_on_the_cpu_and_fails_where_a_reserved_gpu_is_missing(compose):
    result = compose("run", "-T", "check")
    assert result.returncode == 0, result
    assert "frame checked" in " ".join(result.stdout.split())
    result = compose("--profile", "gpu", "run", "-T", "check-gpu")
    assert result.returncode == 1, result
    assert "gpu-required" in result.stdout


def test_the_rollout_leaves_its_video_in_the_mounted_folder(compose, folder):
    result = compose("run", "-T", "rollout")
    assert result.returncode == 0, result
    with Image.open(folder / "rollout.gif") as video:
        first, *_, last = (each.convert("RGB") for each in ImageSequence.Iterator(video))
    assert len(first.getcolors()) > 20
    assert first.tobytes() != last.tobytes()
