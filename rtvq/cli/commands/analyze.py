"""Show how an audio file codes.

It gives the prediction gain and the SNR over time, the spectra of signal and noise, and the mean
gradient at each tap of a linear predictor.
"""

import argparse
import contextlib
import json
import sys

from rtvq.cli import options
from rtvq.cli.exits import report_damage, say
from rtvq.cli.progress import progress
from rtvq.files.paths import STANDARD, input_label


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", help="an audio file, or - for standard input")
    parser.add_argument("--plot", metavar="FILE", help="draw it too, as .png, .svg or .pdf")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    options.add_codec_options(parser)
    options.add_force(parser)


def run(args: argparse.Namespace) -> int:
    from rtvq.analysis import report
    from rtvq.analysis.measures import Analysis
    from rtvq.analysis.plotting import saved_figure
    from rtvq.analysis.trace import trace
    from rtvq.codec.encoder import Encoder
    from rtvq.files.audio_in import read_audio
    from rtvq.files.coding import cleaning_note

    plot = args.plot and saved_figure(args.plot, report.SIZE, args.force, (args.input, args.preset))
    with read_audio(args.input) as audio, plot or contextlib.nullcontext() as figure:
        fmt = options.format_from(args, audio.sample_rate, audio.channels)
        encoder, analysis = Encoder(fmt, args.effort), Analysis(fmt)
        with progress(input_label(args.input), audio.length) as show:
            for piece in trace(audio.blocks(), encoder):
                analysis.add(piece)
                show(analysis.samples)
        if figure:
            report.draw(figure, analysis)
    text = json.dumps(report.facts(analysis)) if args.json else report.tables(analysis)
    print(text, file=sys.stderr if args.plot == STANDARD else sys.stdout)
    if encoder.cleaned_samples:
        say(cleaning_note(encoder.cleaned_samples))
    return report_damage(args.input, audio.damage)
