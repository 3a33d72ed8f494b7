"""Do all the compiling now, so that no later command or program waits for it."""

import argparse
import os
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

from rtvq.cli.progress import progress
from rtvq.errors import RtvqError
from rtvq.native.processors import baselines

GROUPS = (
    ("codec.encode.loop", "codec.encoder", "training.observe"),
    (
        *("codec.decode.loop", "codec.state", "codec.decoder", "codec.core.pcm", "analysis.trace"),
        *("stream.callback", "stream.stages.peer", "stream.stages.versions"),
    ),
    (
        *("native.ring", "native.atomics", "stream.drivers.files", "stream.drivers.simulated"),
        *("net.receiving", "net.sending", "net.switchboard", "filters.chain"),
    ),
    ("vq.beam", "vq.cells", "vq.angles", "analysis.sign_kernels"),
)
"""Every module with code to compile. Those of a group share kernels, and so a process."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--cpu",
        choices=baselines(),
        help="for every processor of this level or above (default: for this one alone)",
    )


def run(args: argparse.Namespace) -> int:
    from llvmlite.binding import get_host_cpu_name

    from rtvq.native import cache, helper

    if not helper.can_start():
        raise RtvqError("this needs Python itself; run it before the app is frozen")
    if (folder := cache.writable_folder()) is None:
        places = " or ".join(map(str, cache.folders()))
        raise RtvqError(f"cannot write to {places}; set NUMBA_CACHE_DIR to a folder that can be")
    # Once a processor is named, code for a baseline no longer stands in for it.
    name = args.cpu or os.environ.get("NUMBA_CPU_NAME") or get_host_cpu_name()
    settings = {"NUMBA_CPU_NAME": name} | ({"NUMBA_CPU_FEATURES": ""} if args.cpu else {})
    began, done = time.monotonic(), list[str]()
    with progress("Compiling", sum(map(len, GROUPS))) as report, ThreadPoolExecutor() as pool:

        def count(module: str) -> None:
            done.append(module)
            report(len(done))

        report(0)
        list(pool.map(lambda group: _compile(group, settings, count), GROUPS))
    print(f"Compiled for {name} in {time.monotonic() - began:.0f} s, into {folder}")
    return 0


def _compile(
    group: Sequence[str], settings: Mapping[str, str], count: Callable[[str], None]
) -> None:
    from rtvq.native import helper

    modules, line = [f"rtvq.{name}" for name in group], ""
    with helper.started(modules, settings) as process:
        for line in map(str.strip, process.stdout or ()):
            if line in modules:
                count(line)
        if status := process.wait():
            raise RtvqError(f"the compiler stopped with status {status}: {line}")
