"""The options that commands share."""

from __future__ import annotations

import contextlib
import math
from typing import Any, Callable, Iterator, TypeVar

import click

from egl_doctor.observe import NoSuchGpu
from egl_doctor.quoting import printable
from egl_doctor.snapshot import DEFAULT_TIMEOUT

Command = TypeVar("Command", bound=Callable[..., Any])


def _seconds(_context: click.Context, _option: click.Parameter, value: float) -> float:
    if not 0 < value < math.inf:
        raise click.BadParameter("it must be a positive number of seconds")
    return value


def _not_empty(_context: click.Context, _option: click.Parameter, value: str | None) -> str | None:
    if value == "":
        raise click.BadParameter("it must be a CUDA ordinal or a UUID")
    return value


timeout = click.option(
    "--timeout",
    type=float,
    default=DEFAULT_TIMEOUT,
    show_default=True,
    callback=_seconds,
    metavar="SECONDS",
    help="How long the driver gets for each answer.",
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print one line of JSON.")


def repair(command: Command) -> Command:
    """Adds the options that are fields of a `Request`."""
    options = (
        click.option(
            "--gpu",
            metavar="ORDINAL|UUID",
            callback=_not_empty,
            help="The GPU to draw on, as CUDA counts. By default the local rank decides.",
        ),
        click.option("--require-gpu", is_flag=True, help="Fail rather than draw on the CPU."),
        click.option(
            "--override",
            is_flag=True,
            help="Replace your own backend, vendor and device variables.",
        ),
        timeout,
    )
    for option in reversed(options):
        command = option(command)
    return command


@contextlib.contextmanager
def gpu_checked() -> Iterator[None]:
    """`--gpu` can only be judged once the GPUs are known."""
    try:
        yield
    except NoSuchGpu as error:
        raise click.BadParameter(printable(str(error)), param_hint="'--gpu'") from None
