"""The commands that stand in front of a job: run and env."""

from __future__ import annotations

import errno
import os
import signal
import sys
from typing import Any, NoReturn

import click

from egl_doctor import observe, variables
from egl_doctor.cli import exports, options, output
from egl_doctor.launch import prepare
from egl_doctor.probe import packages, process
from egl_doctor.snapshot import Request
from egl_doctor.variables import Changes, Environment


@click.command(
    short_help="Repair, then become the given command.",
    context_settings={"allow_interspersed_args": False},
)
@options.repair
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)
def run(**request: Any) -> None:
    """Repair, then become COMMAND: its pid, input, signals and exit status are its own.

    Prints nothing when all is well, and one line when frames won't reach the right GPU.

    \b
    Examples:
      egl-doctor run -- python train.py
      egl-doctor run --require-gpu -- torchrun --nproc-per-node 8 train.py
      egl-doctor run --gpu 1 -- python evaluate.py
    """
    asked, environment = Request(**request), process.initial_environment()
    changes = _changes_for(asked, environment)
    _become(asked.command, variables.changed(environment, changes))


@click.command(short_help="Repair, and print the variables to set.")
@click.option(
    "--format",
    "format_name",
    type=click.Choice(exports.FORMATS),
    default="sh",
    show_default=True,
    help="Who will read the lines.",
)
@click.option(
    "--root",
    type=click.Path(exists=True, file_okay=False),
    metavar="DIRECTORY",
    help="Repair a container's root filesystem from the host. No frame proves this repair.",
)
@options.repair
def env(format_name: str, root: str | None, **request: Any) -> None:
    """Repair, and print only the changes to the environment.

    \b
    Examples:
      eval "$(egl-doctor env)"
      egl-doctor env --format fish | source
      egl-doctor env --format dotenv > .env
      egl-doctor env --root "$ENROOT_ROOTFS" --format enroot
    """
    asked, environment = Request(**request, exported=True), dict(os.environ)
    changes = _changes_under(root, asked, environment) if root else _changes_for(asked, environment)
    try:
        output.emit(exports.render(format_name, changes))
    except exports.Unwritable as error:
        output.remark(f"{error}. Use --format sh or json.")
        sys.exit(1)
    if names := exports.left_set(format_name, changes):
        output.remark(f"the {format_name} format can't unset, so unset yourself: {' '.join(names)}")


def _changes_for(request: Request, environment: Environment) -> Changes:
    gpu_required = observe.requires_gpu(request, environment)
    try:
        with options.gpu_checked():
            launch = prepare(request, environment)
    except click.ClickException:
        raise
    except Exception as error:  # a fault of ours must not cost the user their job
        output.remark(f"nothing was changed, because of a fault in egl-doctor: {error!r}")
        if gpu_required:
            sys.exit(3)
        return {}
    if gpu_required and not launch.on_gpu:
        output.remark(f"a GPU is required, but {launch.remark}")
        sys.exit(3 if launch.timed_out else 1)
    if launch.remark:
        output.remark(launch.remark)
    return launch.plan.environment


def _changes_under(root: str, request: Request, environment: Environment) -> Changes:
    from egl_doctor.repair import rootfs

    if request.gpu is not None or request.driver_dir is not None:
        raise click.UsageError("--root chooses no GPU or driver: do that inside the container")
    try:
        return rootfs.repair(root, request, environment)
    except rootfs.Unrepairable as reason:
        output.remark(f"nothing was changed: {reason}")
        sys.exit(int(observe.requires_gpu(request, environment)))


def _become(command: tuple[str, ...], environment: Environment) -> NoReturn:
    # Python ignores these as it starts, and an ignored signal would outlive the exec.
    for name in ("SIGPIPE", "SIGXFSZ"):
        number = getattr(signal, name, None)
        if number and not process.parent_shell_ignores(number):
            signal.signal(number, signal.SIG_DFL)
    program = packages.which(command[0], environment)
    try:
        if not command[0]:
            raise FileNotFoundError
        try:
            os.execvpe(command[0], command, environment)
        except OSError as error:
            if error.errno != errno.ENOEXEC or program is None:
                raise
            os.execve("/bin/sh", ["sh", program, *command[1:]], environment)  # as a shell would
    except (FileNotFoundError, NotADirectoryError):
        output.remark(f"{command[0]}: {'its interpreter was' if program else 'command'} not found")
        sys.exit(127)
    except OSError as error:
        output.remark(f"{command[0]}: {error.strerror}")
        sys.exit(126)
