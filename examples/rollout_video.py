"""Roll out random actions in a grid of envs, and save it as a video.

    pip install ".[vector]" "gymnasium[mujoco]"
    python examples/rollout_video.py --env Hopper-v5 --output hopper.gif

For an .mp4, also install imageio-ffmpeg.
"""

from __future__ import annotations

from typing import Any, Sequence

import click
import imageio.v2 as imageio
import numpy as np
from numpy.typing import NDArray

import egl_doctor


def tile(frames: Sequence[NDArray[Any]], side: int) -> NDArray[Any]:
    rows = [np.hstack(frames[start : start + side]) for start in range(0, len(frames), side)]
    return np.vstack(rows)


@click.command(help=__doc__.splitlines()[0])
@click.option("--env", "env_id", default="Hopper-v5", help="One of Gymnasium's MuJoCo envs.")
@click.option("--side", default=3, help="Envs along each side of the grid.")
@click.option("--size", default=128, help="Pixels along each side of a frame.")
@click.option("--steps", default=50)
@click.option("--output", default="rollout.gif")
def main(env_id: str, side: int, size: int, steps: int, output: str) -> None:
    video = []
    with egl_doctor.make_vec(
        env_id, side**2, gpus="all", render_mode="rgb_array", width=size, height=size
    ) as envs:
        for worker in envs.placement:
            print(worker)
        envs.reset(seed=0)
        envs.action_space.seed(0)
        for _ in range(steps):
            envs.step(envs.action_space.sample())
            video.append(tile(envs.render(), side))
    imageio.mimwrite(output, video)
    print(f"Wrote {len(video)} frames to {output}")


if __name__ == "__main__":
    main()
