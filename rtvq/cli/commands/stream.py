"""Run an audio file through the live loop: encode, decode, and write what comes out.

The result has the input's length and alignment. At any block size it is the same as that of
`rtvq encode` and then `rtvq decode`.
"""

import argparse

from rtvq.cli import options, sound
from rtvq.cli.exits import report_damage, say
from rtvq.cli.progress import progress
from rtvq.files.paths import input_label
from rtvq.stream.options import DEFAULT_BLOCK


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", help="an audio file, or - for standard input")
    parser.add_argument(
        "output",
        nargs="?",
        help="or - for WAV on standard output (default: the input's name with .streamed.wav)",
    )
    parser.add_argument(
        "--block",
        type=int,
        default=DEFAULT_BLOCK,
        metavar="SAMPLES",
        help="in each call of the callback (default: %(default)s)",
    )
    options.add_codec_options(parser)
    options.add_filters(parser)
    sound.add_listening_options(parser)
    options.add_force(parser)


def run(args: argparse.Namespace) -> int:
    from rtvq.files.audio_in import read_audio
    from rtvq.files.audio_out import lost_metadata_note, write_audio

    with read_audio(args.input) as audio:
        fmt = options.format_from(args, audio.sample_rate, audio.channels)
        output = options.output_name(args.input, args.output, ".streamed.wav")
        with write_audio(
            output,
            audio.sample_rate,
            audio.channels,
            audio.depth,
            force=args.force,
            inputs=(args.input, args.preset),
            metadata=audio.metadata,
        ) as write:
            from rtvq.files.coding import cleaning_note  # a mistake is reported before Numba loads
            from rtvq.filters.chain import as_filters
            from rtvq.stream.drivers.files import stream
            from rtvq.stream.loop import Loop
            from rtvq.stream.plan import through_codec

            loop = Loop(through_codec(fmt, args.effort, as_filters(args.filters)))
            loop.listen, loop.loss = args.listen, args.loss
            with progress(input_label(args.input), audio.length) as report:
                for pcm in stream(loop, audio.blocks(), args.block):
                    write(pcm)
                    report(loop.samples)
    if cleaned := loop.cleaned_samples:
        say(cleaning_note(cleaned))
    if note := lost_metadata_note(output, audio.metadata):
        say(note)
    return report_damage(args.input, audio.damage, output)
