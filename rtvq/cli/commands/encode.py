"""Encode an audio file as a .rtvq file.

It reads WAV, FLAC, AIFF, Ogg, MP3, M4A and more. If some of the audio is missing, it encodes the
rest, and the exit status is 3.
"""

import argparse
from collections.abc import Callable, Iterable, Iterator, Sized
from typing import TypeVar

from rtvq.cli import options
from rtvq.cli.exits import report_damage, say
from rtvq.cli.progress import progress
from rtvq.files.paths import CODED, input_label, open_output

Block = TypeVar("Block", bound=Sized)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", help="an audio file, or - for standard input")
    parser.add_argument(
        "output", nargs="?", help="or - for standard output (default: the input's name with .rtvq)"
    )
    options.add_codec_options(parser)
    options.add_filters(parser)
    options.add_force(parser)


def run(args: argparse.Namespace) -> int:
    from rtvq.files.audio_in import read_audio

    with read_audio(args.input) as audio:
        fmt = options.format_from(args, audio.sample_rate, audio.channels)
        output = options.output_name(args, ".rtvq")
        inputs = args.input, args.preset
        with open_output(output, force=args.force, inputs=inputs, kind=CODED) as stream:
            from rtvq.codec.encoder import Encoder  # a mistake is reported before Numba loads
            from rtvq.files.coding import cleaning_note, encode_blocks

            encoder, chain = Encoder(fmt, args.effort), None
            if args.filters:
                from rtvq.filters import Chain

                chain = Chain(args.filters, fmt.sample_rate, fmt.channels)
            with progress(input_label(args.input), audio.length) as report:
                blocks = _counted(audio.runs(), report)
                encode_blocks(blocks, encoder, stream, audio.depth, audio.is_compressed, chain)
    if cleaned := encoder.cleaned_samples + (chain.cleaned_samples if chain else 0):
        say(cleaning_note(cleaned))
    return report_damage(args.input, audio.damage, output)


def _counted(blocks: Iterable[Block], report: Callable[[float], None]) -> Iterator[Block]:
    done = 0
    for block in blocks:
        yield block
        report(done := done + len(block))
