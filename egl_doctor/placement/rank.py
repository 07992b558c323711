"""Reads a process's local rank from its environment. `choice.h` has the same rules."""

from __future__ import annotations

import re
from typing import NamedTuple

from egl_doctor import variables
from egl_doctor.variables import Environment


class Rank(NamedTuple):
    number: int
    source: str


def whole_number(text: str | None) -> int | None:
    return int(text) if text and re.fullmatch("[0-9]{1,9}", text) else None


def state_rank(number: int, environment: Environment) -> str:
    """The value that tells the selector a program's own word on its rank.

    It holds only while LOCAL_RANK is what it was: Lightning starts the other ranks with a copy
    of rank 0's environment, and they must not take its rank for theirs.
    """
    return f"{number}@{environment.get('LOCAL_RANK', '')}"


def read_rank(environment: Environment) -> Rank | None:
    stated, separator, witness = environment.get(variables.STATED_RANK, "").partition("@")
    number = whole_number(stated)
    if number is not None and separator and witness == environment.get("LOCAL_RANK", ""):
        return Rank(number, "local_rank")
    for name in variables.LAUNCHER_RANKS:
        if (number := whole_number(environment.get(name))) is not None:
            return Rank(number, name)

    # A batch script, and a step of one task a node that goes on to run torchrun, also get 0.
    number = whole_number(environment.get(variables.SLURM_RANK))
    tasks = whole_number(environment.get(variables.SLURM_TASKS)) or 1
    nodes = whole_number(environment.get(variables.SLURM_NODES)) or 1
    if number is not None and (number > 0 or tasks > nodes):
        return Rank(number, variables.SLURM_RANK)
    return None
