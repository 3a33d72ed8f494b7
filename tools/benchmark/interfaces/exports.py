"""The C library beside the package, and WebAssembly beside builds of libopus from npm."""

import ctypes
import json
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from rtvq.codec.core.layout import FRAME
from rtvq.export.interface import MOST_FRAMES

from ..clips import SAMPLE_RATE, Pcm
from ..entries import MAIN_RATE, Entry
from ..speed import best_times, time_codec
from ..subject import Rtvq
from ..targets import Target
from .process import run
from .workload import Workload

PEERS = ("libopus-wasm@0.4.0", "@evan/opus@1.0.3")
WAYS = {"Encoding": 60, "Decoding": 300}  # and their targets in WebAssembly


def _export(work: Workload, kind: str) -> Path:
    run(sys.executable, "-m", "rtvq", "export", kind, work.scratch / kind)
    return work.scratch / kind


def _time_c(library: ctypes.CDLL, pcm: Pcm, kbps: int) -> tuple[float, float]:
    """As `time_codec`."""
    frames, size, room = len(pcm) // FRAME, 2 * kbps // 12, ctypes.c_size_t(1 << 20)
    memories = [ctypes.create_string_buffer(room.value) for _ in range(2)]
    library.rtvq_setup_encoder.restype = library.rtvq_setup_decoder.restype = ctypes.c_void_p
    encoder = ctypes.c_void_p(library.rtvq_setup_encoder(SAMPLE_RATE, 2, 1, memories[0], room))
    decoder = ctypes.c_void_p(library.rtvq_setup_decoder(2, memories[1], room))
    payload, heard = np.empty(frames * size, np.uint8), np.empty_like(pcm)
    start = time.process_time()
    faults = library.rtvq_encode(encoder, pcm.ctypes, frames, size, payload.ctypes)
    middle = time.process_time()
    faults |= library.rtvq_decode(decoder, payload.ctypes, frames, size, heard.ctypes)
    if faults:
        raise RuntimeError("the C library refused a call")
    return (middle - start) / 2, (time.process_time() - middle) / 2


def c_library(work: Workload) -> Iterator[Target]:
    library = ctypes.CDLL(str(_export(work, "c") / "librtvq.so"))
    pcm = np.ascontiguousarray(work.stereo[: MOST_FRAMES * FRAME])
    for kbps in (MAIN_RATE, 144):
        trials = partial(time_codec, Entry(Rtvq, kbps), pcm), partial(_time_c, library, pcm, kbps)
        package, exported = best_times(dict(enumerate(trials))).values()
        for way, ratio in zip(WAYS, package / exported, strict=True):
            yield Target(f"{way} speed at {kbps}: C / the package", float(ratio), "at least", 0.9)


def webassembly(work: Workload) -> Iterator[Target]:
    folder = _export(work, "wasm")
    subprocess.run(
        ["npm", "install", "--silent", "--ignore-scripts", "--prefix", folder, *PEERS], check=True
    )
    work.stereo.astype("<f4").tofile(folder / "stereo.raw")
    script = shutil.copy(Path(__file__).with_name("webassembly.mjs"), folder)
    speeds = json.loads(subprocess.check_output(["node", script, str(MAIN_RATE)], cwd=folder))
    own = speeds.pop("rtvq")
    for place, (way, least) in enumerate(WAYS.items()):
        yield Target(f"{way} in WebAssembly, times real time", own[place], "at least", least)
        for peer, theirs in speeds.items():
            name = (
                f"{way} speed in WebAssembly: rtvq / {peer} ({theirs[place]:.0f} times real time)"
            )
            yield Target(name, own[place] / theirs[place], "at least", 2)
