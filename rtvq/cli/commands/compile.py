"""Do all the compiling now, so that no later command or program waits for it."""

import argparse
import contextlib
import os
import subprocess
import time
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
    with (
        progress("Compiling", sum(map(len, GROUPS))) as report,
        ThreadPoolExecutor() as pool,
        contextlib.ExitStack() as helpers,  # they end first, or the pool would wait for them
    ):

        def follow(process: subprocess.Popen[str]) -> None:
            line = ""
            for line in map(str.strip, process.stdout or ()):
                if line.startswith("rtvq."):
                    done.append(line)
                    report(len(done))
            if status := process.wait():
                raise RtvqError(f"the compiler stopped with status {status}: {line}")

        report(0)
        groups = ([f"rtvq.{name}" for name in group] for group in GROUPS)
        list(pool.map(follow, [helpers.enter_context(helper.started(x, settings)) for x in groups]))
    print(f"Compiled for {name} in {time.monotonic() - began:.0f} s, into {folder}")
    return 0
