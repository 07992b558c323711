"""Bad input gets an error that says what to do."""

import pickle
import sys
import threading
from functools import partial

import gymnasium
import pytest
from gymnasium import spaces

from egl_doctor import make_vec
from tests.vector.envs import Constant, Echo, Toy
from tests.vector.support import run_script


@pytest.mark.parametrize(
    ("env", "options", "error", "message"),
    [
        (Toy(), {}, TypeError, "env instance.*Pass an id, or a factory"),
        ([Toy, Toy()], {}, TypeError, "env instance"),
        (partial(Toy, threading.Lock()), {}, TypeError, "cannot be pickled.*inside the factory"),
        (42, {}, TypeError, "Expected an env id, a factory or a list"),
        ([], {}, ValueError, "empty"),
        ([Toy] * 2, {"num_envs": 3}, ValueError, "Got 2 factories for 3 envs"),
        (Toy, {"num_envs": 0}, ValueError, "num_envs must be at least 1, got 0"),
        (Toy, {"num_envs": 2.0}, TypeError, "num_envs must be an integer"),
        (Toy, {"workers": 0}, ValueError, "workers must be at least 1"),
        (Toy, {"batch_size": 0}, ValueError, "batch_size must be at least 1"),
        (Toy, {"batch_size": 2}, ValueError, "batch_size is 2, but num_envs only 1"),
        (Toy, {"timeout": 0}, ValueError, "timeout must be more than 0"),
        (Toy, {"timeout": float("nan")}, ValueError, "timeout must be more than 0"),
        (Toy, {"timeout": "5"}, TypeError, "timeout must be a number"),
        (Toy, {"autoreset_mode": "never"}, ValueError, "'NextStep', 'SameStep', 'Disabled'"),
        (Toy, {"wrappers": gymnasium.Wrapper}, TypeError, "wrappers must be a list"),
        (Toy, {"wrappers": [print]}, TypeError, "returned None, which is not a gymnasium.Env"),
        (dict, {}, TypeError, "The factory returned {}, which is not a gymnasium.Env"),
        ("Reachr-v5", {}, gymnasium.error.NameNotFound, "Did you mean: `Reacher`"),
    ],
)
def test_bad_arguments(env, options, error, message):
    with pytest.raises(error, match=message):
        make_vec(env, **options)


@pytest.mark.parametrize("workers", [1, 2])
def test_mismatched_spaces(workers):
    narrow, wide = spaces.Discrete(2), spaces.Discrete(3)
    with pytest.raises(ValueError, match=r"observation_space of env 1 is Discrete\(3\).*Wrap"):
        make_vec([partial(Constant, narrow), partial(Constant, wide)], workers=workers)
    with pytest.raises(ValueError, match=r"action_space of env 1 is Discrete\(2\)"):
        make_vec([partial(Constant, narrow), partial(Echo, narrow)], workers=workers)


def test_a_factory_from_a_module_that_workers_cannot_import(monkeypatch):
    module = type(sys)("made_up")
    exec("def factory(): pass", vars(module))
    monkeypatch.setitem(sys.modules, "made_up", module)
    with pytest.raises(ModuleNotFoundError, match="'made_up', which a worker cannot import"):
        make_vec(module.factory, 2, workers=2)


def test_a_vector_env_cannot_be_pickled():
    with make_vec(Toy) as envs, pytest.raises(TypeError, match="Make another"):
        pickle.dumps(envs)


def test_other_systems_are_told_what_to_use(monkeypatch):
    monkeypatch.setattr(sys, "platform", "darwin")
    with pytest.raises(NotImplementedError, match=r"need Linux.*gymnasium\.make_vec"):
        make_vec(Toy)


def test_a_missing_extra_is_named(tmp_path):
    source = """
        import sys, egl_doctor
        sys.path[:] = [entry for entry in sys.path if "site-packages" not in entry]
        from egl_doctor import *
        try:
            egl_doctor.make_vec
        except ModuleNotFoundError as error:
            print(error)
    """
    assert run_script(tmp_path, source).stdout.endswith("pip install 'egl-doctor[vector]'\n")
