"""Hear whether you can tell the codec from the original, in a blind test.

A is an excerpt of the file, and B is that excerpt through the codec. In each trial, X is one of
them at random. Press a, b and x to listen; then 1 if X is A, or 2 if it is B.
"""

import argparse
import math
import secrets
from typing import TYPE_CHECKING

from rtvq.cli import options, sound
from rtvq.cli.exits import report_damage
from rtvq.cli.keys import key_presses, piped_keys
from rtvq.errors import RtvqError
from rtvq.files.paths import STANDARD

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from rtvq.codec.format import Format
    from rtvq.files.audio_in import AudioInput
    from rtvq.stream.comparison import Comparison

SHORTEST, LONGEST = 0.2, 60  # seconds of excerpt
MOST_TRIALS = 100
_SIGNIFICANCE = 0.05
_RUN_UP = 1.0  # seconds that are coded before the excerpt, so that it has no cold start of its own
_TICK = 0.01  # seconds between two looks at the keys
_KEYS = "[a] [b] [x] listen   [1] X is A   [2] X is B   [+][-] volume   [q]uit"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", help="an audio file")
    options.add_codec_options(parser)
    sound.add_loss(parser)
    options.add_part(parser, 10)
    parser.add_argument("--trials", type=int, default=16, metavar="N", help="(default: 16)")
    sound.add_device_options(parser, "output")
    sound.add_routing_options(parser, "output")
    sound.add_name(parser)


def run(args: argparse.Namespace) -> int:
    from rtvq.files.audio_in import read_audio

    if args.file == STANDARD:
        raise RtvqError("standard input is for the keys; name a file")
    if not 1 <= args.trials <= MOST_TRIALS:
        raise RtvqError(f"--trials must be 1 to {MOST_TRIALS}, not {args.trials}")
    if not SHORTEST <= args.duration <= LONGEST:
        raise RtvqError(f"--duration must be {SHORTEST} to {LONGEST} s, not {args.duration:g}")
    with read_audio(args.file) as audio:
        fmt = options.format_from(args, audio.sample_rate, audio.channels)
        pcm, run_up = _excerpt(audio, args.start, args.duration)

    from rtvq.stream.comparison import Comparison

    sounds = _versions(args, fmt, pcm)[:, run_up:]
    comparison = Comparison(sounds, fmt, **sound.device_settings(args))
    loss = f", with {args.loss:g}% of its packets lost" if args.loss else ""
    with comparison:
        print(f"A is the original. B is rtvq at {fmt.bitrate / 1000:g} kbit/s{loss}.\n{_KEYS}")
        outcomes = _trials(comparison, args.trials)
    print(verdict(outcomes, args.trials))
    return report_damage(args.file, audio.damage)


def _excerpt(
    audio: "AudioInput", start: float, seconds: float
) -> tuple["NDArray[np.float32]", int]:
    """The excerpt after its run-up, and the number of samples in that run-up."""
    import numpy as np

    from rtvq.files.lengths import to_samples

    rate, parts, at = audio.sample_rate, [np.empty((0, audio.channels), np.float32)], 0
    begin, first, stop = (
        to_samples(time, rate) for time in (start - _RUN_UP, start, start + seconds)
    )
    for block in audio.blocks():
        if at + len(block) > begin:
            parts.append(block[max(begin - at, 0) : stop - at])
        if (at := at + len(block)) >= stop:
            break
    if min(at, stop) - first < round(SHORTEST * rate) - 1:
        raise RtvqError(f"the file ends at {at / rate:.3f} s, and leaves too little to listen to")
    pcm = np.concatenate(parts)
    if not pcm[first - begin :].any():
        raise RtvqError("that part of the file is silent; choose another with --start")
    return pcm, first - begin


def _versions(
    args: argparse.Namespace, fmt: "Format", pcm: "NDArray[np.float32]"
) -> "NDArray[np.float32]":
    """The original, and what `rtvq stream` would make of it."""
    import numpy as np

    from rtvq.codec.core.pcm import cleaned
    from rtvq.stream.drivers.files import stream
    from rtvq.stream.loop import Loop
    from rtvq.stream.options import DEFAULT_BLOCK
    from rtvq.stream.plan import through_codec

    loop = Loop(through_codec(fmt, args.effort))
    loop.loss = args.loss
    return np.stack([cleaned(pcm), np.concatenate(list(stream(loop, [pcm], DEFAULT_BLOCK)))])


def _trials(comparison: "Comparison", count: int) -> list[bool]:
    """Whether each answer was right. Nothing is told before the end."""
    from rtvq.cli.watching import obey

    hidden = [secrets.randbelow(2) for _ in range(count)]
    outcomes: list[bool] = []
    with piped_keys() or key_presses(True) as typed:
        print(f"Trial 1 of {count}: A", end="", flush=True)
        while True:
            comparison.wait(_TICK)
            for key in typed().lower():
                if key in "12":
                    outcomes.append(hidden[len(outcomes)] == "12".index(key))
                    print(f". You say that X is {'AB'['12'.index(key)]}.")
                    if len(outcomes) == count:
                        return outcomes
                    print(f"Trial {len(outcomes) + 1} of {count}:", end="")
                    key = "a"  # if X played on, its change or lack of one could be heard
                if key in "abx":
                    comparison.versions.play([0, 1, hidden[len(outcomes)]]["abx".index(key)])
                    print("", key.upper(), end="", flush=True)
                elif key == "q":
                    print()
                    return outcomes
                elif key in "+=-":
                    obey(comparison, key)


def verdict(outcomes: list[bool], count: int) -> str:
    right = sum(outcomes)
    if len(outcomes) < count:
        return (
            f"Stopped after {len(outcomes)} of {count} trials, with {right} right. "
            "Only a finished test has a chance that means anything."
        )
    chance = sum(math.comb(count, more) for more in range(right, count + 1)) / 2**count
    shown = (
        "You heard a difference" if chance < _SIGNIFICANCE else "That does not show a difference"
    )
    return (
        f"{right} of {count} right. The chance of at least as many by guessing is "
        f"{100 * chance:.3g}%. {shown}."
    )
