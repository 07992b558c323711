"""The bench command."""

from __future__ import annotations

import json
import os
import shutil
import sys
import textwrap
from dataclasses import asdict
from importlib import metadata
from typing import Any, Sequence

import click

from egl_doctor import __version__, observe
from egl_doctor.bench import cases, race
from egl_doctor.bench.workloads import STANDARD, Workload
from egl_doctor.cli import options, output
from egl_doctor.cli.screen import table
from egl_doctor.quoting import printable
from egl_doctor.report import SCHEMA

_HEADINGS = {
    "steps_per_second": "steps/s",
    "first_batch_seconds": "first batch, s",
    "memory_mib": "memory, MiB",
    "milliseconds": "ms",
}
_LEGEND = "Medians, +- half the range, and how many times better than the first row:"


@click.command(short_help="Race make_vec against the other vector envs.")
@click.argument(
    "names",
    metavar="[CASE|ENV_ID]...",
    nargs=-1,
    shell_complete=options.completions(lambda: cases.NAMES),
)
@click.option(
    "--factory",
    "factories",
    multiple=True,
    metavar="MODULE:FUNCTION",
    help="Race on the env that this returns.",
)
@click.option("--pixels", is_flag=True, help="Observe your env's rendered frames.")
@click.option(
    "--envs",
    "env_counts",
    type=click.IntRange(1),
    multiple=True,
    default=[16],
    show_default=True,
    metavar="N",
    help="How many envs. May be repeated.",
)
@click.option(
    "--contender",
    "contenders",
    type=click.Choice(cases.CONTENDERS),
    multiple=True,
    metavar="NAME",
    help="Race only these vector envs. May be repeated.",
)
@click.option(
    "--rounds",
    type=click.IntRange(1),
    default=3,
    show_default=True,
    metavar="N",
    help="How many laps each contender runs.",
)
@options.seconds("--seconds", 2.0, "How long a lap measures.")
@click.option(
    "--steps",
    type=click.IntRange(1),
    metavar="N",
    help="Measure this many env steps instead, and show what they leak.",
)
@options.seconds("--timeout", 600.0, "The time that a lap gets on top of --seconds.")
@options.as_json
def bench(
    names: Sequence[str],
    factories: Sequence[str],
    pixels: bool,
    rounds: int,
    as_json: bool,
    **settings: Any,
) -> None:
    """Race contenders on this node, in turns and each lap in a fresh process.

    \b
    Cases (all of them by default):
      two-cameras     a trivial env with two 256x256 images
      one-camera      a trivial env with one 84x84 image
      halfcheetah     HalfCheetah's state
      reacher-pixels  Reacher, rendered at 84x84
      check           `check`, against a cold MuJoCo frame
      run             `run -- true`, against importing click
      selector        a MuJoCo frame without and with the selector

    \b
    Contenders among vector envs:
      spawn, forkserver  Gymnasium's AsyncVectorEnv (the server is preloaded)
      sync               Gymnasium's SyncVectorEnv
      envpool            where it is installed, and has the env
      make_vec, shared   ours, without and with share_graphics

    \b
    Examples:
      egl-doctor bench
      egl-doctor bench Ant-v5 --pixels --envs 8 --envs 32
      egl-doctor bench --factory tasks:make_env --json
    """
    if not observe.SUPPORTED:
        output.remark("only Linux is supported")
        sys.exit(3)
    options.require_extra("bench", "gymnasium", "imageio", "mujoco", "psutil")
    chosen = _chosen(names, factories, pixels)
    track = cases.Track(dict(os.environ), **settings)
    if track.launch.remark:
        output.remark(track.launch.remark)
    if observe.requires_gpu(cases.REQUEST, track.environment) and not track.launch.on_gpu:
        raise click.ClickException("a GPU is required")
    node = _describe_node(track)
    if not as_json:
        output.show(_node_lines(node))

    results: list[race.Result] = []
    for each in (each for case in chosen for each in track.races(case, chosen[case])):
        finished = race.run(each, rounds, _announce)
        _announce("")
        results += finished
        if not as_json:
            output.show(f"\n{printable(each.title)}\n{_table(finished, bool(track.steps))}")
    if as_json:
        output.show(json.dumps({"schema": SCHEMA, **node, "results": [*map(asdict, results)]}))
    sys.exit(int(any(each.error for each in results)))


