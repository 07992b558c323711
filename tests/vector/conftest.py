from ctypes.util import find_library

import psutil
import pytest

from tests.needs import need


@pytest.fixture(autouse=True)
def _scratch_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # MuJoCo writes its log to the working directory


@pytest.fixture(autouse=True)
def _no_process_is_left():
    before = set(psutil.Process().children(recursive=True))
    yield
    assert set(psutil.Process().children(recursive=True)) <= before


@pytest.fixture(params=["egl", "osmesa"])
def backend(request, monkeypatch):
    need(request.param == "egl" or find_library("OSMesa"), "apt-get install libosmesa6")
    monkeypatch.setenv("MUJOCO_GL", request.param)
    monkeypatch.delenv("PYOPENGL_PLATFORM", raising=False)
    return request.param
