"""Play a .rtvq file, or a live stream on standard input.

For example: rtvq live --no-playback --record - | ssh host rtvq play -
"""

import argparse

from rtvq.cli import options, sound
from rtvq.cli.coded import open_reader
from rtvq.cli.exits import report_damage, say
from rtvq.stream.options import DEFAULT_BUFFER


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_coded_input(parser)
    sound.add_device_options(parser, "output")
    sound.add_routing_options(parser, "output")
    sound.add_name(parser)
    parser.add_argument(
        "--buffer",
        type=options.number,
        default=1000 * DEFAULT_BUFFER,
        metavar="MS",
        help="audio kept in hand against an uneven link (default: %(default)g)",
    )


def run(args: argparse.Namespace) -> int:
    with open_reader(args) as reader:
        from rtvq.stream.live import Live  # a mistake is reported before Numba loads

        fmt = reader.format
        live = Live(
            fmt,
            capture=False,
            receive=True,
            buffer=args.buffer / 1000,
            **sound.device_settings(args),
        )
        with live:
            expected = None
            for position, payload, _ in reader.frames():
                live.check()
                if expected is not None:
                    live.feed_lost(position - expected)
                live.feed(payload)
                expected = position + len(payload) // fmt.frame_bytes
            live.drain()
    figures = live.statistics()
    if figures.underruns or figures.skipped_frames:
        skipped = figures.skipped_frames * fmt.frame_samples / fmt.sample_rate
        say(
            f"the input ran dry {figures.underruns} time(s), and {skipped:.3f} s of backlog were "
            "skipped; if the link is uneven, raise --buffer"
        )
    return report_damage(args.input, reader.damage)
