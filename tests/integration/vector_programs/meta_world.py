"""One rank's share of a few Meta-World tasks."""

import os
from functools import partial

import gymnasium
from filming import film, film_alone, report

import egl_doctor

TASKS = {"easy": ["reach-v3", "button-press-v3"], "hard": ["pick-place-v3"]}


def make_task(name):
    import metaworld

    task = metaworld.ALL_V3_ENVIRONMENTS_GOAL_OBSERVABLE[f"{name}-goal-observable"]
    env = task(seed=0, render_mode="rgb_array")
    env.mujoco_renderer.width = env.mujoco_renderer.height = 64
    return gymnasium.wrappers.OrderEnforcing(env)


def images_of(envs, observations):
    return [envs.render()]


suites = {suite: {name: partial(make_task, name) for name in TASKS[suite]} for suite in TASKS}
for suite, tasks in egl_doctor.make_envs(suites, n_envs=2, use_async_envs=False).items():
    for name, envs in tasks.items():
        with envs:
            shared = film(envs, [0, 0], images_of)
        alone = [film_alone(suites[suite][name], 0, images_of)] * 2
        report(envs, shared, alone, task=name, rank=int(os.environ["RANK"]))
