"""`--link`: every system that is installed on every profile, and rtvq's targets."""

import os
import secrets
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from ..clips import Pcm
from ..interfaces.process import CHECKOUT
from ..report import markdown, targets_table
from ..targets import Target
from .run import PERIOD, Measured, measure
from .systems import SYSTEMS

WARMUP = SECONDS = 20
TARGETS = {"clean": (144, 0.15, 640), "wired": (224, 0.3, 900), "wifi": (480, 1.1, 1_200)}
"""The most delay, damage and kbit/s, in the units of `Measured`."""


def isolate() -> None:
    """Run this program again in a network namespace of its own, unless it is in one."""
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        os.execvp("unshare", ["unshare", "-n", *sys.orig_argv])
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


def compare(
    audio: Pcm, systems: Sequence[str], profiles: Sequence[str], seed: int
) -> Iterator[str]:
    installed = [
        name for name in systems if shutil.which(shlex.split(SYSTEMS[name].commands[0])[0])
    ]
    quieter = audio * np.float32(0.5)
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(
            JACK_DEFAULT_SERVER=f"rtvq-rig-{os.getpid()}",
            JACK_NO_AUDIO_RESERVATION="1",
            JACK_NO_START_SERVER="1",
            QT_QPA_PLATFORM="offscreen",
            RTVQ_KEY=secrets.token_hex(16),
            PYTHONPATH=str(CHECKOUT),
        )
        rows = {
            (name, profile): measure(
                SYSTEMS[name], profile, quieter, Path(folder), seed, WARMUP, SECONDS
            )
            for profile in profiles
            for name in installed
        }
    yield markdown(
        ["System", "Profile", "Delay, samples", "Damage, 1e-3", "kbit/s", "Processor, %"],
        (
            [*key, str(row.delay), f"{row.damage:.2f}", f"{row.kbps:,.0f}", f"{row.processor:.1f}"]
            for key, row in rows.items()
        ),
    )
    yield targets_table(_targets(rows))


def _targets(rows: dict[tuple[str, str], Measured]) -> Iterator[Target]:
    for (name, profile), row in rows.items():
        if name != "rtvq":
            continue
        for what, value, bound in zip(
            ("Delay", "Damage", "kbit/s"), row, TARGETS[profile], strict=False
        ):
            yield Target(f"{what} on {profile}", value or 0, "at most", bound)
        miss = abs((row.shown or 0) - row.delay)
        yield Target(f"The display's delay less the rig's on {profile}", miss, "at most", PERIOD)
        if peer := rows.get(("Jamulus", profile)):
            share = row.processor / peer.processor
            yield Target(f"Processor time on {profile}: rtvq / Jamulus", share, "at most", 0.5)
