import functools
import os
import subprocess
from pathlib import Path

import hypothesis
import pytest

from egl_doctor import variables
from tests.needs import need, need_program
from tests.simnode import LAYOUTS, Node, Topology
from tests.simnode.build import SYSTEM_LIBRARIES, build_driver

# Seeded: a run fails or passes for everyone alike.
hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _own_environment(tmp_path_factory):
    """No test inherits the developer's variables, or touches their private directory."""
    # The gpu tier needs these to find the driver, and to keep to the job's GPUs.
    kept = {
        variables.LIBRARY_PATH,
        variables.DRIVER_DIRECTORY,
        variables.MASK,
        variables.CUDA_ORDER,
    }
    with pytest.MonkeyPatch.context() as patch:
        for name in {*variables.OBSERVED} - kept:
            patch.delenv(name, raising=False)
        patch.setenv("TMPDIR", str(tmp_path_factory.mktemp("temp")))
        yield


@pytest.fixture(scope="session")
def fake_driver(tmp_path_factory):
    need_program("cc", "gcc")
    need(Path("/usr/include/glvnd/libeglabi.h").exists(), "apt-get install libglvnd-dev")
    need(Path("/usr/include/vulkan/vk_icd.h").exists(), "apt-get install libvulkan-dev")
    need(Path(SYSTEM_LIBRARIES, "libEGL_mesa.so.0").exists(), "apt-get install libegl-mesa0")
    return build_driver(tmp_path_factory.mktemp("driver"))


@pytest.fixture
def boot(fake_driver, tmp_path):
    """Boots simulated nodes: `boot("gke", count=8)` takes a layout and a topology's fields."""
    need_program("ip", "iproute2")
    need(_may_unshare(), "root, with the right to make mount namespaces")
    need(not list(Path(SYSTEM_LIBRARIES).glob("libcuda.so.*")), "a machine without a real driver")
    nodes = []

    def boot_one(layout="docker", shared=(), **topology):
        scratch = tmp_path / f"node-{len(nodes)}"
        scratch.mkdir()
        nodes.append(Node(scratch, fake_driver, Topology(**topology), LAYOUTS[layout], shared))
        return nodes[-1]

    yield boot_one
    for node in nodes:
        node.close()


@functools.lru_cache(maxsize=None)
def _may_unshare():
    command = ["unshare", "--mount", "--pid", "--net", "--fork", "true"]
    return os.geteuid() == 0 and subprocess.run(command, capture_output=True).returncode == 0
