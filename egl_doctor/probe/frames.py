"""Has children draw frames."""

from __future__ import annotations

from typing import Any, Sequence

from egl_doctor.probe.children import Children, Reply
from egl_doctor.records import from_plain
from egl_doctor.snapshot import Failure, Frame, Installed


def draw_egl(children: Children, candidates: Sequence[int]) -> Frame:
    """Draws on the first of these EGL devices that initialises."""
    return _frame(children.ask("frame.through_egl", candidates=list(candidates)))


def draw_osmesa(children: Children) -> Frame:
    return _frame(children.ask("frame.through_osmesa"))


def draw_with(children: Children, renderer: Installed) -> Frame:
    return _frame(children.ask("scenes.draw", python=renderer.python, name=renderer.name))


def draw_picture(
    children: Children, mujoco: Installed, width: int, height: int
) -> list[bytes] | Failure:
    """A MuJoCo scene, as rows of RGB pixels."""
    rows, failure = children.ask("scenes.picture", python=mujoco.python, width=width, height=height)
    return failure or [bytes.fromhex(row) for row in rows]


def _frame(reply: Reply) -> Frame:
    fields: dict[str, Any] = {}
    for message in reply.messages:
        fields.update(message)
    fields["refused"] = [each["refused"] for each in reply.messages if "refused" in each]
    return from_plain(Frame, fields)._replace(failure=reply.failure)
