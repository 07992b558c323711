"""Compare what envs observe in a shared worker with what each observes alone."""

import hashlib
import json
import os
import pickle
import subprocess
import sys

import cloudpickle
import numpy as np
from gymnasium.vector import SyncVectorEnv


def film(envs, seeds, images_of):
    """For each env, a digest of each of its images."""
    batches = [images_of(envs, envs.reset(seed=seeds)[0])]
    for _ in range(2):
        actions = np.full(envs.action_space.shape, 0.5, envs.action_space.dtype)
        batches.append(images_of(envs, envs.step(actions)[0]))
    assert all(np.std(image) > 5 for batch in batches for camera in batch for image in camera)
    return [
        [hashlib.sha1(camera[env].tobytes()).hexdigest() for batch in batches for camera in batch]
        for env in range(envs.num_envs)
    ]


def film_alone(factory, seed, images_of):
    """The same for one env, in a process of its own that has none of our code."""
    request = cloudpickle.dumps((factory, seed, images_of))
    reply = subprocess.run(
        [sys.executable, __file__],
        input=request,
        env={**os.environ, "MUJOCO_GL": "egl"},
        stdout=subprocess.PIPE,
        check=True,
    )
    return reply.stdout.decode().splitlines()[-1].split()


def report(envs, shared, alone, **more):
    result = {"workers": [worker.pid for worker in envs.placement], **more}
    line = json.dumps({**result, "shared": shared, "alone": alone})
    os.write(sys.stdout.fileno(), f"{line}\n".encode())  # in one piece: ranks share the pipe


if __name__ == "__main__":
    factory, seed, images_of = pickle.load(sys.stdin.buffer)
    envs = SyncVectorEnv([factory])
    (digests,) = film(envs, [seed], images_of)
    envs.close()
    print(*digests)
