"""Finds libraries that hide the system's, and break the graphics stack by doing so.

conda's libstdc++ is often too old for the system's Mesa, and Apptainer binds a glvnd that is too
new for the image. Rather than know each case, this reads whom the dynamic loader blames.
"""

from __future__ import annotations

import os
import re
import sys
from typing import Iterator, Sequence

from egl_doctor import variables
from egl_doctor.probe import files
from egl_doctor.probe.children import Children, at_once
from egl_doctor.probe.glvnd import is_glvnd, load_library
from egl_doctor.snapshot import DriverLibrary, Library, Shadow

_LOADER = "libEGL.so.1"
_MOST_ROUNDS = 8  # the loader names only the first fault that it meets
_NOT_TO_REPLACE = re.compile(r"nvidia|^ld-|^lib(c|m|dl|pthread)[.-]")


def find_shadows(
    children: Children, pythons: Sequence[str], nvidia: DriverLibrary | None
) -> tuple[Shadow, ...]:
    """`pythons` are the renderers' interpreters: conda's put their own directory first."""
    suspects: list[str | None] = [*filter(_is_condas, dict.fromkeys([sys.executable, *pythons]))]
    if not suspects and children.environment.get(variables.LIBRARY_PATH):
        suspects = [None]
    needed = [_LOADER, "libOpenGL.so.0", "libGL.so.1", *([nvidia.path] if nvidia else _mesa())]
    questions = [(python, name) for python in suspects for name in needed]

    found: dict[str, Shadow] = {}
    for _ in range(_MOST_ROUNDS):
        preloaded = children.under(variables.with_preloads(children.environment, [*found]))
        blamed = {each.system_path: each for each in _blamed(preloaded, questions, bool(nvidia))}
        if blamed.keys() <= found.keys():
            break
        found = {**blamed, **found}
    return tuple(found.values())


def _blamed(
    children: Children, questions: Sequence[tuple[str | None, str]], needs_glvnd: bool
) -> Iterator[Shadow]:
    def load(question: tuple[str | None, str]) -> Library:
        python, name = question
        return load_library(children, name, as_vendor=False, python=python)

    for (_, name), library in zip(questions, at_once(load, questions)):
        if library.failure:
            for path in re.findall(r"/[^\s:()]+\.so[\d.]*", library.failure.detail):
                yield from _shadow(path, os.path.basename(path), library.failure.detail)
        elif name == _LOADER and needs_glvnd and library.path and not is_glvnd(library.path):
            yield from _shadow(library.path, name, "it is not glvnd's, and knows of no driver")


def _shadow(path: str, soname: str, fault: str) -> Iterator[Shadow]:
    twins = (os.path.join(directory, soname) for directory in _system_directories())
    twin = next(filter(os.path.isfile, twins), None)
    is_another = twin and os.path.realpath(twin) != os.path.realpath(path)
    if twin and is_another and not _NOT_TO_REPLACE.search(soname):
        yield Shadow(os.path.normpath(path), twin, fault)


def _system_directories() -> list[str]:
    triplet = f"{os.uname().machine}-linux-gnu"
    return [f"/usr/lib/{triplet}", f"/lib/{triplet}", "/usr/lib64"]


def _mesa() -> list[str]:
    """Its drivers too, which it loads only once a display is initialised."""
    drivers = (files.list_directory(f"{each}/dri", "swrast_") for each in _system_directories())
    return ["libEGL_mesa.so.0", *next(filter(None, drivers), [])]


def _is_condas(python: str) -> bool:
    return os.path.isdir(f"{os.path.dirname(os.path.realpath(python))}/../conda-meta")
