"""robosuite's Lift through two cameras. Each reset builds a new context and collects garbage."""

import gymnasium
import numpy as np
from filming import film, film_alone, report
from gymnasium import spaces

import egl_doctor

CAMERAS = ("agentview", "robot0_eye_in_hand")


class Lift(gymnasium.Env):
    observation_space = spaces.Dict(
        {camera: spaces.Box(0, 255, (64, 64, 3), np.uint8) for camera in CAMERAS}
    )
    action_space = spaces.Box(-1, 1, (8,))

    def __init__(self, robot):
        import robosuite

        np.random.seed(0)
        self.simulator = robosuite.make(
            "Lift", robot, camera_names=list(CAMERAS), camera_heights=64, camera_widths=64
        )

    def reset(self, *, seed=None, options=None):
        np.random.seed(seed)  # robosuite has no generator of its own
        return self.images(self.simulator.reset()), {}

    def step(self, action):
        observation, reward, done, info = self.simulator.step(action)
        return self.images(observation), reward, False, done, info

    def images(self, observation):
        return {camera: observation[f"{camera}_image"] for camera in CAMERAS}

    def close(self):
        self.simulator.close()


def images_of(envs, observations):
    return [observations[camera] for camera in CAMERAS]


factories = [lambda: Lift("Panda"), lambda: Lift("Sawyer")]
with egl_doctor.make_vec(factories, workers=1) as envs:
    shared = film(envs, [1, 2], images_of)
alone = [film_alone(factory, seed, images_of) for factory, seed in zip(factories, [1, 2])]
report(envs, shared, alone)