def _chosen(
    names: Sequence[str], factories: Sequence[str], pixels: bool
) -> dict[str, Workload | None]:
    from egl_doctor.bench.contenders import objection_to

    own = {name: Workload(name, pixels=pixels) for name in names if name not in cases.NAMES}
    own.update({name: Workload(name, is_factory=True, pixels=pixels) for name in factories})
    if pixels and not own:
        raise click.UsageError("--pixels goes with an env id or --factory")
    for workload in own.values():
        if objection := objection_to(workload):
            raise click.UsageError(printable(objection))
    return {name: own.get(name) or STANDARD.get(name) for name in [*names, *own] or cases.NAMES}


def _describe_node(track: cases.Track) -> dict[str, Any]:
    from egl_doctor.vector.cpus import usable_cpus

    versions = {"egl-doctor": __version__, "python": sys.version.split()[0]}
    for package in ("gymnasium", "mujoco", "envpool"):
        for installed in metadata.distributions(name=package):
            versions.setdefault(package, installed.version)
    cpus = usable_cpus(track.environment)
    return {"renderer": track.renderer(), "cpus": cpus, "versions": versions}


def _node_lines(node: dict[str, Any]) -> str:
    versions = ", ".join(map(" ".join, node["versions"].items()))
    lines = [
        f"Renderer  {printable(node['renderer'] or 'none: no frame could be drawn')}",
        f"CPUs      {node['cpus']}",
        _wrapped(f"Versions  {versions}", indent=10),
        f"\n{_LEGEND}",
    ]
    return "\n".join(lines)


def _announce(progress: str) -> None:
    if sys.stderr is not None and sys.stderr.isatty():
        width = shutil.get_terminal_size().columns - 1
        click.echo(f"\r{printable(progress)[:width]:{width}}\r", nl=False, err=True)
    elif progress:
        output.remark(progress)


def _table(results: Sequence[race.Result], with_leaks: bool) -> str:
    measured = [each for each in results if each.figures]
    keys = [key for key in _HEADINGS if measured and key in measured[0].figures]
    header = ["", *(cell for key in keys for cell in (_HEADINGS[key], ""))]
    rows = [
        [each.contender, *(cell for key in keys for cell in _cells(each.figures[key]))]
        for each in measured
    ]
    lines = table(header, rows)
    for each in results:
        if note := each.skipped or each.error or (with_leaks and _leaks(each)):
            verb = "was skipped: " if each.skipped else "failed: " if each.error else ""
            lines.append(_wrapped(f"    {each.contender} {verb}{printable(note)}", indent=8))
    return "\n".join(lines)


def _cells(figure: race.Figure) -> tuple[str, str]:
    spread = (figure.max - figure.min) / 2 / figure.median
    advantage = f"{_rounded(figure.advantage)}x" if figure.advantage else ""
    return f"{_rounded(figure.median)} +-{spread:.0%}", advantage


def _rounded(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.{1 if number >= 10 else 2}f}"


def _leaks(result: race.Result) -> str | None:
    if "memory_growth_mib" not in result.figures:
        return None
    memory, descriptors = result.figures["memory_growth_mib"], result.figures["descriptor_growth"]
    return f"grew by at most {memory.max:.2f} MiB and {descriptors.max} file descriptors"


def _wrapped(text: str, indent: int) -> str:
    width = max(40, shutil.get_terminal_size().columns)
    return textwrap.fill(text, width, subsequent_indent=" " * indent)
