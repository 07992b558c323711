"""The envs that vector envs are raced on. They are plain data, since they travel to a lap."""

from __future__ import annotations

from typing import Any, Mapping, NamedTuple


class Workload(NamedTuple):
    source: str  # a Gymnasium id, or a factory as "module:function"
    is_factory: bool = False
    pixels: bool = False  # whether frames take the place of the observations
    arguments: Mapping[str, Any] = {}

    @property
    def is_plain_id(self) -> bool:
        return not (self.is_factory or self.pixels or self.arguments)


_CAMERAS = "egl_doctor.bench.cameras:Cameras"

STANDARD = {
    "two-cameras": Workload(_CAMERAS, is_factory=True, arguments={"count": 2, "size": 256}),
    "one-camera": Workload(_CAMERAS, is_factory=True, arguments={"count": 1, "size": 84}),
    "halfcheetah": Workload("HalfCheetah-v5"),
    "reacher-pixels": Workload("Reacher-v5", pixels=True, arguments={"width": 84, "height": 84}),
}
