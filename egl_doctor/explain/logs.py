"""Finds the first real error in a log of any size."""

from __future__ import annotations

import re
from typing import IO, Iterator, NamedTuple

from egl_doctor.explain.messages import ERROR, MESSAGES, Message
from egl_doctor.explain.text import Window, windows

_SHOWN = 150  # bytes of a line, on either side of the match
_PATTERNS = {
    each: re.compile(f"{re.escape(each.start)}(?:{each.rest})".encode(), re.MULTILINE)
    for each in MESSAGES
}
_ANY_EXCEPTION = re.compile(rb"(?<=[a-z])E(?:rror|xception): (?!<exception str)")


class Line(NamedTuple):
    number: int
    text: str


class Reading(NamedTuple):
    line: Line
    causes: tuple[str, ...]
    stranger: Line | None  # where no known error is there: the first exception that is unknown


def read_log(log: IO[bytes]) -> Reading | None:
    """Reads to the end even after a find, since closing a pipe would kill whoever writes to it."""
    found: dict[Message, Line] = {}
    stranger = None
    for window in windows(log):
        if any(each.kind == ERROR for each in found):
            continue
        for message, pattern in _PATTERNS.items():
            is_possible = message not in found and message.start.encode() in window.text
            if is_possible and (line := next(_lines(pattern, window), None)):
                found[message] = line
        stranger = stranger or _first_stranger(window)
    if not found:
        return None
    message = min(found, key=lambda each: (each.kind, found[each].number, MESSAGES.index(each)))
    return Reading(found[message], message.causes, None if message.kind == ERROR else stranger)


def _first_stranger(window: Window) -> Line | None:
    if b"Error: " not in window.text and b"Exception: " not in window.text:
        return None
    known: set[str] = set()
    for line in _lines(_ANY_EXCEPTION, window):
        if line.text not in known:
            if not any(pattern.search(line.text.encode()) for pattern in _PATTERNS.values()):
                return line
            known.add(line.text)
    return None


def _lines(pattern: re.Pattern[bytes], window: Window) -> Iterator[Line]:
    text, number, counted = window.text, window.first_line, 0
    for match in pattern.finditer(text, window.start):
        at = match.start()
        if at >= window.end:
            return
        number, counted = number + text.count(b"\n", counted, at), at
        # A carriage return ends a line too: progress bars draw over themselves.
        before = re.split(rb"[\r\n]", text[max(0, at - _SHOWN) : at])[-1]
        after = re.split(rb"[\r\n]", text[at : at + _SHOWN])[0]
        yield Line(number, (before + after).decode("utf-8-sig", "replace").strip())
