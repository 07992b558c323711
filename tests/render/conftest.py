import ctypes.util

import pytest

from tests.needs import need, need_module


@pytest.fixture(autouse=True, scope="session")
def _renderers():
    need_module("mujoco")
    need(ctypes.util.find_library("EGL"), "apt-get install libegl1 libegl-mesa0 libgl1-mesa-dri")
    need(ctypes.util.find_library("OSMesa"), "apt-get install libosmesa6")
