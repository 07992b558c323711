"""Renderers and launchers that need virtual environments of their own.

Each is made on first use and kept in `.envs/`. None has egl-doctor installed.
"""

import fcntl
import hashlib
import shutil
import subprocess
import sys
from pathlib import Path

ENVIRONMENTS = Path(__file__).parents[2] / ".envs"

_ROBOSUITE_NEEDS = "numpy<2 PyOpenGL<4 numba scipy pillow termcolor opencv-python-headless<4.11"
# Each string is the arguments of one `pip install`.
STACKS = {
    "old": (
        f"mujoco==3.2.3 dm_control==1.0.23 moderngl {_ROBOSUITE_NEEDS}",
        "freetype-py imageio networkx pyglet<2 six trimesh",
        # Their own lists bring in a desktop's worth of packages, and an ancient PyOpenGL.
        "--no-deps robosuite==1.4.1 pyrender==0.1.45",
        # For the vector envs, with the oldest Gymnasium that they support.
        "gymnasium==1.1.1 psutil shimmy==2.0.0 metaworld==3.0.0",
    ),
    "mujoco-3": ("mujoco==3.2.3 dm_control==1.0.23 numpy<2 PyOpenGL<4",),
    "robosuite-1.5": (f"mujoco==3.2.3 tqdm h5py {_ROBOSUITE_NEEDS}", "--no-deps robosuite==1.5.1"),
    "launchers": ("torch==2.13.0", "accelerate ray mujoco>=4 stable-baselines3"),
}


def stack_python(name):
    steps = STACKS[name]
    digest = hashlib.sha256(repr((steps, sys.version)).encode()).hexdigest()[:8]
    directory = ENVIRONMENTS / f"{name}-{digest}"
    python, finished = directory / "bin/python", directory / "finished"
    ENVIRONMENTS.mkdir(exist_ok=True)
    with open(ENVIRONMENTS / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not finished.exists():
            shutil.rmtree(directory, ignore_errors=True)
            subprocess.run([sys.executable, "-m", "venv", directory], check=True)
            for step in steps:
                subprocess.run([python, "-m", "pip", "install", "-q", *step.split()], check=True)
            finished.touch()
    return python
