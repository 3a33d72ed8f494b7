"""What a whole process costs."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

CHECKOUT = Path(__file__).resolve().parents[3]

# A child's peak memory starts from its parent's, so a small process has to be the parent.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print([time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss])
sys.exit(status)
"""


class Cost(NamedTuple):
    wall_seconds: float
    processor_seconds: float
    peak_kib: int


def run(*command: object, **environment: str) -> Cost:
    done = subprocess.run(
        [sys.executable, "-c", LAUNCHER, *map(str, command)],
        cwd=CHECKOUT,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{done.stderr}")
    return Cost(*json.loads(done.stdout))


def processor_seconds(*command: object) -> float:
    return run(*command).processor_seconds
