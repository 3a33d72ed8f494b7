"""Fit a preset to your own sound.

It starts from the shipped preset, holds back about a fifth of the audio, and reports the gain on
that. If there is none, it saves the shipped preset.
Use the result with --preset; a file made with it decodes without it.
"""

import argparse
import os

from rtvq.cli import options
from rtvq.cli.exits import report_damage, say
from rtvq.cli.progress import progress
from rtvq.files.paths import PRESET, STANDARD, open_output

LOSSES = 0.1, 5  # percent; with less, a trial would meet none
USUAL_LOSS = 1  # it is reported on when none is trained for


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("audio", nargs="+", help="audio files, or folders of them")
    parser.add_argument("-o", "--output", required=True, metavar="FILE", help="the preset, as .npz")
    parser.add_argument(
        "--bitrate-per-channel",
        type=options.number,
        nargs="+",
        action="extend",
        metavar="KBPS",
        help="the rates to train for (default: 3 bits a sample, which is 144 at 48 kHz)",
    )
    parser.add_argument(
        "--loss",
        type=percentage,
        default=0.0,
        metavar="PERCENT",
        help="train for a link that loses {} to {} percent of its packets".format(*LOSSES),
    )
    parser.add_argument("--seed", type=seed, default=1, help="(default: 1)")
    options.add_force(parser)


def run(args: argparse.Namespace) -> int:
    # Training has a thread for each core already; NumPy's own would only slow it down.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # read when NumPy loads
    import numpy as np

    from rtvq.codec.preset import Preset
    from rtvq.training import corpus

    files, rng = corpus.find_audio(args.audio), np.random.default_rng(args.seed)
    bitrates = [1000 * rate for rate in dict.fromkeys(args.bitrate_per_channel or ())] or [None]
    with open_output(args.output, force=args.force, inputs=files, kind=PRESET) as stream:
        with progress("Reading", len(files)) as report:
            clips, held_back, damage = corpus.sample(files, rng, report)
        from rtvq.training import custom  # a mistake is reported before Numba loads

        for bitrate in bitrates:
            custom.check_bitrate(clips, bitrate)
        with progress("Training", 1) as report:
            preset = custom.train(clips, bitrates, args.loss / 100, rng, report)
        gains = {
            (bitrate, loss): custom.gain(preset, Preset.default(), held_back, bitrate, loss / 100)
            for bitrate in bitrates
            for loss in (0, args.loss or USUAL_LOSS)
        }
        pays = all(gains[bitrate, args.loss].levels > 0 for bitrate in bitrates)
        (preset if pays else Preset.default()).save(stream)

    show = say if args.output == STANDARD else print
    seconds = [sum(len(x) / rate for x, rate in part) for part in (clips, held_back)]
    show("Trained on {:.0f} s of single channels, with {:.0f} s held back.".format(*seconds))
    show("Gain over the shipped preset on held-back audio:")
    for (bitrate, loss), (levels, snr) in gains.items():
        rate = "the default rate" if bitrate is None else f"{bitrate / 1000:g} kbit/s a channel"
        lost = f", with {loss:g}% of packets lost" if loss else ""
        show(f"  at {rate}{lost}: {levels:+.2f} dB in band levels, {snr:+.2f} dB in SNR")
    if not pays:
        show("That is no gain, so the output is a copy of the shipped preset.")
    elif not args.loss and any(each.levels < 0 for each in gains.values()):
        show("For a link that loses packets, train with --loss.")
    return max(report_damage(name, found) for name, found in damage.items())


def seed(text: str) -> int:
    if (number := int(text)) < 0:
        raise argparse.ArgumentTypeError(f"must be 0 or more, not {text}")
    return number


def percentage(text: str) -> float:
    if (number := float(text)) and not LOSSES[0] <= number <= LOSSES[1]:
        raise argparse.ArgumentTypeError("must be 0, or {} to {}, not {}".format(*LOSSES, text))
    return number
