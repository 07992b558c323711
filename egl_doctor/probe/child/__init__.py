"""The code that runs in children, and the only code that may load a driver.

A task is a generator of JSON values. Each is sent as it comes, so that the parent keeps what
was learned before a crash. Messages share a pipe with whatever the driver prints.
"""

from __future__ import annotations

import json
import os

MARK = b"\x1eegl-doctor "

_PR_SET_PDEATHSIG = 1
_SIGKILL = 9


class Refusal(Exception):
    """A driver said no; the text is fit for a report."""


def main(question_text: str) -> None:
    import ctypes
    import importlib
    import resource

    question = json.loads(question_text)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(_SIGKILL))
    if os.getppid() == 1 != question["parent"]:  # orphaned before that call
        os._exit(1)

    module, function = question["task"].rsplit(".", 1)
    error = None
    try:
        home = importlib.import_module(module if "." in module else f"{__name__}.{module}")
        task = getattr(home, function)
        for message in task(**question["arguments"]):
            _send("message", message)
    except Exception as caught:
        plain = isinstance(caught, (Refusal, OSError))
        error = (str(caught) if plain else f"{type(caught).__name__}: {caught}") or repr(caught)
    _send("end", error)
    os._exit(0)  # drivers also hang in their destructors


def asked_for(count: int, only: int | None) -> range:
    """The positions to describe, in a task made for `Children.ask_each`."""
    return range(count) if only is None else range(only, min(only + 1, count))


def refused(detail: object) -> dict[str, object]:
    return {"failure": {"kind": "error", "detail": str(detail)}}


def _send(kind: str, content: object) -> None:
    os.write(1, b"\n" + MARK + json.dumps([kind, content]).encode() + b"\n")
