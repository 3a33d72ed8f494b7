"""Decode a .rtvq file to an audio file.

The output's ending picks its format. From a damaged file, every intact part is recovered in its
place, and the exit status is 3.
"""

import argparse

from rtvq.cli import options
from rtvq.cli.coded import open_reader
from rtvq.cli.exits import report_damage
from rtvq.cli.progress import progress
from rtvq.files.paths import input_label

_DEPTHS = {"8": "INT8", "16": "INT16", "24": "INT24", "32": "INT32", "float": "FLOAT32"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_coded_input(parser)
    parser.add_argument(
        "output",
        nargs="?",
        help="or - for WAV on standard output (default: the input's name with .wav)",
    )
    parser.add_argument(
        "--start", type=options.number, default=0, metavar="SECONDS", help="where to begin"
    )
    parser.add_argument(
        "--duration", type=options.number, metavar="SECONDS", help="how much (default: the rest)"
    )
    parser.add_argument(
        "--depth", choices=list(_DEPTHS), help="bits in a sample (default: as in the source)"
    )
    options.add_force(parser)


def run(args: argparse.Namespace) -> int:
    from rtvq.files.audio_out import write_audio
    from rtvq.files.depth import Depth

    with open_reader(args) as reader:
        output = options.output_name(args, ".wav")
        depth = Depth[_DEPTHS[args.depth]] if args.depth else reader.depth
        layout = reader.format.sample_rate, reader.format.channels, depth
        with (
            write_audio(
                output, *layout, force=args.force, inputs=(args.input, args.preset)
            ) as write,
            progress(input_label(args.input), reader.size) as report,
        ):
            from rtvq.files.coding import decode_blocks  # a mistake is reported before Numba loads

            for block in decode_blocks(reader, args.start, args.duration):
                write(block)
                report(reader.bytes_read)
    return report_damage(args.input, reader.damage, output)
