"""Comparisons and process helpers that the vector tests share."""

import contextlib
import os
import subprocess
import sys
import textwrap
import time
import traceback
from functools import partial
from pathlib import Path

import numpy as np
import psutil

from tests.vector.envs import Scripted

REPOSITORY = Path(__file__).parents[2]


def assert_identical(got, expected, where="result"):
    """Equal in value, type, dtype and order of keys, all the way down."""
    assert type(got) is type(expected), where
    if isinstance(got, np.ndarray):
        assert (got.dtype, got.shape) == (expected.dtype, expected.shape), where
        if got.dtype != object:
            assert got.tobytes() == expected.tobytes(), f"{where}: {got} != {expected}"
            return
    if isinstance(got, dict):
        assert list(got) == list(expected), where
        for key in got:
            assert_identical(got[key], expected[key], f"{where}[{key!r}]")
    elif isinstance(got, (tuple, list, np.ndarray)):
        assert len(got) == len(expected), where
        for position, pair in enumerate(zip(got, expected)):
            assert_identical(*pair, f"{where}[{position}]")
    else:
        assert got == expected, where


def one_of_four(index, **scripts):
    """Four factories, of which one follows the scripts."""
    return [partial(Scripted, **(scripts if env == index else {})) for env in range(4)]


def step(envs):
    return envs.step(envs.action_space.sample())


def as_printed(error):
    return "".join(traceback.format_exception(type(error), error, error.__traceback__))


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.01)
    return True


@contextlib.contextmanager
def started_script(directory, source, prefix=(), **variables):
    """A Python script in a session of its own, as a terminal would run it."""
    script = directory / "script.py"
    script.write_text(textwrap.dedent(source))
    with subprocess.Popen(
        [*prefix, sys.executable, "-u", script],
        cwd=directory,
        env={**os.environ, "PYTHONPATH": str(REPOSITORY), **variables},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def run_script(directory, source, prefix=(), **variables):
    with started_script(directory, source, prefix, **variables) as process:
        stdout, stderr = process.communicate(timeout=120)
    assert process.returncode == 0, stderr
    return subprocess.CompletedProcess(process.args, 0, stdout, stderr)
