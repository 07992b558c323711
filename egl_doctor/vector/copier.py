"""Copy large arrays into memory that the caller has finished with."""

from __future__ import annotations

import sys
from collections import deque
from typing import Any

import numpy as np
from numpy.typing import NDArray

# From this size on malloc asks the kernel each time, and the page faults of fresh memory take
# several times as long as the copy itself.
_LARGE = 128 * 1024


class Copier:
    """For arrays of one dtype. Any view or tensor of a copy refers to it, and so protects it."""

    def __init__(self) -> None:
        # A training loop holds this step's observation and the last one's.
        self._recent: deque[NDArray[Any]] = deque(maxlen=3)

    def copy(self, source: NDArray[Any]) -> NDArray[Any]:
        if source.nbytes < _LARGE:
            return source.copy()
        target = self._unreferenced(source.shape)
        if target is None:
            target = np.empty(source.shape, source.dtype)
            self._recent.append(target)
        target[...] = source
        return target.view()  # whose shape and flags are the caller's to change

    def _unreferenced(self, shape: tuple[int, ...]) -> NDArray[Any] | None:
        # What getrefcount says of an object that only a container holds depends on the version.
        reference = deque([object()])
        unreferenced = sys.getrefcount(reference[0])
        for position in range(len(self._recent)):
            free = sys.getrefcount(self._recent[position]) == unreferenced
            if free and self._recent[position].shape == shape:
                return self._recent[position]
        return None
