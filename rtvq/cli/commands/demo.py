"""Stream a few seconds of synthesised music through the loop; it needs no sound card.

The original and the result are saved under names that are not yet taken.
"""

import argparse
import itertools
import os
import time
from pathlib import Path

from rtvq.cli import options

SECONDS, SAMPLE_RATE, CHANNELS, BLOCK = 6, 48_000, 2, 64


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", nargs="?", type=Path, default=Path(), help="for the two files (default: this one)"
    )
    options.add_codec_options(parser)


def run(args: argparse.Namespace) -> int:
    import numpy as np

    from rtvq.files.audio_out import write_audio
    from rtvq.files.depth import Depth
    from rtvq.measure.round_trip import measure_loop
    from rtvq.measure.tune import synthesise
    from rtvq.stream.drivers.files import drive
    from rtvq.stream.loop import Loop
    from rtvq.stream.plan import through_codec

    fmt = options.format_from(args, SAMPLE_RATE, CHANNELS)
    plan = through_codec(fmt, args.effort)
    args.folder.mkdir(parents=True, exist_ok=True)
    delay = measure_loop(Loop(plan), BLOCK)
    original, loop = synthesise(SECONDS, SAMPLE_RATE, CHANNELS), Loop(plan)
    began = time.perf_counter()
    decoded = drive(loop, original, BLOCK)
    speed = SECONDS / (time.perf_counter() - began)
    snr = 20 * np.log10(np.linalg.norm(original) / np.linalg.norm(original - decoded))

    paths = _free_names(args.folder)
    for path, pcm in zip(paths, (original, decoded), strict=True):
        with write_audio(path, SAMPLE_RATE, CHANNELS, Depth.INT24) as write:
            write(pcm)
    frame = 1000 * fmt.frame_samples / SAMPLE_RATE
    print(
        f"Music     {SECONDS} s of stereo at {SAMPLE_RATE} Hz, in blocks of {BLOCK} samples",
        f"Bit rate  {fmt.bitrate / 1000:g} kbit/s",
        f"Delay     one frame, {frame:.2f} ms; the loop added {delay} samples to the block",
        f"SNR       {snr:.1f} dB",
        f"Speed     {speed:.0f} times real time, encoding and decoding",
        f"Saved     {paths[0]} and {paths[1]}",
        sep="\n",
    )
    return 0


def _free_names(folder: Path) -> list[Path]:
    stems = itertools.chain(["rtvq-demo"], (f"rtvq-demo-{n}" for n in itertools.count(2)))
    pairs = ([folder / f"{stem}-{kind}.wav" for kind in ("original", "decoded")] for stem in stems)
    return next(pair for pair in pairs if not any(map(os.path.lexists, pair)))
