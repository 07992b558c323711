"""put_questions.py TIMEOUT NAME...: prints what `scripts/gpu-report` would record of these."""

import json
import os
import sys

from egl_doctor import examine
from gpu_report.gathering import REQUEST
from gpu_report.lab import Lab
from gpu_report.questions import QUESTIONS

timeout, *names = sys.argv[1:]
with examine.surveyed(REQUEST._replace(timeout=float(timeout)), os.environ) as snapshot:
    lab = Lab(snapshot, os.environ)
    print(json.dumps({each.name: each.put_to(lab) for each in QUESTIONS if each.name in names}))
