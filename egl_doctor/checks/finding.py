"""What a check reports."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    code: str  # stable; docs/findings.md lists them
    severity: str  # "error", "warning" or "note"
    summary: str  # what is so, and what follows from it
    evidence: tuple[str, ...] = ()
    fix: str = ""


def error(code: str, summary: str, *evidence: str, fix: str) -> Finding:
    return Finding(code, "error", summary, evidence, fix)


def warning(code: str, summary: str, *evidence: str, fix: str) -> Finding:
    return Finding(code, "warning", summary, evidence, fix)


def note(code: str, summary: str, *evidence: str, fix: str = "") -> Finding:
    return Finding(code, "note", summary, evidence, fix)
