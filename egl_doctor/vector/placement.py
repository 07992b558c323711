"""Which envs each worker gets, which GPU it draws on, and the environment that puts it there."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Mapping, NamedTuple, Sequence, Union

from egl_doctor.vector.cpus import usable_cpus

Gpus = Union[str, Sequence[int]]


@dataclass(frozen=True)
class WorkerPlacement:
    """One worker's envs and GPU."""

    envs: tuple[int, ...]
    pid: int
    gpu: str | None

    @classmethod
    def of(cls, envs: range, pid: int, gpu: str | None) -> WorkerPlacement:
        return cls(tuple(envs), pid, gpu)


class Site(NamedTuple):
    """The workers that share a GPU, and so an environment."""

    gpu: str | None
    environ: Mapping[str, str]
    shares: list[range]


def place(num_envs: int, workers: int | None, gpus: Gpus) -> list[Site]:
    count = min(workers or usable_cpus(os.environ), num_envs)
    return [Site(None, {"MUJOCO_GL": "egl", **os.environ}, split(num_envs, count))]


def split(total: int, parts: int) -> list[range]:
    """Consecutive runs that cover `range(total)` and differ in length by at most one."""
    bounds = [-(-total * part // parts) for part in range(parts + 1)]
    return [range(start, stop) for start, stop in zip(bounds, bounds[1:])]
