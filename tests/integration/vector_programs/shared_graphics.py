"""`share_graphics` on the oldest MuJoCo and Gymnasium that it knows."""

import warnings
from functools import partial

from filming import film, film_alone, report

import egl_doctor

warnings.simplefilter("error", RuntimeWarning)  # such as the one with which it steps aside
HABITS = [None, "upload_texture", None, "upload_mesh", "cast_shadows", "replace_con", "move_light"]
SEEDS = list(range(len(HABITS)))


def make(habit):
    from tests.vector import studio

    return studio.Studio(habit=habit and getattr(studio, habit))


def images_of(envs, observations):
    return [envs.render()]


factories = [partial(make, habit) for habit in HABITS]
with egl_doctor.make_vec(factories, workers=1, share_graphics=True) as envs:
    shared = film(envs, SEEDS, images_of)
alone = [film_alone(factory, seed, images_of) for factory, seed in zip(factories, SEEDS)]
report(envs, shared, alone)
