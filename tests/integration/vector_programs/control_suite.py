"""dm_control, which opens its display on import and tracks the current context itself."""

import gymnasium
import shimmy
from filming import film, film_alone, report

import egl_doctor

gymnasium.register_envs(shimmy)
ENV_ID = "dm_control/cartpole-swingup-v0"
OPTIONS = {"render_mode": "rgb_array", "render_kwargs": {"width": 64, "height": 64, "camera_id": 0}}
SEEDS = [1, 2, 3]


def images_of(envs, observations):
    return [envs.render()]


with egl_doctor.make_vec(ENV_ID, len(SEEDS), workers=2, **OPTIONS) as envs:
    shared = film(envs, SEEDS, images_of)
alone = [
    film_alone(lambda: gymnasium.make(f"shimmy:{ENV_ID}", **OPTIONS), seed, images_of)
    for seed in SEEDS
]
report(envs, shared, alone)
