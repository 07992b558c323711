"""The part that runs in the container, on its own Python and with the standard library alone."""

from __future__ import annotations

import json
import os

from egl_doctor import examine
from egl_doctor.records import to_plain
from egl_doctor.snapshot import Request


def snapshot_text(require_gpu: bool) -> str:
    environment = dict(os.environ)
    with examine.surveyed(Request(require_gpu=require_gpu), environment) as snapshot:
        return json.dumps(to_plain(examine.with_frames(snapshot, environment)))
